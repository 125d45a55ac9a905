"""Bring a group's rules to the desired ones."""
