"""What tells the controller that an object needs a reconcile."""
