"""The operator's image, built and run with no container engine and no registry."""
