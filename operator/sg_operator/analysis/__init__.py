"""Pure questions about groups and rules, for the commands."""
