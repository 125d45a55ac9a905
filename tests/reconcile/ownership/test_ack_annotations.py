"""No ACK annotation is silently ignored."""

import pytest

from tests.support.builders.legacy import ACK, MATCHING, ownership, seed, written
from tests.support.server import REGION
from tests.support.world import console

READ_ONLY = {f"{ACK}read-only": "true"}
RETAIN = {f"{ACK}deletion-policy": "retain"}


def delete(world):
    world.delete("web")
    world.converge()


@pytest.mark.parametrize(("value", "left"), [("retain", 1), ("Retain", 1), ("delete", 0)])
def test_the_deletion_policy_is_honoured(world, value, left):
    world.apply("web", MATCHING, annotations={f"{ACK}deletion-policy": value})
    world.converge()
    delete(world)
    assert [ownership(world, each) for each in console.group_ids(world)] == [{}] * left


@pytest.mark.parametrize("annotations", [READ_ONLY, RETAIN], ids=["read-only", "retain"])
def test_a_live_group_is_unharmed_by_a_change_of_api_version_alone(world, annotations):
    group = seed(world)
    world.apply("web", {"name": group.name}, annotations=annotations)
    assert "spec.adopt" in world.wait_for("web", "OwnershipConflict")
    delete(world)
    assert console.groups(world) == [group]


def test_read_only_observes(world):
    world.apply("web", MATCHING)
    world.converge()
    mark = world.faults.mark()
    world.apply("web", {}, annotations=READ_ONLY)
    world.wait_for("web", "ChangesPending")
    delete(world)
    assert written(world, mark) == set()


@pytest.mark.parametrize("later", [False, True], ids=["from the start", "added later"])
@pytest.mark.parametrize("annotations", [READ_ONLY, RETAIN], ids=["read-only", "retain"])
def test_the_spec_wins_with_a_warning(world, annotations, later):
    spec = MATCHING | {"mode": "Enforce", "deletionPolicy": "Delete"}
    if later:
        world.apply("web", spec)
        world.converge()
    world.apply("web", spec, annotations=annotations)
    world.settle()
    (event,) = (each for each in world.events("web") if each["reason"] == "AnnotationOverridden")
    assert all(key in event["message"] for key in annotations)
    delete(world)
    assert console.groups(world) == []


@pytest.mark.parametrize("key", ["read-only", "deletion-policy"])
@pytest.mark.parametrize("value", ["", "keep"])
def test_a_junk_value_is_invalid_and_protects(world, key, value):
    world.apply("web", MATCHING)
    world.converge()
    rules = console.group(world, "web").rules
    world.apply("web", MATCHING, annotations={ACK + key: value})
    assert ACK + key in world.wait_for("web", "InvalidSpec")
    delete(world)
    assert [each.rules for each in console.groups(world)] == [rules]


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [
        ("adoption-policy", "adopt-or-create", "spec.adopt"),
        ("adoption-fields", '{"id": "sg-0123456789abcdef0"}', "spec.adopt"),
        ("adopted", "true", "spec.adopt"),
        ("region", "ap-south-1", f"the region in force is {REGION}"),
        ("owner-account-id", "222233334444", "remove it"),
        ("endpoint-url", "unused", "remove it"),
    ],
)
def test_any_other_is_invalid_until_it_is_removed(world, key, value, remedy):
    world.apply("web", MATCHING, annotations={ACK + key: value})
    message = world.wait_for("web", "InvalidSpec")
    assert ACK + key in message
    assert remedy in message
    assert written(world) == set()
    world.apply("web", MATCHING, annotations={})
    world.converge(within=2)


def test_the_region_in_force_is_accepted(world):
    world.apply("web", MATCHING, annotations={f"{ACK}region": REGION})
    world.converge()
    assert console.group_ids(world) == [world.group_id("web")]
