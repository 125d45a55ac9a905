"""A deletion goes by the time: an expired entry blocks nothing, and its rule is not retained."""

import pytest

from tests.support.builders.legacy import PAUSED
from tests.support.builders.specs import OFFICE, from_groups, ingress, ref, tagged, tags, tcp
from tests.support.world import console


@pytest.mark.parametrize("named_by", ["groupID", "groupName", "groupTags"])
def test_an_entry_blocks_the_deletion_only_until_it_expires(world, named_by):
    world.apply("web", {"name": "web"} | tags(tier="web"))
    world.converge()
    peer = {
        "groupID": {"groupID": world.group_id("web")},
        "groupName": {"groupName": "web"},
        "groupTags": tagged(tier="web"),
    }[named_by]
    visit = from_groups(22, peer) | {"expiresAt": world.time_in(200)}
    world.apply("db", ingress(from_groups(5432, ref("web")), visit))
    world.converge()

    world.delete("web")
    world.wait_for("web", "DeletionBlocked", within=100)
    world.run_until(lambda: world.get("web") is None, within=300)
    assert console.group_ids(world) == [world.group_id("db")]


def retained_with_a_grant(world):
    visit = tcp(22) | {"expiresAt": world.time_in(100)}
    return ingress(tcp(443), visit) | {"deletionPolicy": "Retain"}


def test_a_group_is_retained_without_the_rule_that_expired_during_a_pause(world):
    spec = retained_with_a_grant(world)
    world.apply("web", spec)
    world.converge()
    group_id = world.group_id("web")
    world.apply("web", spec, annotations=PAUSED)
    world.delete("web")
    world.run(200)
    with world.faults.deny("RevokeSecurityGroupIngress"):
        world.apply("web", spec, annotations={})
        world.run(30)
        assert "tcp 22" in world.message("web")
    world.run_until(lambda: world.get("web") is None)
    assert set(console.rules_in(world, group_id)) == {f"in tcp 443 {OFFICE}"}


def test_a_rule_set_retains_no_rule_that_expired_while_the_operator_was_down(world):
    target = world.ec2.seed_group("theirs").id
    before = set(console.rules_in(world, target))
    world.apply_rules("extra", target, retained_with_a_grant(world))
    world.converge()
    world.operator.stop()
    world.delete_rules("extra")
    world.run(200)
    world.restart()
    world.run_until(lambda: not world.api.rule_sets)
    assert set(console.rules_in(world, target)) == before | {f"in tcp 443 {OFFICE}"}


def test_retaining_a_running_grant_is_a_warning_that_names_it(world):
    world.apply("web", retained_with_a_grant(world))
    world.converge()
    world.delete("web")
    world.run(5)
    [event] = (event for event in world.events("web") if event["reason"] == "Retained")
    assert event["type"] == "Warning"
    assert event["message"].endswith(f"declare them again: ingress tcp 22 from {OFFICE}.")
