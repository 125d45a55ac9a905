"""The reconcile of a SecurityGroup. Start at reconciler.py."""
