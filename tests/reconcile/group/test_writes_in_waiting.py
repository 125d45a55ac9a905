"""No write to EC2 begins after the operator has seen a pause, Observe or a protection."""

import pytest

from tests.support.builders import fleet
from tests.support.builders.legacy import PAUSED
from tests.support.builders.specs import from_groups, ingress, ref, tcp
from tests.support.world import console

COUNT = 12
BEFORE, AFTER = ingress(tcp(22), tcp(443)), ingress(tcp(443))
SEEN_WITHIN = 0.1  # seconds: the watch's delay, and a call's way to EC2
HALTS = {"pause": ({}, PAUSED), "Observe": ({"mode": "Observe"}, {})}
HALTS_OF_DELETION = HALTS | {"protection": ({"deletionProtection": True}, {})}


def by_name(cases):
    return pytest.mark.parametrize(("fields", "annotations"), cases.values(), ids=cases)


@pytest.fixture
def world(make_world):
    """Its buckets hold two tokens, so most writes wait for theirs."""
    return make_world(ec2_rate_share=0.05)


def wait_for_first(world, action):
    mark = world.faults.mark()
    world.run_until(lambda: action in console.actions(world.faults.writes(since=mark)))


def later_writes(world):
    world.run(SEEN_WITHIN)
    mark = world.faults.mark()
    world.run(120)
    return console.actions(world.faults.writes(since=mark))


@by_name(HALTS)
def test_an_edit_stops_midway_and_goes_on_afterwards(world, fields, annotations):
    names = fleet.apply(world, COUNT, BEFORE)
    world.settle()
    fleet.apply(world, COUNT, AFTER)
    wait_for_first(world, "RevokeSecurityGroupIngress")
    for name in names:
        world.apply(name, AFTER | fields, annotations=annotations)
    assert later_writes(world) == []
    assert "ChangesPending" in map(world.reason, names)

    for name in names:
        world.apply(name, AFTER, annotations={})
    world.converge()
    assert [len(group.rules) for group in console.groups(world)] == [1] * COUNT


@by_name(HALTS)
def test_a_rule_set_stops_too(world, fields, annotations):
    targets = {f"r{n}": world.ec2.seed_group(f"theirs-{n}").id for n in range(COUNT)}
    for name, target in targets.items():
        world.apply_rules(name, target, AFTER)
    wait_for_first(world, "AuthorizeSecurityGroupIngress")
    for name, target in targets.items():
        world.apply_rules(name, target, AFTER | fields, annotations=annotations)
    assert later_writes(world) == []


def test_a_create_that_was_never_sent_is_not_in_doubt(world):
    names = fleet.apply(world, COUNT, AFTER)
    wait_for_first(world, "CreateSecurityGroup")
    for name in names:
        world.apply(name, AFTER, annotations=PAUSED)
    assert later_writes(world) == []
    assert [name for name in names if "intent" in world.status(name)] == []


@by_name(HALTS_OF_DELETION | {"Retain": ({"deletionPolicy": "Retain"}, {})})
def test_a_deletion_stops_midway(world, fields, annotations):
    names = fleet.apply(world, COUNT, AFTER)
    world.settle()
    for name in names:
        world.delete(name)
    wait_for_first(world, "DeleteSecurityGroup")
    world.run(3)  # by now the others have passed their checks, and only wait for tokens
    for name in filter(world.get, names):
        world.apply(name, AFTER | fields, annotations=annotations)
    assert "DeleteSecurityGroup" not in later_writes(world)
    assert console.groups(world)


def test_a_deletion_takes_no_rule_from_a_referrer_that_is_paused_meanwhile(world):
    spec = ingress(from_groups(5432, ref("web")))
    world.apply("web")
    names = fleet.apply(world, 4, spec)
    world.settle()
    world.delete("web")
    wait_for_first(world, "RevokeSecurityGroupIngress")
    world.run(1)
    for name in names:
        world.apply(name, spec, annotations=PAUSED)
    assert later_writes(world) == []
    assert world.reason("web") == "DeletionBlocked"


def test_referrers_stop_dropping_their_rules_once_the_peer_is_protected(world):
    spec = ingress(from_groups(5432, ref("web")))
    world.apply("web")
    names = fleet.apply(world, COUNT, spec)
    world.settle()
    world.delete("web")
    wait_for_first(world, "RevokeSecurityGroupIngress")
    for name in names:  # each one's own reconcile now plans to drop its rule
        world.apply(name, spec, annotations={"sg-operator.dev/reconcile-requested-at": "now"})
    world.run(3)
    world.apply("web", {"deletionProtection": True})
    assert "RevokeSecurityGroupIngress" not in later_writes(world)
