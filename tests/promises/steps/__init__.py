"""What can happen to a running operator. A step that is impossible just then does nothing."""
