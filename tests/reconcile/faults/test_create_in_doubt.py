"""A create whose reply is lost, while EC2's reads do not show the group yet."""

import pytest

from tests.support.world import Mishap, console

LAG = 200


@pytest.fixture(params=[Mishap.LOST_REPLY, Mishap.CRASH_AFTER], ids=lambda each: each.value)
def in_doubt(request, world):
    world.lag(LAG)
    trap = world.inject(request.param, "CreateSecurityGroup")
    world.apply("web", {"name": "first"})
    world.run_until(lambda: trap.hits)
    assert len(console.groups(world)) == 1
    return world


def test_the_group_is_found_once_it_shows(in_doubt):
    in_doubt.converge()
    assert console.group_ids(in_doubt) == [in_doubt.group_id("web")]


def test_a_deleted_object_waits_for_its_group_and_takes_it_along(in_doubt):
    world = in_doubt
    world.delete("web")
    world.run(LAG - 10)
    assert "may have succeeded" in world.message("web")
    world.converge()
    assert console.groups(world) == []


def test_an_edited_name_makes_no_second_group(in_doubt):
    world = in_doubt
    world.apply("web", {"name": "second"})
    assert '"first"' in world.wait_for("web", "ImmutableFieldChanged")
    world.run(400)
    assert [each.name for each in console.groups(world)] == ["first"]

    world.apply("web", {"name": "first"})
    world.converge()
    assert console.group_ids(world) == [world.group_id("web")]


def test_an_edited_name_is_used_once_the_first_create_proves_to_have_failed(world):
    world.inject(
        Mishap.ERROR, "CreateSecurityGroup", then=lambda: world.apply("web", {"name": "b"})
    )
    world.apply("web", {"name": "a"})
    world.run(299)
    assert console.groups(world) == []
    world.converge()
    assert [each.name for each in console.groups(world)] == ["b"]


def test_a_deleted_object_goes_once_the_create_proves_to_have_failed(world):
    world.inject(Mishap.ERROR, "CreateSecurityGroup", then=lambda: world.delete("web"))
    world.apply("web")
    world.run(299)
    assert world.get("web")
    world.converge()
    assert console.groups(world) == []


def test_a_definite_refusal_leaves_nothing_to_wait_for(world):
    world.faults.deny("CreateSecurityGroup")
    world.apply("web")
    assert "ec2:CreateSecurityGroup" in world.wait_for("web", "AccessDenied")
    world.delete("web")
    world.converge(within=5)


def test_a_refused_retry_does_not_end_the_doubt(in_doubt):
    world = in_doubt
    world.faults.deny("CreateSecurityGroup")
    world.wait_for("web", "AccessDenied")
    world.delete("web")
    world.converge()
    assert console.groups(world) == []
