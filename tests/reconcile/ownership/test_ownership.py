"""The tags are the proof of ownership, and a group without them is left alone."""

import pytest

from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.world import console

KEYS = [f"sg-operator.dev/{each}" for each in ("cluster", "namespace", "name")]


@pytest.fixture
def world(world):
    world.apply("web", {"name": "web"} | ingress(tcp(22)))
    world.converge()
    return world


def untag(world, keys):
    world.client.delete_tags(Resources=[world.group_id("web")], Tags=[{"Key": k} for k in keys])


@pytest.mark.parametrize("keys", [KEYS, KEYS[:1], KEYS[2:]], ids=["all", "cluster", "name"])
def test_lost_tags_are_a_conflict_and_never_absence(world, keys):
    group_id, tags = world.group_id("web"), console.group(world, "web").tags
    mark = world.faults.mark()
    untag(world, keys)
    console.open_port(world, "web", 23)
    assert "sg-operator.dev/name=web" in world.wait_for("web", "OwnershipConflict")
    world.restart()
    world.run(400)
    assert (world.reason("web"), world.group_id("web")) == ("OwnershipConflict", group_id)
    assert world.faults.writes(since=mark) == []

    world.client.create_tags(
        Resources=[group_id], Tags=[{"Key": k, "Value": tags[k]} for k in keys]
    )
    world.converge(within=31)
    assert console.lines(world, "web") == {f"in tcp 22 {OFFICE}"}


def test_deleting_the_object_leaves_a_group_that_lost_its_tags(world):
    group_id, mark = world.group_id("web"), world.faults.mark()
    untag(world, KEYS)
    world.delete("web")
    world.converge()
    assert console.group_ids(world) == [group_id]
    assert world.faults.writes(since=mark) == []


def test_another_cluster_neither_takes_nor_deletes_the_group(world):
    before = console.groups(world)
    api, key = world.new_cluster(), ("default", "web")
    world.add_operator(api, cluster_name="other")
    api.apply(key, {"name": "WEB"})
    world.settle()
    assert api.objects[key]["status"]["conditions"][0]["reason"] == "OwnershipConflict"
    api.delete(key)
    world.converge()
    assert console.groups(world) == before
