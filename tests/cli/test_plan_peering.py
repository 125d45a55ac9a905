"""A new rule to a group in another VPC may be refused, and then holds what it replaces."""

import pytest

from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import from_groups, ingress, ranges, ref, selector, tcp
from tests.support.world import console
from tests.support.world.rollout import apply, plan, roll_out, run

OPEN = ingress(tcp(22, **ranges("0.0.0.0/0")))
FROM_BASTION = ingress(from_groups(22, ref("bastion")))


def exit_codes(world, base, head):
    questions = (
        ("plan",),
        ("reach", "internet", "default/web", "--port", "22"),
        ("audit", "--fail-on", "open-to-internet"),
    )
    return [run(world, base, head, *question).exit_code for question in questions]


@pytest.mark.parametrize("named_by", ["reference", "selector", "ID", "two rule sets"])
def test_the_old_rule_is_not_said_to_be_gone(world, named_by):
    def files(spec):
        if named_by == "two rule sets":
            return [bastion, group("web"), *(rule_set(name, ref("web"), spec) for name in "rs")]
        return [bastion, group("web", spec)]

    bastion = group("bastion", {"vpcID": world.ec2.seed_vpc()}, labels={"role": "jump"})
    apply(world, base := files(OPEN))
    peers = {"selector": selector(role="jump"), "ID": {"groupID": world.group_id("bastion")}}
    head = files(ingress(from_groups(22, peers.get(named_by, ref("bastion")))))
    said = plan(world, base, head)
    assert {finding["code"] for finding in said["findings"]} == {"VPCNotChecked"}
    for finding in said["findings"]:
        assert f"refuses ingress tcp 22 from {world.group_id('bastion')}" in finding["message"]
        assert "keeps ingress tcp 22 from 0.0.0.0/0" in finding["message"]
    assert sum(len(entry["add"]) for entry in (*said["groups"], *said["ruleSets"])) == 1
    assert exit_codes(world, base, head) == [2, 3, 2]
    apply(world, head)
    assert console.lines(world, "web") == {"in tcp 22 0.0.0.0/0"}


@pytest.mark.parametrize("has_proof", ["this VPC", "the other VPC"])
def test_a_live_rule_proves_that_the_vpcs_are_connected(world, has_proof):
    there = {"vpcID": world.ec2.seed_vpc()}
    proof = ingress(from_groups(1, ref("bastion" if has_proof == "this VPC" else "web")))
    others = [
        group("bastion", there),
        group("x", proof | ({} if has_proof == "this VPC" else there)),
    ]
    apply(world, [others[0], group("web")])
    world.ec2.peer(console.group(world, "web").vpc_id, there["vpcID"])
    apply(world, base := [*others, group("web", OPEN)])
    head = [*others, group("web", FROM_BASTION)]
    assert exit_codes(world, base, head) == [2, 2, 0]
    assert roll_out(world, base, head)["findings"] == []
