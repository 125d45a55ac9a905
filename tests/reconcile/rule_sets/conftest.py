import pytest

from tests.support.strict_ec2 import Rule


@pytest.fixture
def eks(world):
    """A stand-in for EKS's cluster group."""
    tags = {"aws:eks:cluster-name": "prod", "Name": "eks-cluster-sg-prod"}
    group_id = world.ec2.seed_group("eks-cluster-sg-prod", tags=tags).id
    rules = [
        Rule("ingress", "-1", -1, -1, group_id),
        Rule("ingress", "tcp", 22, 22, "10.20.0.0/16", "by hand"),
        Rule("egress", "-1", -1, -1, "0.0.0.0/0"),
    ]
    world.ec2.add_rules(group_id, rules)
    return world.ec2.group(group_id)
