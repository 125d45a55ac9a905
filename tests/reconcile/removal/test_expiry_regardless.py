"""A rule goes at its time, whatever else is wrong."""

import pytest

from tests.reconcile.removal.grants import REVERSED, SSH, assert_goes_at, grant, overdue
from tests.support.builders.legacy import inbound
from tests.support.builders.specs import (
    OFFICE,
    from_sets,
    ingress,
    ref,
    tagged,
    tags,
    tcp,
)
from tests.support.world import Mishap, console
from tests.support.world.restores import lose_cluster, lose_statuses

NODES = tagged(role="nodes")


@pytest.mark.parametrize("delay", ["held", "braked"])
def test_a_grant_that_is_taken_out_early_goes_by_its_time(make_world, delay):
    world = make_world(removal_budget=1 if delay == "braked" else 0)
    world.apply("web", ingress(grant(world), tcp(80)))
    world.converge()
    world.apply("web", ingress(from_sets(22, "offcie")) if delay == "held" else {})
    assert_goes_at(world, world.group_id("web"), 600)


@pytest.mark.parametrize(
    "mistake",
    [ingress(REVERSED), {"description": "another"}, {"className": "none"}],
    ids=["invalid", "immutable", "classes off"],
)
@pytest.mark.parametrize("loss", ["nothing", "the process", "the status"])
def test_a_refused_object_still_expires_its_rules(world, mistake, loss):
    spec = ingress(grant(world), tcp(443))
    world.apply("web", spec)
    world.converge()
    group_id = world.group_id("web")
    entries = [*spec["ingressRules"], *mistake.get("ingressRules", ())]
    world.apply("web", mistake | ingress(*entries))
    world.run(60)
    {"nothing": lambda _: None, "the process": type(world).restart, "the status": lose_statuses}[
        loss
    ](world)

    assert_goes_at(world, group_id, 600)
    assert set(console.rules_in(world, group_id)) == {f"in tcp 443 {OFFICE}"}
    assert world.reason("web") in ("InvalidSpec", "ImmutableFieldChanged")
    assert [each["reason"] for each in world.events("web")].count("RuleExpired") == 1
    assert [each["fromPort"] for each in world.status("web").get("rules", ())] in ([], [443])


def test_a_rule_expires_though_the_status_cannot_be_read(world):
    world.apply("web", ingress(grant(world)))
    world.converge()
    key, group_id = ("default", "web"), world.group_id("web")
    body = world.get("web")
    world.api.store(key, body | {"status": body["status"] | {"provenance": "garbled"}})
    world.run(60)
    assert world.reason("web") == "InvalidSpec"
    assert_goes_at(world, group_id, 600)


def test_an_invalid_spec_names_the_rules_that_stay(world):
    world.apply("web", ingress(tcp(22)))
    world.converge()
    world.apply("web", ingress(REVERSED))
    assert f"ingress tcp 22 from {OFFICE}" in world.wait_for("web", "InvalidSpec")


@pytest.mark.parametrize("fault", ["ambiguous", "missing", "invalid"])
@pytest.mark.parametrize("status", ["kept", "lost"])
def test_a_rule_set_without_a_target_still_expires_its_rules(world, eks, fault, status):
    spec = ingress(grant(world), tcp(443))
    world.apply_rules("ssh", NODES, spec)
    world.converge()
    if fault == "ambiguous":
        world.apply("copy", tags(role="nodes"), namespace="tenant")
    elif fault == "missing":
        world.ec2.set_tags(eks, {})
    else:
        world.apply_rules("ssh", NODES, ingress(*spec["ingressRules"], REVERSED))
    world.run(65)
    if status == "lost":
        lose_statuses(world)
    world.run(5)
    assert "nextExpiry" in world.rules_status("ssh")

    assert_goes_at(world, eks, 600)
    assert set(console.rules_in(world, eks)) == {f"in tcp 443 {OFFICE}"}


@pytest.mark.parametrize("maker", ["owner", "rule set"])
@pytest.mark.parametrize("stuck", ["rule set", "both"])
def test_a_stuck_rule_set_does_not_pin_its_owners_grant(world, maker, stuck):
    spec = ingress(grant(world))
    world.apply("web", tags(role="nodes") | (spec if maker == "owner" else {}))
    world.converge()
    world.apply_rules("ssh", NODES, spec)
    world.converge()
    world.apply("web", tags(role="nodes") | spec)
    world.converge()
    world.ec2.seed_group("copy", tags={"role": "nodes"})
    if stuck == "both":
        world.apply("web", ingress(REVERSED))
    assert_goes_at(world, world.group_id("web"), 600)


def test_an_ambiguous_rule_set_that_never_attached_keeps_nothing_open(world):
    world.apply("web", tags(role="nodes") | ingress(tcp(22)))
    world.ec2.seed_group("copy", tags={"role": "nodes"})
    world.converge()
    world.apply_rules("ssh", NODES, ingress(tcp(22)))
    world.wait_for_rules("ssh", "ReferenceNotFound")
    world.apply("web", tags(role="nodes"))
    world.run(2)
    assert console.lines(world, "web") == set()


def test_a_grant_in_a_former_target_expires_while_the_new_one_refuses_it(make_world):
    world = make_world(ec2={"rule_quota": 1})
    old = world.ec2.seed_group("old").id
    full = world.ec2.seed_group("full", rules=[inbound(1)]).id
    spec = ingress(grant(world))
    world.apply_rules("ssh", old, spec)
    world.converge()
    world.apply_rules("ssh", full, spec)
    assert_goes_at(world, old, 600)


def test_a_shared_rule_whose_revoke_failed_is_not_forgotten(world, eks):
    world.apply_rules("maker", eks, ingress(tcp(22)) | {"deletionProtection": True})
    world.converge()
    world.apply_rules("ssh", eks, ingress(grant(world)))
    world.converge()
    world.delete_rules("maker")
    world.inject(Mishap.ERROR, "RevokeSecurityGroupIngress", times=3)
    world.run(700)
    assert console.rules_in(world, eks) == {}


def test_a_rule_set_says_so_if_another_cluster_made_its_grant(world, eks):
    spec = ingress(grant(world))
    world.apply_rules("ssh", eks, spec)
    world.converge()
    lose_cluster(world, cluster_name="green")
    world.apply_rules("ssh", eks, spec)
    world.converge()
    (warning,) = world.rules_status("ssh")["warnings"]
    assert warning.startswith("CannotExpire")

    message = world.wait_for_rules("ssh", "OwnershipConflict", within=602)
    assert f"ingress tcp 22 from {OFFICE} has passed, but the cluster test made it" in message
    assert world.rules_status("ssh")["overdueRuleCount"] == 1
    world.ec2.remove_rules(eks, list(console.rules_in(world, eks).values()))
    world.converge(within=65)


def test_overdue_rules_go_first_when_a_leader_returns(world):
    names = [f"group-{number}" for number in range(120)]
    for name in names:
        world.apply(name, ingress(tcp(80)))
    world.apply("web", ingress(grant(world)))
    world.converge()
    world.operator.stop()
    for name in names:
        world.apply(name)
    world.run(600)
    mark = world.faults.mark()

    world.restart()
    world.run_until(lambda: not console.lines(world, "web"), within=2)
    assert len(world.faults.writes(since=mark)) <= 50  # those that start together


def test_an_expired_rule_waits_for_no_addition(world):
    expiring = grant(world)
    world.apply("web", ingress(expiring))
    world.converge()
    world.operator.stop()
    world.apply("web", ingress(expiring, tcp(80)))
    world.run(600)
    mark = world.faults.mark()
    world.restart()
    world.converge()
    assert console.actions(world.faults.writes(since=mark))[0] == "RevokeSecurityGroupIngress"


def test_a_paused_grant_is_counted_as_overdue(world):
    world.apply("web", spec := ingress(grant(world)))
    world.converge()
    metric = world.operator.process.metrics.registry.get_sample_value
    world.apply("web", spec, annotations={"sg-operator.dev/paused": "true"})
    world.run(602)
    assert f"remove ingress tcp 22 from {OFFICE}" in world.message("web")
    assert metric("sg_operator_overdue_rules") == 1
    world.apply("web", spec, annotations={"sg-operator.dev/paused": "false"})
    world.run_until(lambda: metric("sg_operator_overdue_rules") == 0, within=2)


def test_a_refused_owner_expires_the_grant_of_a_rule_set_that_has_gone(world):
    world.apply("web")
    world.apply_rules("ssh", ref("web"), ingress(grant(world)) | {"deletionProtection": True})
    world.converge()
    world.apply("web", ingress(REVERSED))
    world.delete_rules("ssh")
    world.run(65)
    assert f"ingress tcp 22 from {OFFICE}" in world.message("web")
    assert_goes_at(world, world.group_id("web"), 600)


@pytest.mark.parametrize(
    "action", ["DescribeSecurityGroupRules", "DescribeSecurityGroups", "RevokeSecurityGroupIngress"]
)
def test_a_grant_that_a_denied_call_keeps_open_is_counted_and_named(world, action):
    world.apply("web", ingress(grant(world)))
    world.converge()
    world.faults.deny(action)
    world.run(1000)
    assert overdue(world) == 1
    assert f"ingress tcp 22 from {OFFICE}" in world.message("web")


@pytest.mark.parametrize("mistake", [ingress(REVERSED), {"description": "another"}])
def test_a_refused_owner_ends_a_rule_that_it_keeps_for_a_rule_sets_grant(world, mistake):
    world.apply("web", ingress(tcp(22)))
    world.converge()
    world.apply_rules("r", ref("web"), ingress(tcp(22)))
    world.converge()
    for spec in ({}, mistake):
        world.apply("web", spec)
        world.run(10)
    world.apply_rules("r", ref("web"), ingress(grant(world)))
    world.run(590)
    assert SSH in console.lines(world, "web")
    world.run(80)
    assert SSH not in console.lines(world, "web")


def test_the_brake_does_not_delay_the_grant_of_a_rule_set_that_never_came_back(make_world):
    world = make_world(removal_budget=1)
    world.apply("db")
    world.apply_rules("r", ref("db"), ingress(grant(world, 2500), tcp(1), tcp(2)))
    world.converge()
    group_id = world.group_id("db")
    lose_cluster(world, removal_budget=1)
    world.apply("db")
    assert_goes_at(world, group_id, 2500)
