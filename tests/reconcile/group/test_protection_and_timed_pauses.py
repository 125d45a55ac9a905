"""deletionProtection, paused-until, and the mode that status shows."""

import pytest

from tests.support.builders.specs import OFFICE, from_groups, ingress, selector, tcp
from tests.support.world import NAMESPACE, console

UNTIL = "sg-operator.dev/paused-until"
SPEC = ingress(tcp(443))


@pytest.mark.parametrize("more", [{}, {"deletionPolicy": "Retain"}, {"tpyo": 1}])
def test_a_protected_group_outlasts_its_object_and_is_found_again(world, more):
    world.apply("web", SPEC)
    world.settle()
    before, mark = console.group(world, "web"), world.faults.mark()
    world.apply("web", SPEC | {"deletionProtection": True} | more)
    world.delete("web")
    world.run_until(lambda: world.get("web") is None, within=1)
    world.apply("web", SPEC)
    world.converge()
    assert (console.groups(world), world.faults.writes(since=mark)) == ([before], [])


@pytest.mark.parametrize("restart", [False, True])
def test_a_timed_pause_ends_by_itself(make_world, restart):
    world = make_world(drift_interval=86400)
    world.apply("web", SPEC)
    world.converge()
    assert world.status("web")["mode"] == "Enforce"
    end = world.now + 100
    world.apply("web", SPEC, annotations={UNTIL: world.time_in(100)})
    world.run(5)
    if restart:
        world.restart()
    world.run(5)
    console.open_port(world, "web", 22)
    assert (world.status("web")["mode"], "pausedSince" in world.status("web")) == ("Paused", True)
    world.run_until(lambda: console.lines(world, "web") == {f"in tcp 443 {OFFICE}"})
    assert end <= world.now < end + 1
    world.run(1)
    assert (world.status("web")["mode"], "pausedSince" in world.status("web")) == ("Enforce", False)
    assert world.events("web")[-1]["reason"] == "DriftRepaired"


def test_a_deletion_waits_for_the_end_of_the_pause(world):
    world.apply("web", SPEC)
    world.converge()
    world.apply("web", SPEC, annotations={UNTIL: "2030-01-01T01:05:00+01:00"})
    world.delete("web")
    assert "It goes on at 2030-01-01 00:05:00 UTC" in world.wait_for("web", "DeletionBlocked")
    world.run_until(lambda: not console.groups(world))
    assert 300 <= world.now < 301


@pytest.mark.parametrize("value", ["tomorrow", "2030-01-02", ""])
def test_a_value_that_cannot_be_read_pauses_and_is_reported(world, value):
    world.apply("web", SPEC)
    world.converge()
    world.apply("web", SPEC, annotations={UNTIL: value})
    assert UNTIL in world.wait_for("web", "InvalidSpec")
    world.delete("web")
    world.run(100)
    assert (world.status("web")["mode"], len(console.groups(world))) == ("Paused", 1)


def test_an_older_crd_that_drops_the_mode_causes_no_churn(world, monkeypatch):
    store = world.api.store

    def pruning(key, body):
        new = ("mode", "syncedDigest")
        return store(
            key, body | {"status": {k: v for k, v in body["status"].items() if k not in new}}
        )

    monkeypatch.setattr(world.api, "store", pruning)
    world.apply("web", SPEC)
    world.settle()
    calls = len(world.calls)
    world.run(300)
    assert "mode" not in world.api.objects[NAMESPACE, "web"]["status"]
    assert [each.name[:8] for each in world.calls[calls:]] == ["Describe"] * 20


@pytest.mark.parametrize("apart", [0.02, 0.07])
def test_selected_groups_keep_their_access_if_their_objects_go_during_a_reconcile(world, apart):
    peers = [f"peer-{each}" for each in range(6)]
    for name in peers:
        world.apply(name, {"deletionProtection": True}, labels={"tier": "web"})
    world.apply("db", ingress(from_groups(5432, selector(tier="web"))))
    world.settle()
    mark = world.faults.mark()
    for name in peers:
        world.delete(name)
        world.run(apart)
    world.run(40)
    assert len(console.group(world, "db").rules) == len(peers)
    assert world.faults.writes(since=mark) == []
