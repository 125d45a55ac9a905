"""In a shared VPC, EC2 also shows the participants' groups, with any name and any tags."""

import pytest

from sg_operator.model.live import Owner
from sg_operator.reconcile.group.reconciler import Reconciler
from tests.support.builders.specs import from_groups, ingress
from tests.support.strict_ec2 import ACCOUNT, Rule
from tests.support.world import CLUSTER, NAMESPACE, console

PARTICIPANT = "444455556666"
OURS, THEIRS = {"groupName": "bastion"}, {"groupName": "bastion", "userID": PARTICIPANT}


@pytest.fixture
def theirs(world):
    """Seeds a participant's group in the default VPC."""
    vpc = world.ec2.default_vpc_id()
    world.ec2.share_vpc(vpc, PARTICIPANT)
    return lambda name, **more: world.ec2.seed_group(name, vpc, account=PARTICIPANT, **more).id


def writes_to(world, group_id):
    return [each for each in world.faults.writes() if each.mentions(group_id)]


@pytest.mark.parametrize("user_id", [{}, {"userID": ACCOUNT}])
def test_a_name_means_this_accounts_group(world, theirs, user_id):
    """Reported in cloud-custodian/cloud-custodian#6164."""
    ours = world.ec2.seed_group("bastion").id
    theirs("bastion")
    world.apply("web", ingress(from_groups(22, OURS | user_id)))
    world.converge()
    assert console.lines(world, "web") == {f"in tcp 22 {ours}"}


def test_a_name_that_only_another_account_has_opens_nothing(world, theirs):
    theirs("bastion")
    world.apply("web", ingress(from_groups(22, OURS)))
    assert "give the userID" in world.wait_for("web", "ReferenceNotFound")
    assert console.lines(world, "web") == set()


def test_a_user_id_chooses_the_account(world, theirs):
    other, ours = theirs("bastion"), world.ec2.seed_group("bastion").id
    world.apply("web", ingress(from_groups(22, THEIRS, OURS), from_groups(80, OURS)))
    world.converge()
    assert console.lines(world, "web") == {
        f"in tcp 22 {other}",
        f"in tcp 22 {ours}",
        f"in tcp 80 {ours}",
    }


def test_a_groups_own_name_in_another_account_is_not_itself(world, theirs):
    other = theirs("bastion")
    world.apply("web", {"name": "bastion"} | ingress(from_groups(22, THEIRS)))
    world.converge()
    assert console.lines(world, "web") == {f"in tcp 22 {other}"}


def test_adopting_by_name_passes_over_another_accounts_group(world, theirs):
    ours, other = world.ec2.seed_group("bastion").id, theirs("bastion")
    world.apply("web", {"name": "bastion", "adopt": {"byName": True}, "mode": "Enforce"})
    world.converge()
    assert (world.group_id("web"), writes_to(world, other)) == (ours, [])


def test_a_name_conflict_names_this_accounts_group(world, theirs):
    ours = world.ec2.seed_group("bastion").id
    theirs("bastion")
    world.apply("web", {"name": "bastion"})
    assert f"taken by {ours}" in world.wait_for("web", "OwnershipConflict")


@pytest.mark.parametrize("mode", ["Enforce", "Observe"])
def test_another_accounts_group_cannot_be_adopted_by_id(world, theirs, mode):
    other = theirs("bastion")
    world.apply("web", {"adopt": {"groupID": other}, "mode": mode})
    assert other in world.wait_for("web", "GroupNotFound")
    assert world.faults.writes() == []


def test_ownership_tags_on_another_accounts_group_prove_nothing(world, theirs):
    other = theirs("web", tags=Owner(CLUSTER, NAMESPACE, "web").tags)
    world.apply("web", {})
    world.converge()
    assert console.group_ids(world) == [world.group_id("web")]
    assert writes_to(world, other) == []


def test_they_make_no_orphan_either(world, theirs):
    tags = Owner(CLUSTER, NAMESPACE, "gone").tags
    ours = world.ec2.seed_group("gone", tags=tags).id
    theirs("gone", tags=tags)
    world.run(1)
    context = world.operator.process.context
    swept = world.loop.create_task(Reconciler(context).sweep(context.cloud.ec2(), [], print))
    world.run_until(swept.done)
    assert swept.result().orphans == {ours}


def test_another_accounts_rule_does_not_block_a_deletion(world, theirs):
    world.apply("web", {})
    world.converge()
    theirs("app", rules=[Rule("egress", "tcp", 80, 80, world.group_id("web"))])
    world.delete("web")
    world.converge()
    assert console.groups(world) == []


def test_a_name_in_another_account_does_not_insist_on_our_namesake(world, theirs):
    other = theirs("bastion")
    by_label = {"groupSelector": {"matchLabels": {"role": "bastion"}}}
    world.apply("bastion", {"name": "bastion"}, labels={"role": "bastion"})
    world.apply("web", ingress(from_groups(22, THEIRS), from_groups(80, by_label)))
    world.converge()
    world.delete("bastion")
    world.converge()
    assert console.lines(world, "web") == {f"in tcp 22 {other}"}
