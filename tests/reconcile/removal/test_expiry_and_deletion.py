"""An object that is being deleted still ends its grants, or counts them as overdue."""

import pytest

from tests.reconcile.removal.grants import REVERSED, SSH, assert_goes_at, grant, overdue
from tests.support.builders.legacy import PAUSED, inbound
from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.world import Mishap, console

HTTP = f"in tcp 80 {OFFICE}"


@pytest.mark.parametrize("edit", [None, ingress(REVERSED), {"description": "another"}])
def test_a_grant_ends_while_a_deletion_is_blocked(world, edit):
    world.apply("web", ingress(grant(world), tcp(80)))
    world.converge()
    group_id = world.group_id("web")
    world.ec2.seed_group("referrer", rules=[inbound(1, group_id)])
    if edit:
        world.apply("web", edit)
        world.run(5)
    world.delete("web")
    assert_goes_at(world, group_id, 600)


def test_a_paused_rule_set_counts_its_grant_while_its_deletion_waits(world, eks):
    spec = ingress(grant(world))
    world.apply_rules("r", eks, spec)
    world.converge()
    world.apply_rules("r", eks, spec, annotations=PAUSED)
    world.delete_rules("r")
    world.run(700)
    assert (SSH in console.rules_in(world, eks), overdue(world)) == (True, 1)


@pytest.mark.parametrize("is_rule_set", [False, True])
def test_a_grant_that_ended_while_reads_failed_is_not_retained(world, eks, is_rule_set):
    spec = ingress(grant(world), tcp(80)) | {"deletionPolicy": "Retain"}
    world.apply_rules("web", eks, spec) if is_rule_set else world.apply("web", spec)
    world.converge()
    group_id = eks if is_rule_set else world.group_id("web")
    world.run(500)
    with world.inject(Mishap.ERROR, "DescribeSecurityGroupRules", times=None):
        world.run(400)
        assert overdue(world) == 1
        world.delete_rules("web") if is_rule_set else world.delete("web")
        world.run(60)
    world.run(600)
    assert not world.api.objects | world.api.rule_sets
    assert console.rules_in(world, group_id).keys() & {SSH, HTTP} == {HTTP}


def test_a_group_is_enforced_while_iam_keeps_it_from_being_retained(world):
    world.apply("web", ingress(tcp(22)) | {"deletionPolicy": "Retain"})
    world.converge()
    world.faults.deny("DeleteTags")
    world.delete("web")
    world.run(5)
    world.apply("web", {"deletionPolicy": "Retain"})
    world.run(5)
    assert (console.lines(world, "web"), world.reason("web")) == (set(), "AccessDenied")
