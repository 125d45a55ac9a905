"""Work on live groups does not wait for a backlog, nor healthy objects for failing ones."""

import pytest

from tests.support.builders import fleet
from tests.support.builders.specs import OFFICE
from tests.support.world import console

BACKLOG = 200


@pytest.fixture
def world(make_world):
    """One live group, and a backlog of creates that has spent the buckets' burst."""
    world = make_world(drift_interval=5, consistency_window=2)
    fleet.throttle(world)
    world.apply("web", fleet.spec(1))
    world.converge()
    fleet.apply(world, BACKLOG, fleet.spec(1))
    world.run_until(lambda: len(console.groups(world)) > 70)
    return world


def test_an_edit_overtakes_a_backlog_of_creates(world):
    world.apply("web", fleet.spec(2))
    world.run_until(lambda: f"in tcp 1001 {OFFICE}" in console.lines(world, "web"), within=1)
    assert len(console.groups(world)) < BACKLOG / 2


def test_a_drift_repair_overtakes_a_backlog_of_creates(world):
    declared = console.lines(world, "web")
    console.revoke(world, "web", f"in tcp 1000 {OFFICE}")
    console.open_port(world, "web", 22)
    world.run_until(lambda: console.lines(world, "web") == declared, within=5 + 1)
    assert len(console.groups(world)) < BACKLOG * 0.75


def test_creates_that_keep_failing_do_not_starve_a_healthy_one(make_world):
    world = make_world()
    fleet.throttle(world)
    world.faults.deny("CreateSecurityGroup", when=lambda call: "bad" in call.params["GroupName"])
    bad = fleet.apply(world, 100, fleet.spec(1), prefix="bad")
    world.run_until(lambda: all(world.reason(name) == "AccessDenied" for name in bad))
    waits = [seconds_to_sync(world, f"web-{n}", fleet.spec(1)) for n in range(6)]
    assert max(waits) <= 5, waits


def test_edits_that_keep_failing_do_not_starve_a_healthy_one(make_world):
    world = make_world()
    fleet.throttle(world)
    world.apply("web", fleet.spec(1))
    bad = fleet.apply(world, 60, fleet.spec(1), prefix="bad")
    world.converge()
    healthy = world.group_id("web")
    world.faults.deny("AuthorizeSecurityGroupIngress", when=lambda call: not call.mentions(healthy))
    fleet.apply(world, len(bad), fleet.spec(2), prefix="bad")
    world.run_until(lambda: all(world.reason(name) == "AccessDenied" for name in bad))
    waits = [seconds_to_sync(world, "web", fleet.spec(rules)) for rules in range(2, 8)]
    assert max(waits) <= 2, waits


def seconds_to_sync(world, name, spec):
    world.run(5)
    began = world.now
    world.apply(name, spec)
    world.wait_for(name, "Synced")
    return round(world.now - began, 1)
