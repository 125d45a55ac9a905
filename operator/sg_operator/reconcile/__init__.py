"""One level-triggered pass over one object: locate, resolve, plan, apply, report."""
