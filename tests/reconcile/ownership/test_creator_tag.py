"""A group that the operator did not make is deleted only if the spec says Delete."""

import json

import pytest

from tests.support.builders.legacy import MATCHING, adopting, ownership, seed
from tests.support.builders.manifests import group as manifest
from tests.support.builders.specs import tags
from tests.support.world import NAMESPACE, commands, console

CREATOR = "sg-operator.dev/created-by"


def lose_status(world, name="web", *, deleted=False):
    """As a restore does that keeps the finalizer."""
    world.operator.stop()
    world.api.store((NAMESPACE, name), world.get(name) | {"status": {"observedGeneration": -1}})
    if deleted:
        world.delete(name)
    world.restart()
    world.settle()


def delete(world, name="web"):
    if world.get(name):
        world.delete(name)
    world.run_until(lambda: world.get(name) is None)


def adopt_and_drop_the_field(world, **fields):
    group = seed(world)
    world.apply("web", adopting(group))
    world.converge()
    world.apply("web", MATCHING | fields)
    world.converge()
    return group.id


def as_the_last_version_left_it(world):
    world.operator.stop()
    world.client.delete_tags(Resources=[world.group_id("web")], Tags=[{"Key": CREATOR}])


def many_tags(count):
    return tags(**{f"key{number}": "" for number in range(count)})


@pytest.mark.parametrize("at_once", [False, True], ids=["later", "before its first reconcile"])
class TestDeletedAfterARestore:
    def test_an_adopted_group_stays(self, world, at_once):
        group_id = adopt_and_drop_the_field(world)
        lose_status(world, deleted=at_once)
        delete(world)
        assert (console.group_ids(world), ownership(world, group_id)) == ([group_id], {})

    def test_unless_the_spec_says_delete(self, world, at_once):
        adopt_and_drop_the_field(world, deletionPolicy="Delete")
        lose_status(world, deleted=at_once)
        delete(world)
        assert console.groups(world) == []

    def test_a_created_group_goes(self, world, at_once):
        world.apply("web")
        world.converge()
        lose_status(world, deleted=at_once)
        delete(world)
        assert console.groups(world) == []

    def test_a_group_that_was_handed_over_stays(self, world, at_once):
        world.apply("old")
        world.converge()
        adopt = {"groupID": world.group_id("old"), "from": "test/default/old"}
        world.apply("web", {"mode": "Enforce", "adopt": adopt})
        world.wait_for("old", "OwnershipConflict")
        delete(world, "old")
        world.apply("web")
        world.converge()
        lose_status(world, deleted=at_once)
        delete(world)
        assert console.group_ids(world) == [adopt["groupID"]]


def test_the_tag_comes_with_the_create_and_goes_with_a_retain(world):
    world.apply("web", {"deletionPolicy": "Retain"})
    world.settle()
    assert console.group(world, "web").tags[CREATOR] == "test/default/web"
    assert "CreateTags" not in console.actions(world.faults.writes())
    delete(world)
    assert [list(group.tags) for group in console.groups(world)] == [["Name"]]


def test_an_upgrade_tags_a_created_group_once_and_reports_no_drift(world):
    world.apply("web")
    world.settle()
    as_the_last_version_left_it(world)
    mark = world.faults.mark()
    world.restart()
    world.run(700)
    assert console.actions(world.faults.writes(since=mark)) == ["CreateTags"]
    assert CREATOR in console.group(world, "web").tags
    assert "DriftRepaired" not in [event["reason"] for event in world.events("web")]


def test_a_group_with_neither_status_nor_tag_never_gets_the_tag(world):
    world.apply("web")
    world.settle()
    as_the_last_version_left_it(world)
    mark = world.faults.mark()
    lose_status(world)
    assert (world.faults.writes(since=mark), world.status("web")["adoption"]) == ([], "Complete")


def test_the_tag_gives_way_to_the_last_tag_that_a_spec_may_have(world):
    for count, has_room in ((46, False), (45, True), (46, False)):
        world.apply("web", many_tags(count))
        world.converge(within=5)
        live = console.group(world, "web").tags
        assert (len(live), CREATOR in live) == (50, has_room)
    delete(world)
    assert console.groups(world) == []


def test_plan_says_that_an_adopted_group_is_retained(world, tmp_path):
    adopt_and_drop_the_field(world)
    world.apply("made")
    world.converge()
    base = tmp_path / "base.json"
    items = [manifest("web", MATCHING), manifest("made", {})]
    base.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    report = commands.plan_json(world, [manifest("new", {})], "--base", str(base))
    actions = {entry["name"]: entry["action"] for entry in report["groups"]}
    assert actions == {"new": "create", "web": "retain", "made": "delete"}
