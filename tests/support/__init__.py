"""A stand-in for EC2: a backend, the fault layer around it, and a server for both."""
