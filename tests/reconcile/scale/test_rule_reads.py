"""A sweep reads rules only for the groups that differ, and for a share of the rest in turn."""

import pytest

from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import console

NAMES = tuple(f"g{each}" for each in range(64))
MANAGED = {"sg-operator.dev/managed": "true"}


@pytest.fixture
def fleet(make_world):
    world = make_world(consistency_window=2)
    for name in NAMES:
        world.apply(name, ingress(tcp(80)))
    world.converge()
    world.run(100)
    return world


def rules(world):
    return [rule for name in NAMES for rule in console.group(world, name).rules]


def test_a_sweep_at_rest_asks_for_the_rules_of_a_share(fleet):
    mark = fleet.faults.mark()
    fleet.run(300)
    reads = [e for e in fleet.faults.calls(since=mark) if e.action == "DescribeSecurityGroupRules"]
    assert {sum(".Value." in key for key in each.params) for each in reads} == {20}


@pytest.mark.parametrize(
    "by_hand",
    [
        Rule("ingress", "tcp", 81, 81, OFFICE, tags=MANAGED),
        Rule("egress", "tcp", 80, 80, OFFICE, tags=MANAGED),
        Rule("ingress", "tcp", 80, 80, "0.0.0.0/0", tags=MANAGED),
        Rule("ingress", "tcp", 80, 80, OFFICE, description="new", tags=MANAGED),
    ],
)
def test_a_difference_in_any_group_is_repaired_by_the_next_sweep(fleet, by_hand):
    wanted = [(each.identity, each.description) for each in rules(fleet)]
    replace_rules(fleet, by_hand)
    fleet.run(55)
    assert [(each.identity, each.description) for each in rules(fleet)] == wanted


@pytest.mark.parametrize("interval", [30, 200])
def test_a_rule_replaced_by_an_identical_one_is_noticed_within_ten_minutes(fleet, interval):
    fleet.restart(drift_interval=interval)
    fleet.run(2 * interval + 5)
    replace_rules(fleet, Rule("ingress", "tcp", 80, 80, OFFICE))
    fleet.run(600)
    listed = [e["securityGroupRuleID"] for name in NAMES for e in fleet.status(name)["rules"]]
    assert [(each.id, each.tags) for each in rules(fleet)] == [(each, MANAGED) for each in listed]


def replace_rules(world, rule):
    for group in (console.group(world, name) for name in NAMES):
        world.ec2.remove_rules(group.id, [each.id for each in group.rules])
        world.ec2.add_rules(group.id, [rule])
