"""A deletion never takes a rule from a group that is paused, observed or retained."""

import pytest

from tests.support.builders.legacy import PAUSED, inbound, ports, written
from tests.support.builders.specs import from_groups, ingress, ref
from tests.support.world import console

DB = ingress(from_groups(5432, ref("web")))


@pytest.fixture
def world(world):
    world.apply("web")
    world.apply("db", DB)
    world.converge()
    world.settle()
    return world


@pytest.mark.parametrize(
    ("spec", "annotations"), [({}, PAUSED), ({"mode": "Observe"}, {})], ids=["paused", "observed"]
)
def test_a_referrer_that_is_not_enforced_is_named_and_waited_for(world, spec, annotations):
    mark = world.faults.mark()
    world.apply("db", DB | spec, annotations=annotations)
    world.delete("web")
    assert world.group_id("db") in world.wait_for("web", "DeletionBlocked")
    world.run(100)
    assert written(world, mark) == set()
    world.apply("db", DB, annotations={})
    world.run_until(lambda: world.get("web") is None)
    assert console.group_ids(world) == [world.group_id("db")]


@pytest.mark.parametrize("lag", [0, 20], ids=["no lag", "lag"])
@pytest.mark.parametrize("order", [("db", "web"), ("web", "db")], ids=" then ".join)
def test_a_retained_referrer_is_named_and_waited_for(world, order, lag):
    world.lag(lag)
    world.apply("db", DB | {"deletionPolicy": "Retain"})
    world.settle()
    db = console.group(world, "db")
    for name in order:
        world.delete(name)
    assert db.id in world.wait_for("web", "DeletionBlocked")
    world.run(100)
    assert world.ec2.group(db.id).rules == db.rules


def test_a_kept_rule_is_named_and_waited_for(world):
    world.apply("db", {"keepRules": [{"description": "lb"}]})
    world.converge()
    world.ec2.add_rules(world.group_id("db"), [inbound(80, world.group_id("web"), "lb")])
    world.delete("web")
    assert world.group_id("db") in world.wait_for("web", "DeletionBlocked")
    world.run(100)
    assert ports(world, world.group_id("db")) == [80]


def test_a_rule_to_a_retained_peer_is_held(world):
    rules = console.rules(world, "db")
    world.apply("web", {"deletionPolicy": "Retain"})
    world.delete("web")
    world.wait_for("db", "ReferenceNotFound")
    world.run(400)
    assert console.rules(world, "db") == rules
