"""A selector keeps the rules that it gave to an orphan, and no others."""

import pytest

from tests.support.builders.specs import (
    from_groups,
    ingress,
    ref,
    selector,
    until,
)
from tests.support.world import console

APP = from_groups(5432, selector(role="app"))
WAYS = {
    "groupID": lambda group_id: {"groupID": group_id},
    "groupRef": lambda _: ref("old"),
    "groupName": lambda _: {"groupName": "k8s/test/default/old"},
    "selector": lambda _: selector(role="legacy"),
}


@pytest.fixture
def old(world):
    """The ID of a group that becomes an orphan when its object is deleted."""
    world.apply("old", {"deletionProtection": True}, labels={"role": "legacy"})
    world.apply("app", labels={"role": "app"})
    world.converge()
    return world.group_id("old")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("ending", ["removed", "expired"])
def test_another_selector_on_the_port_does_not_keep_an_orphans_access(world, old, way, ending):
    entry = from_groups(5432, WAYS[way](old))
    world.apply("db", ingress(APP, until(entry, world.time_in(900))))
    world.converge()
    world.delete("old")
    world.run(400)
    assert f"in tcp 5432 {old}" in console.lines(world, "db")

    if ending == "removed":
        world.apply("db", ingress(APP))
    world.run(2 if ending == "removed" else 502)
    assert console.lines(world, "db") == {f"in tcp 5432 {world.group_id('app')}"}
    assert world.reason("db") == "Synced"


def test_a_selectors_own_rule_to_an_orphan_stays_and_is_reported(world, old):
    world.apply("db", ingress(from_groups(5432, selector(role="legacy"))))
    world.converge()
    world.delete("old")
    world.run(3600)
    world.restart()
    world.run(3600)
    assert console.lines(world, "db") == {f"in tcp 5432 {old}"}
    assert world.reason("db") == "ReferenceNotFound"
    assert f"Keeping ingress tcp 5432 from {old}" in world.message("db")
