"""The planner: choose an object's group, plan it, and derive its status."""
