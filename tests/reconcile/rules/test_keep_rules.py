"""keepRules spares other writers' rules, and nothing else."""

import pytest

from tests.support.builders.legacy import adopting, inbound, ports, seed, written
from tests.support.builders.specs import ingress, ranges, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import console

ANYWHERE = "0.0.0.0/0"
EVERYTHING = {"keepRules": [{"description": "*"}]}


def test_a_load_balancers_rule_stays_and_an_unmarked_one_goes(world):
    """As reported in terraform-aws-modules/terraform-aws-security-group#314."""
    world.apply("web", {"keepRules": [{"description": "elbv2.k8s.aws/*"}]} | ingress(tcp(443)))
    world.converge()
    theirs = inbound(8080, description="elbv2.k8s.aws/targetGroupBinding=shared")
    kept, _ = world.ec2.add_rules(world.group_id("web"), [theirs, inbound(22, ANYWHERE)])
    world.settle()
    assert ports(world, world.group_id("web")) == [443, 8080]
    assert kept in console.group(world, "web").rules
    rules = world.status("web")["rules"]
    assert [each["securityGroupRuleID"] for each in rules if each.get("kept")] == [kept.id]

    stored, mark = len(world.api.writes), world.faults.mark()
    world.restart()
    world.run(100)
    assert (world.api.writes[stored:], written(world, mark)) == ([], set())

    world.apply("web", ingress(tcp(443)))
    world.converge()
    assert ports(world, world.group_id("web")) == [443]


@pytest.mark.parametrize(
    ("entry", "kept"),
    [
        ({"description": "*"}, [1, 2, 3, 4, 5]),
        ({"description": ""}, [1]),
        ({"description": "lb"}, [2, 5]),
        ({"description": "LB"}, []),
        ({"description": "l?*"}, [2, 3, 5]),
        ({"description": "[lb]*"}, [4]),
        ({"description": "lb*", "direction": "egress"}, [5]),
        ({"groupID": "peer"}, [3, 4]),
        ({"groupID": "peer", "description": "lb*"}, [3]),
    ],
    ids=str,
)
def test_all_that_an_entry_gives_must_match(world, entry, kept):
    peer = world.ec2.seed_group("peer").id
    group = seed(
        world,
        inbound(1),
        inbound(2, description="lb"),
        inbound(3, peer, "lb/shared"),
        inbound(4, peer, "[lb] shared"),
        inbound(5, description="lb")._replace(direction="egress"),
    )
    entry = entry | ({"groupID": peer} if "groupID" in entry else {})
    world.apply("web", adopting(group) | {"keepRules": [entry], "egressRules": []})
    world.converge()
    assert ports(world, group.id) == [*kept, 22, 443]


def test_a_rule_that_the_spec_drops_is_not_spared(world):
    group = seed(world)
    world.apply("web", adopting(group) | EVERYTHING)
    world.converge()
    world.restart()
    world.apply("web", adopting(group) | EVERYTHING | ingress(tcp(443)))
    world.converge()
    assert ports(world, group.id) == [443]


def test_a_kept_rule_keeps_its_id_when_it_is_declared(world):
    group = seed(world, inbound(80, ANYWHERE))
    world.apply("web", adopting(group) | EVERYTHING)
    world.converge()
    wanted = ingress(tcp(22), tcp(443), tcp(80, **ranges(ANYWHERE)))
    world.apply("web", adopting(group) | EVERYTHING | wanted)
    world.converge()
    assert written(world) == {"CreateTags"}
    assert not any(each.get("kept") for each in world.status("web")["rules"])


def test_the_default_egress_is_not_spared(world):
    world.apply("web", EVERYTHING | {"vpcID": world.ec2.seed_vpc(ipv6=True)})
    world.converge()
    assert console.lines(world, "web") == set()


def test_an_open_egress_with_a_description_is_not_the_default(world):
    group = seed(world, Rule("egress", "-1", -1, -1, ANYWHERE, "for the proxy"))
    world.apply("web", adopting(group) | EVERYTHING)
    world.converge()
    assert f"out all {ANYWHERE} (for the proxy)" in console.lines(world, "web")
