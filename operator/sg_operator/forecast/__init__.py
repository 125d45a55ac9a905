"""What the operator would do with some manifests, found by running its own gatherer and planner.

Start at run.py. Nothing here writes to EC2: each plan is applied to a copy in memory.
"""
