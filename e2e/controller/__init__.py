"""The operator's process: start-up, connections, replicas and failures."""
