"""What decides when to reconcile: the watch, the queue and the sweep, with metrics and health."""
