"""What must hold. Nothing here imports the operator, so no mistake of its own can excuse it."""
