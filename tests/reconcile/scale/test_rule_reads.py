"""A sweep reads rules only for the groups that differ, and for a share of the rest in turn."""

import asyncio

import pytest

from sg_operator.gather import plan as gathering
from sg_operator.model.group.planner import plan_group
from sg_operator.model.normalise import normalise
from tests.support.builders.specs import OFFICE, ingress, ranges, tcp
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


def test_the_objects_that_one_lookup_wakes_are_planned_in_turns_of_their_own(fleet, monkeypatch):
    for name in NAMES:
        fleet.apply(name, ingress(tcp(80, vpcCIDRs=True)))
    fleet.converge()
    since_turn, most = [], []

    def counting(snapshot):
        since_turn.append(snapshot)
        most.append(len(since_turn))
        asyncio.get_running_loop().call_soon(since_turn.clear)
        return plan_group(snapshot)

    monkeypatch.setattr(gathering, "plan_group", counting)
    fleet.run(35)
    assert len(most) >= len(NAMES)
    assert max(most) == 1


@pytest.mark.parametrize(
    ("spec", "is_self_contained"),
    [
        ({"name": "web", "tags": [{"key": "a", "value": "b"}]}, True),
        ({"vpcTags": {"Name": "prod"}}, False),
        ({"podSelector": {"matchLabels": {"app": "web"}}}, False),
        ({"keepRules": [{"groupName": "k8s-*"}]}, False),
        (ingress(tcp(80, expiresAt="2040-01-01T00:00:00Z", **ranges(OFFICE))), False),
        (ingress(tcp(80, prefixListIDs=[{"prefixListID": "pl-12345678"}])), False),
    ],
)
def test_only_a_spec_that_depends_on_nothing_is_spared_the_plan(spec, is_self_contained):
    assert normalise(ingress(tcp(80)) | spec).is_self_contained is is_self_contained


def replace_rules(world, rule):
    for group in (console.group(world, name) for name in NAMES):
        world.ec2.remove_rules(group.id, [each.id for each in group.rules])
        world.ec2.add_rules(group.id, [rule])
