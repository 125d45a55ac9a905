"""All traffic with the Kubernetes API, other than the watch."""
