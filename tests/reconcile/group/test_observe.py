"""Observe shows what Enforce would do, and never writes to EC2."""

import pytest

from tests.support.builders.legacy import (
    MATCHING,
    adopting,
    adopting_by_name,
    inbound,
    ports,
    seed,
    written,
)
from tests.support.builders.specs import (
    MISSING_GROUP,
    OFFICE,
    from_groups,
    ingress,
    ref,
    selector,
    tags,
    tcp,
)
from tests.support.world import console

OBSERVE = {"mode": "Observe"}


@pytest.mark.parametrize("way", [adopting, adopting_by_name], ids=["ID", "name"])
def test_an_adoption_is_previewed_and_then_made(world, way):
    group = seed(world, inbound(23))
    wanted = ingress(tcp(22), tcp(443), tcp(80)) | tags(team="shop")
    world.apply("web", way(group, "Observe") | wanted)
    assert "spec.mode" in world.wait_for("web", "ChangesPending")
    status = world.status("web")
    assert status["pendingChanges"] == [
        f"adopt {group.id}",
        f"add ingress tcp 80 from {OFFICE}",
        f"remove ingress tcp 23 from {OFFICE}",
        "tag team=shop",
        "tag Name=legacy",
    ]
    assert (status["id"], status["owned"], status["ingressRuleCount"]) == (group.id, False, 3)
    assert [each for each in status["conditions"] if each["status"] == "True"] == []
    assert written(world) == set()

    world.apply("web", way(group) | wanted)
    world.converge()
    assert ports(world, group.id) == [22, 80, 443]
    assert "pendingChanges" not in world.status("web")


def test_a_group_that_lacks_only_our_tags_is_ready_and_drift_shows_within_a_sweep(world):
    group = seed(world)
    world.apply("web", adopting(group, "Observe"))
    world.converge()
    assert world.status("web")["pendingChanges"][0] == f"adopt {group.id}"
    (added,) = world.ec2.add_rules(group.id, [inbound(23)])
    assert "tcp 23" in world.wait_for("web", "ChangesPending", within=31)
    world.ec2.remove_rules(group.id, [added.id])
    world.converge(within=31)
    assert written(world) == set()


def test_a_new_group_is_previewed_and_not_created(world):
    world.apply("web", OBSERVE | {"name": "web"} | ingress(tcp(22)))
    world.wait_for("web", "ChangesPending")
    assert world.status("web")["pendingChanges"] == [
        f'create "web" in {world.ec2.default_vpc_id()}',
        f"add ingress tcp 22 from {OFFICE}",
        "remove egress all traffic to 0.0.0.0/0",
        "tag Name=web",
    ]
    stored = len(world.api.writes)
    world.restart()
    world.run(100)
    assert world.api.writes[stored:] == []
    assert written(world) == set()


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
@pytest.mark.parametrize("owned", [True, False], ids=["owned", "previewed"])
def test_deleting_an_observed_object_writes_nothing(world, policy, owned):
    group = seed(world)
    if owned:
        world.apply("web", adopting(group))
        world.converge()
    mark = world.faults.mark()
    world.apply("web", adopting(group, "Observe") | {"deletionPolicy": policy})
    world.converge()
    world.delete("web")
    world.converge()
    assert written(world, mark) == set()


@pytest.mark.parametrize("restart", [False, True], ids=["sweeps", "restart"])
@pytest.mark.parametrize("extra", [[], [inbound(23)]], ids=["matching", "differing"])
def test_at_rest_nothing_is_written_and_reads_do_not_grow_with_objects(make_world, extra, restart):
    def reads(count):
        with make_world() as world:
            for index in range(count):
                way = (adopting, adopting_by_name)[index % 2]
                world.apply(f"g{index}", way(seed(world, *extra, name=f"g{index}"), "Observe"))
            world.settle()
            stored, mark = len(world.api.writes), world.faults.mark()
            if restart:
                world.restart()
            world.run(89)
            assert world.api.writes[stored:] == []
            assert written(world) == set()
            return len(world.faults.calls(since=mark))

    assert reads(8) == reads(2)


@pytest.mark.parametrize("pair", [ref("web"), selector(app="web")], ids=["ref", "selector"])
def test_others_can_refer_to_an_observed_group(world, pair):
    group = seed(world, inbound(23))
    world.apply("db", ingress(from_groups(5432, pair)))
    world.apply("web", adopting(group, "Observe"), labels={"app": "web"})
    world.settle()
    assert console.lines(world, "db") == {f"in tcp 5432 {group.id}"}
    assert world.ec2.group(group.id) == group


def test_a_preview_binds_the_object_to_nothing(world):
    first, second = seed(world), seed(world, name="second", vpc_id=world.ec2.seed_vpc())
    for group in (first, second):
        world.apply("web", adopting(group, "Observe"))
        world.converge()
        assert (world.group_id("web"), world.status("web")["name"]) == (group.id, group.name)
    world.apply("web", MATCHING)
    world.converge()
    created = console.group(world, "web")
    assert (created.name, created.vpc_id) == ("k8s/test/default/web", world.ec2.default_vpc_id())


def test_a_preview_goes_with_its_group(world):
    group = seed(world, inbound(23))
    world.apply("web", adopting(group, "Observe"))
    world.wait_for("web", "ChangesPending")
    world.ec2.remove_group(group.id)
    world.wait_for("web", "GroupNotFound", within=31)
    assert not world.status("web").keys() & {"id", "rules", "pendingChanges"}


def test_an_unknown_literal_peer_is_reported_as_enforce_would(world):
    spec = adopting(seed(world), "Observe")
    world.apply("web", spec | ingress(from_groups(80, {"groupID": MISSING_GROUP})))
    assert MISSING_GROUP in world.wait_for("web", "ReferenceNotFound")
    assert MISSING_GROUP not in str(world.status("web")["pendingChanges"])
