"""A rule set owns the rules that it made on someone else's group, and nothing more."""

from itertools import permutations

import pytest

from sg_operator.model.policy import iam
from tests.support.builders.specs import OFFICE, from_groups, from_sets, ingress, ref, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import CLUSTER, NAMESPACE, console

BY_TAG = {"groupTags": {"aws:eks:cluster-name": "prod"}}
HTTPS = f"in tcp 443 {OFFICE}"
SPECS = {"a": ingress(tcp(443), tcp(22), tcp(80)), "b": ingress(tcp(443), tcp(22), tcp(81))}
ORDERS = [
    each
    for each in permutations(["+a", "+b", "-a", "-b"])
    if each.index("+a") < each.index("-a") and each.index("+b") < each.index("-b")
]


def gone(world):
    world.run_until(lambda: not world.api.rule_sets, within=60)


@pytest.mark.parametrize("pause", [0, 0.09, 0.15, 70])
@pytest.mark.parametrize("order", ORDERS, ids=" ".join)
def test_two_rule_sets_come_and_go_and_the_group_ends_as_it_began(world, eks, order, pause):
    world.ec2.enforce(
        iam.policy_document(
            iam.reading() + iam.writing(CLUSTER, "aws") + iam.changing_rules("aws", [eks.id], [])
        )
    )
    wanted, ids = set(), []

    def check(_):
        rule_id = console.rules_in(world, eks.id).get(HTTPS)
        if wanted and (rule_id or ids):
            ids.append(rule_id)
            assert set(ids) == {rule_id} != {None}

    world.after_write.append(check)
    for sign, name in order:
        if sign == "+":
            wanted.add(name)
            world.apply_rules(name, BY_TAG, SPECS[name])
        else:
            wanted.remove(name)
            world.delete_rules(name)
        if not wanted:
            ids.clear()
            gone(world)
        world.run(pause)
    assert world.ec2.group(eks.id) == eks


def test_a_rule_that_someone_else_made_is_shared_and_replaced_if_it_goes(world, eks):
    world.apply_rules(
        "a", {"groupName": "EKS-cluster-sg-prod"}, ingress(tcp(22), from_groups(80, {}))
    )
    world.settle()
    status = world.rules_status("a")
    assert status["id"] == eks.id
    assert {each["fromPort"]: each.get("shared") for each in status["rules"]} == {
        22: True,
        80: None,
    }
    assert world.ec2.group(eks.id).rules[:3] == eks.rules
    made = world.ec2.group(eks.id).rules[3]
    assert (made.peer, made.tags["sg-operator.dev/namespace"]) == (eks.id, NAMESPACE)
    assert console.actions(world.faults.writes()) == ["AuthorizeSecurityGroupIngress"]

    world.ec2.remove_rules(eks.id, [eks.rules[1].id])
    world.settle()
    assert console.makers(world, eks.id) == {22: "a", 80: "a"}


def test_the_heir_of_a_rule_gives_it_its_own_description_and_it_is_not_drift(world, eks):
    world.apply_rules("a", eks.id, ingress(tcp(443) | {"description": "first"}))
    world.converge()
    world.apply_rules("b", eks.id, ingress(tcp(443) | {"description": "second"}))
    world.settle()
    rule_id = console.rules_in(world, eks.id)[f"{HTTPS} (first)"]
    world.apply_rules("a", eks.id)
    world.settle()
    assert console.rules_in(world, eks.id)[f"{HTTPS} (second)"] == rule_id
    assert "DriftRepaired" not in {each["reason"] for each in world.api.events}


def test_another_clusters_rule_is_shared_like_a_hand_made_one(world, eks):
    other = world.add_operator(world.new_cluster(), cluster_name="other")
    spec = {"target": {"groupID": eks.id}} | ingress(tcp(443))
    other.api.apply((NAMESPACE, "a"), spec, kind="SecurityGroupRuleSet")
    world.converge()
    theirs = world.ec2.group(eks.id)
    world.apply_rules("a", eks.id, ingress(tcp(443)))
    world.converge()
    world.delete_rules("a")
    gone(world)
    assert world.ec2.group(eks.id) == theirs


def test_a_new_target_gets_the_rules_before_the_old_loses_them(world, eks):
    new = world.ec2.seed_group("new").id
    world.apply_rules("a", eks.id, ingress(tcp(443)))
    world.settle()
    with world.faults.fail("AuthorizeSecurityGroupIngress", "UnauthorizedOperation", times=None):
        world.apply_rules("a", new, ingress(tcp(443)))
        world.wait_for_rules("a", "AccessDenied")
        world.restart()
        world.run(400)
        assert console.makers(world, eks.id) == {443: "a"}
    world.converge()
    assert (world.ec2.group(eks.id), console.makers(world, new)) == (eks, {443: "a"})
    assert "formerIDs" not in world.rules_status("a")


def test_an_ambiguous_or_missing_target_changes_nothing_and_a_new_one_gets_the_rules(world, eks):
    world.apply_rules("a", BY_TAG, ingress(tcp(443)))
    world.settle()
    twin, mark = world.ec2.seed_group("twin", tags=BY_TAG["groupTags"]).id, world.faults.mark()
    world.apply_rules("a", BY_TAG, ingress(tcp(444)))
    assert f"({eks.id}, {twin})" in world.wait_for_rules("a", "ReferenceNotFound")
    world.apply_rules("a", {"groupName": "absent"}, ingress(tcp(444)))
    world.settle()
    assert world.faults.writes(since=mark) == []

    world.ec2.remove_group(eks.id)
    world.apply_rules("a", BY_TAG, ingress(tcp(444)))
    world.converge()
    assert console.makers(world, twin) == {444: "a"}
    world.run(300)  # or the group may only be too new for a read
    world.ec2.remove_group(twin)
    world.delete_rules("a")
    gone(world)


def test_a_restore_without_status_forgets_no_rule_even_in_a_former_target(world, eks):
    new = world.ec2.seed_group("new").id
    world.apply_rules("a", eks.id, ingress(tcp(443)))
    world.settle()
    world.operator.stop()
    world.api.rule_sets.clear()
    world.apply_rules("a", new, ingress(tcp(443)))
    world.restart()
    world.converge()
    assert (world.ec2.group(eks.id), console.makers(world, new)) == (eks, {443: "a"})


@pytest.mark.parametrize("when", ["AuthorizeSecurityGroupIngress", "POST events"])
def test_a_stale_read_after_a_crash_does_not_let_the_object_go_before_its_rule(world, eks, when):
    world.run(100)
    world.lag(60)
    world.apply_rules("a", eks.id, ingress(tcp(443)))
    world.run_until(lambda: world.calls[-1].name == when)
    world.operator.stop()
    world.delete_rules("a")
    world.restart()
    world.run_until(lambda: not world.api.rule_sets)
    assert world.ec2.group(eks.id) == eks


def test_observe_and_pause_write_nothing_and_retain_leaves_a_plain_rule(world, eks):
    spec = ingress(tcp(443), tcp(22)) | {"deletionPolicy": "Retain"}
    world.apply_rules("a", eks.id, spec | {"mode": "Observe"})
    world.wait_for_rules("a", "ChangesPending")
    assert world.rules_status("a")["pendingChanges"] == [f"add ingress tcp 443 from {OFFICE}"]
    assert world.faults.writes() == []
    world.apply_rules("a", eks.id, spec)
    world.converge()
    world.apply_rules("a", eks.id, spec, annotations={"sg-operator.dev/paused": "true"})
    world.delete_rules("a")
    world.wait_for_rules("a", "DeletionBlocked")
    world.apply_rules("a", eks.id, spec, annotations={})
    gone(world)
    *_, left = world.ec2.group(eks.id).rules
    assert (left.from_port, left.tags) == (443, {})


def test_an_owner_that_removes_undeclared_rules_gets_no_storm(world, eks):
    world.apply_rules("a", eks.id, ingress(tcp(443)))
    for _ in range(600):
        world.run(1)
        world.ec2.remove_rules(eks.id, [each.id for each in world.ec2.group(eks.id).rules[3:]])
    assert "Terraform" in world.wait_for_rules("a", "NotConverging")
    assert len(world.faults.writes()) <= 3 + 600 // 30


def test_its_rule_for_a_peer_is_dropped_so_that_the_peer_can_be_deleted(world, eks):
    world.apply("web")
    world.apply_rules("a", eks.id, ingress(from_groups(443, ref("web"))))
    world.settle()
    world.delete("web")
    world.run_until(lambda: world.get("web") is None, within=10)
    assert world.ec2.group(eks.id) == eks
    world.wait_for_rules("a", "ReferenceNotFound")


def test_it_follows_sets_and_expiry_and_counts_as_a_user(world, eks):
    world.apply_set("vpn", OFFICE, {"cidr": "192.0.2.0/24", "expiresAt": world.time_in(10)})
    world.apply_rules("a", eks.id, ingress(from_sets(443, "vpn")))
    world.run(11)
    assert console.rules_in(world, eks.id).keys() & {HTTPS, "in tcp 443 192.0.2.0/24"} == {HTTPS}
    assert world.api.sets[NAMESPACE, "vpn"]["status"]["userCount"] == 1


def test_at_rest_a_sweep_reads_pages_and_counts_rules_whose_rule_set_is_gone(world, eks):
    for number in range(30):
        world.apply_rules(f"r{number}", BY_TAG, ingress(tcp(1000 + number), tcp(443)))
    world.converge()
    tags = {f"sg-operator.dev/{key}": CLUSTER for key in ("cluster", "namespace", "name")}
    world.ec2.add_rules(eks.id, [Rule("ingress", "tcp", 9, 9, OFFICE, tags=tags)])
    world.settle()
    earlier = len(world.calls)
    world.run(30)
    assert [each.name[:8] for each in world.calls[earlier:]] == ["Describe"] * 5
    registry = world.operator.process.metrics.registry
    assert registry.get_sample_value("sg_operator_orphaned_rules") == 1


def test_a_shared_rule_stays_in_the_old_target_until_the_new_one_has_it(world, eks):
    new = world.ec2.seed_group("new").id
    for name in "ab":
        world.apply_rules(name, eks.id, ingress(tcp(443)))
        world.settle()
    with world.faults.fail("AuthorizeSecurityGroupIngress", "UnauthorizedOperation", times=None):
        world.apply_rules("b", new, ingress(tcp(443)))
        world.wait_for_rules("b", "AccessDenied")
        world.delete_rules("a")
        world.run(100)
        assert HTTPS in console.rules_in(world, eks.id)
    world.run_until(lambda: world.ec2.group(eks.id) == eks)
    assert console.makers(world, new) == {443: "b"}


def test_a_dead_rule_of_the_same_form_does_not_pass_for_its_own_after_a_restart(world, eks):
    world.apply_rules("b", eks.id, ingress(tcp(443)))
    world.settle()
    world.delete_rules("b")
    gone(world)
    world.apply_rules("c", eks.id, ingress(tcp(443)))
    world.converge()
    world.operator.stop()
    world.lag(20)
    world.delete_rules("c")
    world.restart()
    gone(world)
    assert world.ec2.group(eks.id) == eks


@pytest.mark.parametrize("idle", [{"mode": "Observe"}, {"tpyo": 1}])
def test_an_unrelated_rule_set_does_not_block_a_peers_deletion(world, eks, idle):
    world.apply("web")
    world.apply_rules("a", eks.id, ingress(from_groups(443, ref("web"))))
    world.apply_rules("b", eks.id, ingress(tcp(80)))
    world.settle()
    world.apply_rules("b", eks.id, ingress(tcp(80)) | idle)
    world.delete("web")
    world.run_until(lambda: world.get("web") is None, within=10)
