"""Deleting a CRD takes its objects, and leaves EC2 as it is for restored ones to find."""

import pytest

from tests.support.builders import fleet
from tests.support.builders.legacy import PAUSED
from tests.support.builders.specs import OFFICE, from_groups, from_sets, ingress, ref, selector, tcp
from tests.support.world import NAMESPACE, Mishap, console

GROUPS, RULE_SETS = "SecurityGroup", "SecurityGroupRuleSet"
SETS, CLASSES = "AddressSet", "SecurityGroupClass"
DISCOVERY = "GET v1alpha1"


def apply_all(world, theirs):
    world.api.installed |= {GROUPS, RULE_SETS, SETS, CLASSES}
    if not world.get_class("default"):
        world.apply_class("default", {"ruleTargets": [{"groupID": theirs}]})
    world.apply_set("office", OFFICE)
    world.apply("web", ingress(from_sets(443, "office")), labels={"tier": "web"})
    world.apply("db", ingress(from_groups(5432, ref("web")), from_groups(1, selector(tier="web"))))
    world.apply("kept", {"deletionPolicy": "Retain"})
    world.apply_rules("on-theirs", theirs, ingress(tcp(22), from_groups(2, selector(tier="web"))))
    world.apply_rules("on-ours", {"groupRef": {"from": {"name": "db"}}}, ingress(tcp(23)))


@pytest.mark.parametrize(
    "kinds", [[GROUPS], [RULE_SETS], [SETS], [SETS, CLASSES, RULE_SETS, GROUPS]], ids="+".join
)
def test_the_objects_go_and_come_back_with_no_write_to_ec2(make_world, kinds):
    world = make_world(classes=True)
    theirs = world.ec2.seed_group("theirs").id
    apply_all(world, theirs)
    world.converge()
    world.run(2000)
    mark = world.faults.mark()

    for kind in kinds:
        world.api.delete_crd(kind)
    world.run(600)
    assert world.api.installed.isdisjoint(kinds)
    assert world.faults.writes(since=mark) == []

    world.api.installed.update(kinds)
    world.run(120)
    apply_all(world, theirs)
    world.converge()
    assert world.faults.writes(since=mark) == []


def test_the_class_crd_waits_for_the_classes_users(make_world):
    world = make_world(classes=True)
    apply_all(world, world.ec2.seed_group("theirs").id)
    world.converge()
    mark = world.faults.mark()
    world.api.delete_crd(CLASSES)
    world.run(600)
    assert (world.faults.writes(since=mark), world.reason("db")) == ([], "Synced")


def test_paused_blocked_and_stopped_objects_go_too(make_world):
    world = make_world(removal_budget=1)
    world.apply("paused")
    world.apply("stopped", ingress(tcp(1), tcp(2)))
    world.converge()
    world.apply("paused", annotations=PAUSED)
    world.delete("stopped")
    world.wait_for("stopped", "ApprovalRequired")
    world.api.delete_crd(GROUPS)
    world.run_until(lambda: not world.api.objects, within=60)
    assert len(console.groups(world)) == 2
    world.run_until(lambda: "CRDDeleted" in [e["reason"] for e in world.events("paused")], 1)


def test_an_earlier_answer_or_a_late_discovery_deletes_nothing(world):
    fleet.apply(world, 2)
    world.converge()
    world.delete("group-0")
    world.run_until(lambda: world.get("group-0") is None)
    world.delete("group-1")
    world.run(0.4)
    world.api.delete_crd(GROUPS)
    world.run_until(lambda: not world.api.objects)
    assert len(console.groups(world)) == 1


def test_nothing_is_deleted_while_discovery_fails(world):
    world.apply("web")
    world.converge()
    with world.inject(Mishap.ERROR, DISCOVERY, times=None):
        world.delete("web")
        world.run(300)
        assert (len(console.groups(world)), list(world.api.objects)) == (1, [(NAMESPACE, "web")])
    world.run_until(lambda: not (world.api.objects or console.groups(world)))


def test_many_deletions_share_their_reads_of_discovery(world):
    names = fleet.apply(world, 150, ingress(tcp(1)))
    world.converge()
    calls = len(world.calls)
    for name in names:
        world.delete(name)
    world.run_until(lambda: not world.api.objects)
    assert 1 <= sum(call.name == DISCOVERY for call in world.calls[calls:]) <= 5


def test_a_selector_keeps_its_rule_to_a_group_that_was_only_observed(world):
    theirs, target = (world.ec2.seed_group(name).id for name in ("theirs", "target"))
    world.apply("seen", {"adopt": {"groupID": theirs}, "mode": "Observe"}, labels={"tier": "web"})
    world.apply_rules("extra", target, ingress(from_groups(80, selector(tier="web"))))
    world.run(2000)
    rules = console.rules_in(world, target)
    assert f"in tcp 80 {theirs}" in rules
    world.api.delete_crd(GROUPS)
    world.run(600)
    assert console.rules_in(world, target) == rules


def test_a_grant_of_a_rule_set_that_went_with_its_crd_still_expires(world):
    world.apply("db")
    visit = tcp(22) | {"expiresAt": world.time_in(300)}
    world.apply_rules("extra", {"groupRef": {"from": {"name": "db"}}}, ingress(visit, tcp(23)))
    world.converge()
    world.api.delete_crd(RULE_SETS)
    world.run(200)
    assert len(console.lines(world, "db")) == 2
    world.run(140)
    assert console.lines(world, "db") == {f"in tcp 23 {OFFICE}"}
    assert "default/extra" in world.message("db")
