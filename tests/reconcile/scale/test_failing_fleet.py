"""Writes that keep failing get a small share of their bucket, and cost no write of status."""

import pytest

from tests.support.builders import fleet
from tests.support.world import console

CREATE = "CreateSecurityGroup"
COUNT = 30  # unrationed, they would make 1.7 calls a second
SECONDS = 120
NO_VPC = {"vpcID": "vpc-0dead000000000000"}


def assert_cheap(world, action):
    world.run(70)
    mark, version, calls = world.faults.mark(), world.api.version, len(world.calls)
    world.run(SECONDS)
    tries = fleet.actions(world, mark)[action]
    assert 0 < tries <= 0.5 * SECONDS
    assert sum(each.name == "GET securitygroups" for each in world.calls[calls:]) <= tries + 1
    assert world.api.version == version


@pytest.fixture
def world(world):
    fleet.throttle(world)
    return world


@pytest.mark.parametrize(
    "code", ["UnauthorizedOperation", "SecurityGroupLimitExceeded", "InvalidVpcID.NotFound"]
)
def test_creates(world, code):
    with world.faults.fail(CREATE, code):
        fleet.apply(world, COUNT, fleet.spec(1))
        assert_cheap(world, CREATE)
    world.converge(within=130)
    assert len(console.groups(world)) == COUNT


def test_authorizes_which_hold_up_no_repair(world):
    world.faults.deny("AuthorizeSecurityGroupEgress")
    *_, name = fleet.apply(world, COUNT, fleet.spec(1))
    assert_cheap(world, "AuthorizeSecurityGroupEgress")
    before = console.lines(world, name)
    console.open_port(world, name, 22)
    world.run_until(lambda: console.lines(world, name) == before, within=35)


def test_adoptions(world):
    world.faults.deny("CreateTags")
    for number in range(COUNT):
        group = world.ec2.seed_group(f"old-{number}")
        world.apply(group.name, {"adopt": {"groupID": group.id}, "mode": "Enforce"})
    world.run(70)
    mark, version = world.faults.mark(), world.api.version
    world.run(SECONDS)
    assert 0 < fleet.actions(world, mark)["CreateTags"] <= SECONDS  # its bucket is twice as large
    assert world.api.version == version


def test_deletes(world):
    names = fleet.apply(world, COUNT, fleet.spec(1))
    world.converge()
    world.faults.deny("DeleteSecurityGroup")
    for name in names:
        world.delete(name)
    assert_cheap(world, "DeleteSecurityGroup")


def test_an_edit_a_deletion_and_another_failure_do_not_wait_for_the_crowd(world):
    edited, deleted, *_ = fleet.apply(world, COUNT, NO_VPC)
    with world.faults.deny(CREATE, when=lambda call: "lone" in call.params["GroupName"]):
        world.apply("lone", {})
        world.run(100)
    world.apply(edited, {})
    world.delete(deleted)
    world.run_until(lambda: world.reason(edited) == "Synced" and not world.get(deleted), within=2)
    world.wait_for("lone", "Synced", within=35)


def test_a_successor_creates_one_group_from_a_refused_intent(world):
    with world.faults.deny(CREATE):
        world.apply("web", {})
        world.run(20)
    world.restart()
    world.converge(within=5)
    assert len(console.groups(world)) == 1
