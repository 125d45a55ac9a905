"""The commands know rule sets."""

import json

import pytest
import yaml

from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import OFFICE, ingress, ref, tcp
from tests.support.iam import Verdict, judge, tag_keys
from tests.support.strict_ec2 import Rule
from tests.support.world import commands

TENANT = "tenant"


def ports(rules):
    return [each["fromPort"] for each in rules]


def test_plan_shows_what_is_added_shared_handed_over_and_taken_from_a_former_target(world):
    old = world.ec2.seed_group("old").id
    new = world.ec2.seed_group("new", rules=[Rule("ingress", "tcp", 22, 22, OFFICE)]).id
    world.apply_rules("a", old, ingress(tcp(80), tcp(443)))
    world.converge()
    files = [rule_set("a", new, ingress(tcp(22), tcp(80))), rule_set("b", old, ingress(tcp(443)))]
    forecast = commands.plan_json(world, files)
    a, b = forecast["ruleSets"]
    assert (ports(a["add"]), ports(a["shared"]), a["remove"], a["tags"]) == ([80], [22], [], {})
    (former,) = a["formerTargets"]
    assert (former["groupID"], ports(former["remove"]), ports(former["handOver"])) == (
        old,
        [80],
        [443],
    )
    assert (forecast["groups"], a["action"], b["action"]) == ([], "update", "none")
    assert f"- ingress tcp 80 from {OFFICE} in {old}" in commands.plan(world, files).stdout

    for each in files:
        world.apply_rules(each["metadata"]["name"], each["spec"]["target"], each["spec"])
    world.settle()
    assert "No changes to 0 groups and 2 rule sets" in commands.plan(world, files).stdout


def test_plan_lets_the_owner_spare_an_accepted_rule_sets_rules_and_no_others(world):
    accepting = {"acceptRulesFrom": [TENANT]}
    theirs = rule_set("a", ref("db", namespace="default"), ingress(tcp(443)), namespace=TENANT)
    (planned,) = commands.plan_json(world, [group("db", accepting), theirs])["ruleSets"]
    assert ports(planned["add"]) == [443]

    world.apply("db", accepting)
    world.apply_rules("a", theirs["spec"]["target"], ingress(tcp(443)), namespace=TENANT)
    world.converge()
    for files in ([group("db", accepting)], [group("db", accepting), theirs]):
        forecast = commands.plan_json(world, files)
        assert (forecast["result"], ports(forecast["groups"][0]["keep"])) == ("unchanged", [443])
    assert ports(commands.plan_json(world, [group("db")])["groups"][0]["remove"]) == [443]
    assert "OwnerNotChecked" in commands.plan(world, [theirs]).stderr
    for command in (["validate"], ["plan", "--cluster-name", "test"]):
        result = commands.run(world, *command, "-f", "-", manifests=[group("db"), theirs])
        assert (result.exit_code, "spec.acceptRulesFrom" in result.stderr) == (1, True)

    exported = commands.run(world, "export", "--group-id", world.group_id("db")).stdout
    spec = yaml.safe_load(exported)["spec"]
    assert (spec["acceptRulesFrom"], spec["ingressRules"]) == ([TENANT], [])


@pytest.mark.parametrize(
    ("target", "remedy"),
    [
        ({}, "exactly one"),
        ({"groupID": "sg-1", "groupName": "a"}, "exactly one"),
        ({"groupID": "sg-1", "vpcID": "vpc-1"}, "remove it"),
        ({"groupTags": {}}, "is empty"),
    ],
)
def test_validate_refuses_an_unclear_target(world, target, remedy):
    result = commands.run(world, "validate", "-f", "-", manifests=[rule_set("a", target)])
    assert (result.exit_code, "spec.target" in result.stderr, remedy in result.stderr) == (
        1,
        True,
        True,
    )


def test_graph_draws_a_rule_sets_rules_on_its_target(world):
    files = [
        group("db"),
        rule_set("a", ref("db"), ingress(tcp(443))),
        rule_set("b", "sg-0abc", ingress(tcp(80))),
    ]
    lines = commands.run(world, "graph", "-f", "-", manifests=files).stdout.splitlines()
    assert [each.strip() for each in lines[1:]] == [
        *('n0["db"]', 'n1["sg-0abc"]', f'n2(["{OFFICE}"])'),
        *('n2 -->|"tcp 443"| n0', 'n2 -->|"tcp 80"| n1'),
    ]


def test_rules_on_grants_rule_changes_on_those_groups_alone(world):
    flags = ["--rules-on", "sg-0abc", "--rules-on", "aws:eks:cluster-name=p*", "--partition", "aws"]
    printed = commands.run(world, "iam-policy", "--cluster-name", "test", *flags).stdout

    def allows(action, group_id, **tags):
        arn = f"arn:aws:ec2:eu-west-1:111122223333:security-group/{group_id}"
        verdict = judge(json.loads(printed)["Statement"], f"ec2:{action}", arn, tag_keys(has=tags))
        return verdict is Verdict.ALLOWED

    for action in ("AuthorizeSecurityGroupIngress", "RevokeSecurityGroupEgress"):
        assert allows(action, "sg-0abc")
        assert allows(action, "sg-1", **{"aws:eks:cluster-name": "p*"})
        assert not allows(action, "sg-1", **{"aws:eks:cluster-name": "prod"})
    assert not any(allows(each, "sg-0abc") for each in ("DeleteSecurityGroup", "CreateTags"))
    assert (
        commands.run(world, "iam-policy", "--cluster-name", "test", "--rules-on", "*").exit_code
        == 2
    )
