"""Events, logs, metrics and alerts."""
