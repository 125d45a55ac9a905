"""Two operators of one cluster, each with its own namespaces."""

import pytest

from tests.support.builders.specs import from_groups, ingress, ref, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import console

REFERENCES = {
    "reference": ref("db", namespace="b"),
    "selector": {"groupSelector": {"namespace": "b", "matchLabels": {"role": "db"}}},
}
each_reference = pytest.mark.parametrize("peer", REFERENCES.values(), ids=REFERENCES)


@pytest.fixture
def world(make_world):
    world = make_world(namespaces=("a",), access_key="first", consistency_window=2)
    world.add_operator(namespaces=("b",), access_key="second", consistency_window=2)
    world.apply("web", ingress(tcp(80)), namespace="a")
    world.apply("db", ingress(tcp(5432)), namespace="b", labels={"role": "db"})
    world.settle(quiet=1)
    return world


def open_ssh(world, name):
    rule = Rule("ingress", "tcp", 22, 22, "0.0.0.0/0")
    world.ec2.add_rules(console.group(world, name).id, [rule])


def test_a_shard_leaves_the_others_groups_and_objects_alone(world):
    first, second = world.operators
    second.stop()
    for name in ("web", "db"):
        open_ssh(world, name)
    world.apply("new", namespace="b")
    world.delete("db", "b")
    theirs, objects = console.group(world, "db"), [world.get(n, "b") for n in ("db", "new")]
    first.restart()
    world.settle()
    assert "in tcp 22 0.0.0.0/0" not in console.lines(world, "web")
    assert console.group(world, "db") == theirs
    assert [world.get(name, "b") for name in ("db", "new")] == objects
    assert not [
        c for c in world.faults.calls() if c.access_key == "first" and c.mentions(theirs.id)
    ]


def test_objects_of_one_name_in_two_shards_have_a_group_each(world):
    for namespace in "ab":
        world.apply("same", namespace=namespace)
    world.converge()
    kept = world.group_id("same", "b")
    world.delete("same", "a")
    world.converge()
    assert console.group(world, "same").id == kept


@pytest.mark.parametrize("overlap", [False, True], ids=["with a gap", "with an overlap"])
def test_a_namespace_that_moves_keeps_its_groups_with_no_write(world, overlap):
    first, second = world.operators
    before = console.groups(world)
    mark, kubernetes_writes = world.faults.mark(), len(world.api.writes)
    steps = [(second, ("c",)), (first, ("a", "b"))]
    for operator, namespaces in reversed(steps) if overlap else steps:
        operator.restart(namespaces=namespaces)
        world.run(65)
    assert console.groups(world) == before
    assert world.faults.writes(since=mark) == []
    assert world.api.writes[kubernetes_writes:] == []

    open_ssh(world, "db")
    world.settle()
    assert console.groups(world) == before
    assert [each.access_key for each in world.faults.writes(since=mark)] == ["first"]


@each_reference
def test_a_peer_in_an_unwatched_namespace_says_so_until_it_is_watched(world, peer):
    world.apply("web", ingress(tcp(81), from_groups(5432, peer)), namespace="a")
    message = world.wait_for("web", "ReferenceNotFound", "a")
    assert "the namespace b" in message
    assert "does not watch" in message
    assert "--namespace" in message
    assert "in tcp 81 10.20.0.0/16" in console.lines(world, "web")

    world.operators[1].stop()
    world.restart(namespaces=("a", "b"))
    world.converge()
    assert world.group_id("db", "b") in console.group(world, "web").peers()


@each_reference
def test_a_rule_is_kept_when_its_peers_namespace_moves_to_another_shard(world, peer):
    first, second = world.operators
    second.stop()
    first.restart(namespaces=("a", "b"))
    world.apply("web", ingress(from_groups(5432, peer)), namespace="a")
    world.converge()
    before = console.rules(world, "web")

    first.restart(namespaces=("a",))
    second.restart()
    assert "does not watch" in world.wait_for("web", "ReferenceNotFound", "a")
    world.settle()
    assert console.rules(world, "web") == before


def test_a_vpc_that_is_not_found_in_an_unwatched_namespace_says_so(world):
    world.apply("app", {"vpcRef": {"from": {"name": "main", "namespace": "b"}}}, namespace="a")
    assert "does not watch b" in world.wait_for("app", "ReferenceNotFound", "a")


def test_a_rule_in_another_shards_group_blocks_a_deletion_and_stays(world):
    by_id = {"groupID": world.group_id("db", "b")}
    world.apply("web", ingress(from_groups(5432, by_id)), namespace="a")
    world.converge()
    before = console.rules(world, "web")
    world.delete("db", "b")
    assert world.group_id("web", "a") in world.wait_for("db", "DeletionBlocked", "b")
    assert console.rules(world, "web") == before

    world.apply("web", namespace="a")
    world.converge()
    assert console.group_ids(world) == [world.group_id("web", "a")]


def test_a_shard_may_have_more_namespaces_than_a_filter_takes(world):
    world.operators[1].stop()
    world.restart(namespaces=(*(f"team-{n}" for n in range(250)), "b"))
    open_ssh(world, "db")
    world.run_until(lambda: "in tcp 22 0.0.0.0/0" not in console.lines(world, "db"), within=10)
    assert {each.code for each in world.faults.calls()} == {"OK"}
