"""A change to the operator's region, account or default VPC never moves or duplicates a group."""

import pytest

from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.server import OPERATOR_KEY
from tests.support.world import Mishap, console

REGION, ACCOUNT = "eu-west-1", "222233334444"


@pytest.fixture(params=["created", "in doubt"])
def world(request, world):
    world.apply("web")
    if request.param == "created":
        world.converge()
    else:
        world.lag(20)
        trap = world.inject(Mishap.CRASH_AFTER, "CreateSecurityGroup")
        world.run_until(lambda: trap.hits)
    return world


def test_a_group_stays_in_its_region(world):
    original = console.group_ids(world)
    world.restart(region=REGION)
    world.run(400)
    world.apply("web", ingress(tcp(22)))
    world.converge()
    assert console.group_ids(world) == original == [world.group_id("web")]
    assert console.lines(world, "web") == {f"in tcp 22 {OFFICE}"}

    world.delete("web")
    world.converge()
    assert console.groups(world) == []
    assert console.groups(world, region=REGION) == []


@pytest.mark.parametrize("deleted", [False, True])
def test_another_account_does_not_pass_for_absence(world, deleted):
    original = console.groups(world)
    world.restart(access_key=ACCOUNT)
    if deleted:
        world.delete("web")
    world.run(700)
    assert world.reason("web") == "AWSError"
    assert world.ec2.account_id in world.message("web")
    assert console.groups(world, account=ACCOUNT) == []

    world.restart(access_key=OPERATOR_KEY)
    world.converge()
    assert console.group_ids(world) == ([] if deleted else [original[0].id])


def test_a_group_stays_in_its_vpc(world):
    original, other = console.group_ids(world), world.ec2.seed_vpc()
    world.restart(default_vpc_id=other)
    world.run(400)
    assert world.reason("web") == "Synced"
    assert console.group_ids(world) == original

    world.apply("new")
    world.converge()
    assert world.status("new")["vpcID"] == other


def test_a_lost_group_comes_back_where_it_was(world):
    world.converge()
    before = world.status("web")
    world.restart(default_vpc_id=world.ec2.seed_vpc(), region=REGION)
    world.client.delete_security_group(GroupId=before["id"])
    world.run(450)
    assert [each.vpc_id for each in console.groups(world)] == [before["vpcID"]]
    assert console.groups(world, region=REGION) == []
