"""Experiments on an operator at rest. Each takes the scenario, and raises if it fails."""
