"""What users write: a module for each kind, and the checks on it."""
