"""What the commands read from AWS and from a cluster."""
