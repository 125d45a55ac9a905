"""A rule goes at its time, never before, and whatever else is wrong."""

import logging
from datetime import datetime

import pytest

from tests.support.builders.specs import OFFICE, from_groups, from_sets, ingress, ranges, ref, tcp
from tests.support.world import console

VISITOR = "192.0.2.7/32"
LINE = f"in tcp 22 {VISITOR}"


@pytest.fixture
def world(make_world):
    return make_world(drift_interval=86400)


def visit(world, seconds=100, **fields):
    return tcp(22, **ranges(VISITOR), expiresAt=world.time_in(seconds), **fields)


def gone_at(world):
    world.run_until(lambda: LINE not in console.lines(world, "web"))
    return world.now


def test_it_is_revoked_on_time_with_an_event_and_is_not_drift(world, caplog):
    caplog.set_level(logging.INFO, "sg_operator.audit")
    world.apply(
        "web",
        ingress(
            first := visit(world), later := tcp(80, expiresAt=world.time_in(500), **ranges(OFFICE))
        ),
    )
    world.converge()
    times = [datetime.fromisoformat(each["expiresAt"]) for each in (first, later)]
    assert datetime.fromisoformat(world.status("web")["nextExpiry"]) == times[0]
    assert 100 <= gone_at(world) < 100.5
    world.run(5)
    assert datetime.fromisoformat(world.status("web")["nextExpiry"]) == times[1]
    event = world.events("web")[-1]
    assert (event["reason"], event["message"]) == (
        "RuleExpired",
        f"remove ingress tcp 22 from {VISITOR}",
    )
    assert caplog.records[-1].cause == "expiry"
    sample = world.operator.process.metrics.registry.get_sample_value
    assert sample("sg_operator_rules_expired_total") == 1
    assert sample("sg_operator_drift_repairs_total") == 0

    world.run(500)
    assert (console.lines(world, "web"), world.reason("web")) == (set(), "Synced")
    assert "nextExpiry" not in world.status("web")


@pytest.mark.parametrize("back_at", [60, 130])
def test_a_successor_keeps_the_time_or_makes_up_for_it_at_once(world, back_at):
    world.apply("web", ingress(visit(world), from_groups(22, {})))
    world.converge()
    world.operator.stop()
    world.run(back_at - world.now)
    world.restart()
    assert max(100, back_at) <= gone_at(world) < max(100, back_at) + 2


@pytest.mark.parametrize("step", [-50, 50])
def test_it_follows_the_wall_clock(world, step):
    world.apply("web", ingress(visit(world)))
    world.converge()
    world.clock_error = step
    assert 100 - step <= gone_at(world) < 101 - step


def test_a_rule_that_another_entry_declares_stays_with_its_id(world):
    entries = visit(world, description="short"), visit(world, 200, description="long")
    world.apply("web", ingress(*entries, tcp(22, **ranges(VISITOR))))
    world.converge()
    rule_id = console.rules(world, "web")[f"{LINE} (short)"]
    world.run(110)
    assert console.rules(world, "web") == {f"{LINE} (long)": rule_id}
    world.run(100)
    assert console.rules(world, "web") == {LINE: rule_id}


def test_a_later_date_keeps_the_rule_and_a_past_one_never_adds_it(world):
    world.apply(
        "web", ingress(visit(world), tcp(80, **ranges(OFFICE), expiresAt=world.time_in(-1)))
    )
    world.converge()
    assert console.lines(world, "web") == {LINE}
    world.apply("web", ingress(visit(world, 300 - world.now)))
    assert 300 <= gone_at(world) < 301


@pytest.mark.parametrize("unresolved", [from_groups(22, ref("absent")), from_sets(22, "absent")])
def test_it_is_not_held_for_an_addition_that_overlaps_it(world, unresolved):
    world.apply("web", ingress(visit(world), unresolved))
    world.wait_for("web", "ReferenceNotFound")
    assert 100 <= gone_at(world) < 101


@pytest.mark.parametrize("deleted", [False, True], ids=["set present", "set deleted"])
def test_an_address_of_a_set_expires_alone(world, deleted):
    world.apply_set("staff", OFFICE, {"cidr": VISITOR, "expiresAt": world.time_in(100)})
    world.apply("web", ingress(from_sets(22, "staff")))
    world.converge()
    if deleted:
        world.delete_set("staff")
        world.restart()
    assert 100 <= gone_at(world) < 101
    assert console.lines(world, "web") == {f"in tcp 22 {OFFICE}"}


def test_a_rule_that_a_missing_set_gave_for_good_outlasts_a_dated_entry(world):
    world.apply_set("staff", VISITOR)
    world.apply("web", ingress(visit(world), from_sets(22, "staff")))
    world.converge()
    world.delete_set("staff")
    world.run(400)
    assert console.lines(world, "web") == {LINE}


def test_an_entry_with_a_missing_set_ends_at_its_latest_date(world):
    world.apply_set("staff", VISITOR)
    world.apply("web", ingress(from_sets(22, "staff") | {"expiresAt": world.time_in(100)}))
    world.converge()
    world.delete_set("staff")
    world.apply(
        "web", ingress(from_sets(22, "staff") | {"expiresAt": world.time_in(300 - world.now)})
    )
    assert 300 <= gone_at(world) < 301
    world.wait_for("web", "Synced")


def test_nothing_expires_while_paused(world):
    spec = ingress(visit(world))
    world.apply("web", spec)
    world.converge()
    world.apply("web", spec, annotations={"sg-operator.dev/paused": "true"})
    world.run(110)
    assert world.status("web")["pendingChanges"] == [f"remove ingress tcp 22 from {VISITOR}"]
    assert console.lines(world, "web") == {LINE}
    world.apply("web", spec, annotations={})
    assert gone_at(world) < 112


def test_a_missing_sets_later_date_outlasts_a_shorter_entry(world):
    world.apply_set("staff", {"cidr": VISITOR, "expiresAt": world.time_in(1000)})
    world.apply("web", ingress(visit(world), from_sets(22, "staff")))
    world.converge()
    world.delete_set("staff")
    assert 1000 <= gone_at(world) < 1001


def test_a_date_that_is_added_beside_a_missing_set_survives_a_typo_and_is_kept(world):
    world.apply("web", ingress(tcp(22, **ranges(VISITOR)), from_sets(22, "absent")))
    world.wait_for("web", "ReferenceNotFound")
    spec = ingress(visit(world, 100 - world.now), from_sets(22, "absent"))
    for version, reason in ((spec | {"tpyo": 1}, "InvalidSpec"), (spec, "ReferenceNotFound")):
        world.apply("web", version)
        world.wait_for("web", reason)
    assert 100 <= gone_at(world) < 101


def test_the_timer_is_set_again_if_the_clock_steps_back_as_it_goes_off(world):
    world.apply("web", ingress(visit(world)))
    world.settle()
    calls = len(world.calls)
    world.run_until(lambda: len(world.calls) > calls)
    world.clock_error = -5
    assert 105 <= gone_at(world) < 106


def test_reopening_an_expired_rule_by_hand_is_drift(make_world):
    world = make_world()
    world.apply("web", ingress(visit(world, 10)))
    world.settle()
    console.open_port(world, "web", 22, VISITOR)
    world.settle()
    assert [each["reason"] for each in world.events("web")[-2:]] == ["RuleExpired", "DriftRepaired"]


def test_rules_that_expired_under_no_leader_go_in_one_wave(world):
    names = [f"g{each}" for each in range(30)]
    for name in names:
        world.apply(name, ingress(visit(world)))
    world.converge()
    world.operator.stop()
    world.run(200)
    mark = world.faults.mark()
    world.restart()
    world.run(2)
    actions = [each.action for each in world.faults.calls(since=mark)]
    revokes = [at for at, each in enumerate(actions) if each == "RevokeSecurityGroupIngress"]
    assert len(revokes) == len(names)
    assert "DescribeSecurityGroups" not in actions[revokes[0] : revokes[-1]]
