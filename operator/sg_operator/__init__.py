"""A Kubernetes operator for AWS EC2 security groups."""
