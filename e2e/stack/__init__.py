"""The local stack: a real API server, the chart, and the operator as a process."""
