"""Taking over a group writes tags, and keeps every rule that the spec declares."""

import pytest

from tests.support.builders.legacy import (
    MATCHING,
    adopting,
    adopting_by_name,
    inbound,
    owner_tags,
    ownership,
    ports,
    rule_ids,
    seed,
    written,
)
from tests.support.builders.specs import MISSING_GROUP, OFFICE, from_groups, ingress, ref, tcp
from tests.support.world import Mishap, World, console

both_ways = pytest.mark.parametrize("way", [adopting, adopting_by_name], ids=["ID", "name"])


@both_ways
def test_a_matching_group_gets_tags_and_no_other_write(world, way):
    group = seed(world, tags={"Name": "Old name", "terraform": "yes"})
    world.apply("web", way(group))
    world.converge()
    now, status = world.ec2.group(group.id), world.status("web")
    assert written(world) == {"CreateTags"}
    assert now.tags == group.tags | owner_tags("web")
    assert rule_ids(now) == rule_ids(group)
    assert all("sg-operator.dev/managed" in each.tags for each in now.rules)
    assert (status["id"], status["owned"], status["adoption"]) == (group.id, True, "Complete")
    world.run_until(lambda: "Adopted" in [each["reason"] for each in world.events("web")], 1)


@both_ways
@pytest.mark.parametrize("lag", [0, 3], ids=["no lag", "lag"])
@pytest.mark.parametrize("mishap", Mishap, ids=lambda each: each.value)
def test_a_mishap_at_any_call_changes_nothing_in_the_end(way, lag, mishap):
    def play(position=None):
        with World(consistency_window=6) as world:
            group = seed(world, inbound(23))
            world.run(7)
            world.lag(lag)
            start = len(world.calls)
            trap = position is not None and world.inject(mishap, skip=position)
            world.apply("web", way(group))
            world.converge()
            count = len(world.calls) - start
            world.settle(quiet=31)
            assert not trap or trap.hits == 1
            assert console.group_ids(world) == [group.id]
            assert ownership(world, group.id) == owner_tags("web")
            assert ports(world, group.id) == [22, 443]
            assert rule_ids(world.ec2.group(group.id)).items() < rule_ids(group).items()
            assert (world.reason("web"), world.status("web")["adoption"]) == ("Synced", "Complete")
            assert not {"OwnershipConflict", "GroupNotFound"} & {
                each["reason"] for each in world.events("web")
            }
            return count

    for position in range(play()):
        try:
            play(position)
        except Exception as error:
            error.add_note(f"at call {position}")
            raise


@pytest.mark.parametrize("mishap", [Mishap.LOST_REPLY, Mishap.CRASH_AFTER], ids=lambda m: m.value)
def test_deleting_the_object_while_its_tags_are_in_doubt_leaves_none_behind(world, mishap):
    group = seed(world)
    world.lag(20)
    world.inject(mishap, "CreateTags", then=lambda: world.delete("web"))
    world.apply("web", adopting(group))
    world.run_until(lambda: world.get("web") is None)
    assert ownership(world, group.id) == {}


def test_naming_another_group_while_the_tags_are_in_doubt_never_owns_both(world):
    first, second = seed(world), seed(world, name="second")
    world.lag(20)
    world.inject(
        Mishap.CRASH_AFTER, "CreateTags", then=lambda: world.apply("web", adopting(second))
    )
    world.apply("web", adopting(first))
    world.run(400)
    assert [each.id for each in (first, second) if ownership(world, each.id)] == [
        world.group_id("web")
    ]


def test_no_rule_is_touched_until_the_tags_are_written(world):
    group = seed(world, inbound(23))
    with world.faults.deny("CreateTags"):
        world.apply("web", adopting(group))
        assert "CreateTags" in world.wait_for("web", "AccessDenied")
        world.run(60)
        assert world.ec2.group(group.id) == group
    world.converge()
    assert ports(world, group.id) == [22, 443]


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_any_rule_is_held_until_the_first_ready_and_not_after(world, restart):
    group = seed(world, inbound(5432), inbound(23))
    spec = adopting(group) | ingress(tcp(22), tcp(443), from_groups(5432, ref("api")))
    world.apply("web", spec)
    assert OFFICE in world.wait_for("web", "ReferenceNotFound")
    if restart:
        world.restart()
    world.run(400)
    assert ports(world, group.id) == [22, 443, 5432]

    world.apply("api")
    world.converge()
    assert f"in tcp 5432 {OFFICE}" not in console.lines(world, "web")

    world.delete("api")
    world.wait_for("web", "ReferenceNotFound")
    console.open_port(world, "web", 5432)
    world.run(65)
    assert ports(world, group.id) == [22, 443]


def test_an_unknown_id_is_never_created(world):
    world.apply("web", {"adopt": {"groupID": MISSING_GROUP}, "mode": "Enforce"})
    assert MISSING_GROUP in world.wait_for("web", "GroupNotFound")
    world.run(400)
    world.delete("web")
    world.converge()
    assert written(world) == set()


def test_a_group_adopted_by_id_is_not_created_again_until_adopt_is_removed(world):
    group = seed(world)
    world.apply("web", adopting(group))
    world.converge()
    world.ec2.remove_group(group.id)
    world.wait_for("web", "GroupNotFound")
    world.run(65)
    assert console.groups(world) == []
    world.apply("web", MATCHING)
    world.converge()
    assert console.group_ids(world) == [world.group_id("web")]


def test_by_name_creates_the_group_if_its_vpc_has_none(world):
    elsewhere = seed(world, vpc_id=world.ec2.seed_vpc())
    world.apply("web", adopting_by_name(elsewhere))
    world.converge()
    assert console.group(world, "web").vpc_id == world.ec2.default_vpc_id()
    assert world.ec2.group(elsewhere.id) == elsewhere


def test_by_name_adopts_a_group_that_reads_do_not_show_yet(world):
    world.run(30)
    world.lag(20)
    group_id = world.client.create_security_group(GroupName="new", Description="New")["GroupId"]
    world.apply("web", adopting_by_name(world.ec2.group(group_id)) | {"egressRules": []})
    world.converge()
    assert console.group_ids(world) == [group_id] == [world.group_id("web")]


@both_ways
def test_the_default_group_can_be_adopted_and_is_always_retained(world, way):
    (group,) = world.ec2.groups().values()
    world.apply("web", way(group) | {"deletionPolicy": "Delete", "egressRules": []})
    world.converge()
    world.delete("web")
    world.converge()
    assert (ports(world, group.id), ownership(world, group.id)) == ([22, 443], {})
    assert "DeleteSecurityGroup" not in written(world)


@pytest.mark.parametrize("field", ["name", "description", "vpcID"])
def test_a_group_with_another_identity_is_left_alone_until_the_spec_is_corrected(world, field):
    group = seed(world)
    wrong = world.ec2.seed_vpc() if field == "vpcID" else "other"
    world.apply("web", adopting(group) | {field: wrong})
    assert f"spec.{field}" in world.wait_for("web", "ImmutableFieldChanged")
    assert written(world) == set()
    assert not world.status("web").get("owned")
    world.apply("web", adopting(group))
    world.converge()
    assert world.group_id("web") == group.id
