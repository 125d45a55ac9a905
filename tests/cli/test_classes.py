"""`validate` and `plan` enforce the classes in the files."""

import json

import pytest
import yaml

from tests.support.builders.classes import PAYMENTS, class_manifest, role
from tests.support.builders.specs import from_groups, ingress, ranges, ref, tags, tcp
from tests.support.strict_ec2 import ACCOUNT, Rule

GUARDED = {"guardrails": {"trustedCIDRs": ["10.0.0.0/8"], "publicPorts": [443]}}
SSH = ingress(tcp(22, **ranges("0.0.0.0/0")))
TEAM = {"namespaceSelector": {"matchLabels": {"team": "payments"}}}
COMMANDS = [("validate",), ("plan", "--cluster-name", "prod")]


def group(name, spec):
    return class_manifest(name, spec) | {"kind": "SecurityGroup"}


def namespace(**labels):
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "default", "labels": labels},
    }


@pytest.fixture
def run(cli):
    return lambda command, *bodies: cli(*command, "-f", "-", stdin=yaml.safe_dump_all(bodies))


@pytest.mark.parametrize("command", COMMANDS, ids=lambda each: each[0])
@pytest.mark.parametrize(
    ("policy", "spec", "complaint"),
    [
        (GUARDED, SSH, "ingress tcp 22 from 0.0.0.0/0"),
        ({"vpcIDs": ["vpc-0a"]}, {"vpcID": "vpc-0b"}, "does not allow vpc-0b"),
        ({}, {"adopt": {"byName": True}, "mode": "Observe"}, "allowAdoption"),
        (TEAM, {}, "does not allow the namespace default"),
        ({}, {"className": "other"}, "no class other"),
    ],
)
def test_a_violation_fails_the_command(run, command, policy, spec, complaint):
    result = run(command, class_manifest("default", policy), namespace(), group("web", spec))
    assert result.exit_code == 1
    assert "PolicyViolation" in result.stderr
    assert complaint in result.stderr


def test_an_object_from_a_cluster_is_judged_by_the_class_that_it_is_in(run):
    body = group("web", SSH) | {"status": {"className": "team", "owned": True}}
    result = run(["validate"], class_manifest("default", {}), class_manifest("team", GUARDED), body)
    assert result.exit_code == 1
    assert "ingress tcp 22 from 0.0.0.0/0" in result.stderr


def test_what_the_files_cannot_settle_is_said(run):
    unchecked = run(["validate"], class_manifest("default", TEAM), group("web", {}))
    assert (unchecked.exit_code, "add the Namespace default" in unchecked.stderr) == (0, True)
    named = group("web", {"className": "payments"})
    assert "add the SecurityGroupClass" in run(["validate"], named).stderr
    assert run(COMMANDS[1], named).exit_code == 1
    assert run(["validate", "--classes"], group("web", {})).exit_code == 1


def test_a_misspelt_limit_in_a_class_is_an_error(run):
    result = run(["validate"], class_manifest("default", {"guardrail": {}}))
    assert result.exit_code == 1
    assert "spec.guardrail" in result.stderr


def test_plan_refuses_a_reference_into_another_region(run):
    result = run(
        COMMANDS[1],
        class_manifest("default", {}),
        class_manifest("ireland", {"region": "eu-west-1"}),
        group("web", ingress(from_groups(80, ref("copy")))),
        group("copy", {"className": "ireland"}),
    )
    assert result.exit_code == 1
    assert "it is in eu-west-1" in result.stderr


def test_plan_reads_each_class_where_it_is(run, ec2):
    owner = {"cluster": "prod", "namespace": "default", "name": "ledger"}
    owned = {f"sg-operator.dev/{key}": value for key, value in owner.items()} | {"Name": "ledger"}
    drift = Rule("ingress", "tcp", 22, 22, "0.0.0.0/0")
    ledger = ec2.seed_group("ledger", tags=owned, rules=[drift], account=PAYMENTS)
    result = run(
        (*COMMANDS[1], "-o", "json"),
        class_manifest("default", {}),
        class_manifest("payments", role(PAYMENTS) | TEAM | tags(team="payments")),
        namespace(team="payments"),
        group("web", ingress(from_groups(80, ref("ledger")))),
        group("ledger", {"className": "payments"}),
    )
    assert result.exit_code == 2, result.stderr
    plan = json.loads(result.stdout)
    web, planned = (each["pendingChanges"] for each in plan["groups"])
    assert plan["account"] == f"{ACCOUNT}, {PAYMENTS}"
    assert f"add ingress tcp 80 from {ledger.id}" in web
    assert planned == ["remove ingress tcp 22 from 0.0.0.0/0", "tag team=payments"]
