"""The commands that read a cluster."""
