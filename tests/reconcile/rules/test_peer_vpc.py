"""A name or tags beside another VPC never open a port to this VPC's group of that name."""

import pytest

from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import OFFICE, from_groups, ingress, tcp
from tests.support.world import commands, console

TAGS = {"role": "bastion"}
MAIN, OTHER = ({"vpcRef": {"from": {"name": name}}} for name in ("main", "other"))
HOME, PEERED = {"vpcID": "vpc-0aaa0000000000001"}, {"vpcID": "vpc-0bbb0000000000002"}

ways = pytest.mark.parametrize("way", [{"groupName": "bastion"}, {"groupTags": TAGS}], ids=str)


@pytest.fixture
def vpcs(world):
    """The IDs of two VPCs, each with the ID of its bastion."""
    ids = world.ec2.seed_vpc(), world.ec2.seed_vpc()
    return {vpc_id: world.ec2.seed_group("bastion", vpc_id, tags=TAGS).id for vpc_id in ids}


def validate(world, *manifests):
    return commands.run(world, "validate", "-f", "-", manifests=manifests)


@ways
@pytest.mark.parametrize("field", ["vpcID", "vpcRef"])
def test_the_entry_is_refused_and_the_rest_is_enforced(world, vpcs, way, field):
    home, peered = vpcs
    beside = {"vpcID": peered} if field == "vpcID" else OTHER
    spec = ingress(from_groups(22, way | beside), tcp(443)) | {"vpcID": home}
    world.apply("web", spec)
    world.settle()
    assert console.lines(world, "web") == {f"in tcp 443 {OFFICE}"}
    assert world.reason("web") == "InvalidSpec"
    assert "groupID" in world.message("web")

    result = commands.plan(world, [group("web", spec)])
    assert result.exit_code == 1
    assert "groupID" in result.output


@ways
def test_the_groups_own_vpc_may_stand_beside_it(world, vpcs, way):
    home, _ = vpcs
    world.apply("web", ingress(from_groups(22, way | {"vpcID": home})) | {"vpcID": home})
    world.converge()
    assert console.lines(world, "web") == {f"in tcp 22 {vpcs[home]}"}


@ways
def test_a_rule_sets_entry_is_refused_too(world, vpcs, way):
    home, peered = vpcs
    target = world.ec2.seed_group("db", home).id
    world.apply_rules("visit", target, ingress(from_groups(22, way | {"vpcID": peered})))
    assert "groupID" in world.wait_for_rules("visit", "InvalidSpec", within=60)
    assert f"in tcp 22 {vpcs[home]}" not in console.rules_in(world, target)


@ways
@pytest.mark.parametrize(
    ("own", "beside", "is_refused"),
    [
        (HOME, PEERED, True),
        (MAIN, OTHER, True),
        ({}, OTHER, True),
        (HOME, HOME, False),
        (MAIN, MAIN, False),
        ({}, PEERED, False),
    ],
    ids=str,
)
def test_validate_refuses_it_where_the_files_tell(world, way, own, beside, is_refused):
    result = validate(world, group("web", ingress(from_groups(22, way | beside)) | own))
    assert result.exit_code == is_refused
    assert ("error: spec.ingressRules[0].userIDGroupPairs[0]" in result.stderr) == is_refused


@pytest.mark.parametrize(
    "target", [{"groupName": "db"} | HOME, {"groupRef": {"from": {"name": "db"}}}], ids=str
)
def test_validate_knows_the_vpc_of_a_rule_sets_target(world, target):
    spec = ingress(from_groups(22, {"groupName": "bastion"} | PEERED))
    result = validate(world, group("db", HOME), rule_set("visit", target, spec))
    assert result.exit_code == 1
    assert "groupID" in result.stderr
