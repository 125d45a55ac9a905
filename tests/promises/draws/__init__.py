"""Hypothesis's rules, a class for each family of steps."""
