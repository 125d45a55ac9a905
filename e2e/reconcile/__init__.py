"""From an object to its group in EC2."""
