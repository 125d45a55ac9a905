"""Retain leaves the group and its rules, and takes only the ownership tags."""

import pytest

from sg_operator.model.base.settings import DeletionPolicy
from tests.support.builders.legacy import (
    MATCHING,
    adopting,
    adopting_by_name,
    owner_tags,
    ownership,
    rule_ids,
    seed,
    written,
)
from tests.support.builders.specs import tags
from tests.support.world import Mishap, World, console

RETAINED = MATCHING | {"name": "web", "deletionPolicy": "Retain"} | tags(team="shop")


def apply_and_delete(world, *specs):
    for spec in specs:
        world.apply("web", spec)
        world.settle()
    world.delete("web")
    world.converge()


@pytest.mark.parametrize("lag", [0, 20], ids=["no lag", "lag"])
def test_a_retained_group_can_be_adopted_again_by_name(world, lag):
    """As reported in aws-controllers-k8s/community#2561."""
    world.lag(lag)
    world.apply("web", RETAINED)
    world.settle()
    group, mark = console.group(world, "web"), world.faults.mark()
    world.ec2.attach(group.id)
    world.delete("web")
    world.converge(within=1)
    assert console.groups(world) == [group._replace(tags={"Name": "web", "team": "shop"})]

    world.apply("web", adopting_by_name(group))
    world.settle()
    assert (world.reason("web"), world.group_id("web")) == ("Synced", group.id)
    assert ownership(world, group.id) == owner_tags("web")
    assert rule_ids(world.ec2.group(group.id)) == rule_ids(group)
    assert written(world, mark) == {"DeleteTags", "CreateTags"}


@pytest.mark.parametrize("lag", [0, 3], ids=["no lag", "lag"])
@pytest.mark.parametrize("mishap", Mishap, ids=lambda each: each.value)
@pytest.mark.parametrize("call", ["DescribeSecurityGroups", "DeleteTags", "PATCH securitygroups"])
def test_a_mishap_changes_nothing_in_the_end(call, mishap, lag):
    with World(consistency_window=6) as world:
        group = seed(world)
        world.lag(lag)
        world.apply("web", adopting(group))
        world.converge()
        trap = world.inject(mishap, call)
        world.delete("web")
        world.converge()
        assert trap.hits == 1
        assert ownership(world, group.id) == {}
        assert rule_ids(world.ec2.group(group.id)) == rule_ids(group)


def test_the_object_stays_until_the_tags_can_be_removed(world):
    world.apply("web", RETAINED)
    world.converge()
    group_id = world.group_id("web")
    with world.faults.deny("DeleteTags"):
        world.delete("web")
        assert "DeleteTags" in world.wait_for("web", "AccessDenied")
    world.converge()
    assert ownership(world, group_id) == {}


@pytest.mark.parametrize("default", DeletionPolicy)
@pytest.mark.parametrize("policy", [None, "Delete", "Retain"])
@pytest.mark.parametrize("adopted", [False, True], ids=["created", "adopted"])
def test_the_spec_decides_then_adoption_then_the_flag(make_world, default, policy, adopted):
    world = make_world(default_deletion_policy=default)
    spec = adopting(seed(world)) if adopted else MATCHING
    apply_and_delete(world, spec | ({"deletionPolicy": policy} if policy else {}))
    expected = policy or ("Retain" if adopted else default)
    assert len(console.groups(world)) == (expected == "Retain")


@pytest.mark.parametrize("way", [adopting, adopting_by_name], ids=["ID", "name"])
def test_an_adopted_group_is_retained_after_adopt_is_removed(world, way):
    group = seed(world)
    apply_and_delete(world, way(group), MATCHING)
    assert ownership(world, group.id) == {}


def test_an_invalid_spec_does_not_lift_retain(world):
    apply_and_delete(world, RETAINED, RETAINED | {"ingressRules": [{"ipProtocol": "tcp"}]})
    (group,) = console.groups(world)
    assert (len(group.rules), ownership(world, group.id)) == (2, {})


def test_switching_to_retain_frees_a_blocked_deletion(world):
    world.apply("web", RETAINED | {"deletionPolicy": "Delete"})
    world.converge()
    group_id = world.group_id("web")
    world.ec2.attach(group_id)
    world.delete("web")
    world.wait_for("web", "DeletionBlocked")
    world.apply("web", RETAINED)
    world.converge(within=1)
    assert ownership(world, group_id) == {}


def test_a_retained_group_that_is_applied_again_is_said_to_have_no_owner(world):
    world.apply("web", {"deletionPolicy": "Retain"})
    world.converge()
    world.delete("web")
    world.converge()
    world.apply("web")
    assert "retained when its object was deleted" in world.wait_for("web", "OwnershipConflict")
