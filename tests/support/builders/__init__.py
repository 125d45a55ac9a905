"""Shorthand for the specs, classes and EC2 groups that tests set up."""
