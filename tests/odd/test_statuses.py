"""A status that a restore, a person or another version wrote."""

import pytest

from sg_operator.reconcile import sweeping
from tests.support.builders.specs import OFFICE, from_groups, ingress, ref, selector, tcp
from tests.support.world import NAMESPACE, console

UNREADABLE = {
    "id": "*",
    "region": "not a region",
    "owned": "perhaps",
    "ownedSince": "9999-12-31T23:59:59Z",
    "lastRewriteTime": "0000-01-01T00:00:00Z",
    "adoption": "Abandoned",
    "intent": {"account": "111122223333"},
    "configMapName": "../secrets/x",
    "rules": [{}],
}
FOREIGN = {"type": "Audited", "status": "Perhaps"}


@pytest.fixture
def world(world):
    world.apply("db", ingress(tcp(443)), labels={"tier": "db"})
    world.converge()
    return world


def store_status(world, status):
    world.api.store((NAMESPACE, "db"), world.get("db") | {"status": status})


@pytest.mark.parametrize("field", UNREADABLE)
def test_an_unreadable_fact_is_reported_and_kept_and_the_group_is_left_alone(world, field):
    good, mark = world.status("db"), world.faults.mark()
    odd = good | {field: UNREADABLE[field]}
    store_status(world, odd)
    assert f"Cannot read status.{field}" in world.wait_for("db", "InvalidSpec", within=31)
    world.delete("db")
    world.restart()
    world.settle()
    report = dict.fromkeys(("conditions", "observedGeneration"))
    assert world.status("db") | report == odd | report
    assert world.faults.writes(since=mark) == []

    store_status(world, good)
    world.converge(within=31)
    assert (world.get("db"), console.groups(world)) == (None, [])


@pytest.mark.parametrize("peer", [ref("db"), selector(tier="db")], ids=["ref", "selector"])
@pytest.mark.parametrize("status", [{"id": 7, "owned": True}, "text"], ids=["id", "whole"])
def test_rules_to_a_group_stay_while_its_id_cannot_be_read(world, peer, status):
    world.apply("web", ingress(from_groups(80, peer)))
    world.converge()
    mark = world.faults.mark()
    store_status(world, status)
    world.run(400)
    assert world.faults.writes(since=mark) == []


@pytest.mark.parametrize(
    "change",
    [
        {"conditions": [FOREIGN]},
        {"conditions": None},
        {"ingressRuleCount": "many", "observedGeneration": None},
        {"fromALaterVersion": {"a": 1}},
    ],
    ids=str,
)
def test_what_can_be_worked_out_anew_stops_nothing(world, change):
    group_id = world.group_id("db")
    store_status(world, world.status("db") | change)
    console.open_port(world, "db", 22)
    world.restart()
    world.run(5)
    assert (world.reason("db"), world.group_id("db")) == ("Synced", group_id)
    assert console.lines(world, "db") == {f"in tcp 443 {OFFICE}"}


def test_an_object_that_breaks_the_sweep_does_not_hide_drift_in_the_next(world, monkeypatch):
    def derive_status(plan, *more):
        if plan.snapshot.request.resource.key.name == "db":
            raise ZeroDivisionError
        return original(plan, *more)

    world.apply("web", ingress(tcp(443)))
    world.converge()
    original = sweeping.derive_status
    monkeypatch.setattr(sweeping, "derive_status", derive_status)
    console.open_port(world, "web", 22)
    with pytest.raises(ZeroDivisionError):  # the world raises what the operator logs
        world.run(31)
    world.run(2)
    assert console.lines(world, "web") == {f"in tcp 443 {OFFICE}"}
