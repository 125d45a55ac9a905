"""Three SecurityGroups and a set, under the brake, with approvals and timed pauses."""
