"""Tags that someone else set are not the operator's to remove."""

from tests.support.builders.legacy import ports, written
from tests.support.builders.specs import ingress, tags, tcp
from tests.support.world import console


def test_a_tag_added_by_hand_stays_and_blocks_no_edit(world):
    """As reported in aws-controllers-k8s/community#2367."""
    world.apply("web", ingress(tcp(22)) | tags(team="shop"))
    world.converge()
    group_id = world.group_id("web")
    world.client.create_tags(Resources=[group_id], Tags=[{"Key": "audit", "Value": "yes"}])
    world.faults.deny("DeleteTags")
    world.apply("web", ingress(tcp(443)) | tags(team="shop"))
    world.converge()
    assert ports(world, group_id) == [443]
    assert "DeleteTags" not in written(world)

    world.apply("web", ingress(tcp(80)))
    assert "DeleteTags" in world.wait_for("web", "AccessDenied")
    assert ports(world, group_id) == [80]
    assert console.group(world, "web").tags["audit"] == "yes"


def test_a_change_of_tags_alone_is_not_reported_as_one_of_rules(world):
    world.apply("web")
    world.settle()
    earlier = len(world.events("web"))
    world.apply("web", {"tags": [{"key": "team", "value": "shop"}]})
    world.settle()
    assert [each["reason"] for each in world.events("web")[earlier:]] == ["TagsChanged"]


def test_a_refused_create_leaves_no_claim_on_the_tags_of_a_group_that_is_then_adopted(world):
    theirs = world.ec2.seed_group("web", tags={"team": "theirs"})
    world.apply("web", {"name": "web", "tags": [{"key": "team", "value": "ours"}]})
    world.wait_for("web", "OwnershipConflict")
    world.apply("web", {"name": "web", "mode": "Enforce", "adopt": {"byName": True}})
    world.converge()
    assert world.ec2.group(theirs.id).tags["team"] == "theirs"
