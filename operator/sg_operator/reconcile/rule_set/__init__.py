"""The reconcile of a SecurityGroupRuleSet."""
