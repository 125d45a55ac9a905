"""The warnings of `validate` and `plan`, and --strict."""

import json
import re
from pathlib import Path

import pytest
import yaml

from sg_operator.model.base.names import CLASS_KIND, PAUSED_ANNOTATION
from tests.cli.test_plan import adopting, owned
from tests.support.builders.manifests import address_set, group, rule_set
from tests.support.spec_cases import PREFIX_LIST, ipv4, keep, pair, prefix_list, service, tags

EXAMPLES = Path(__file__).parents[2] / "examples"
VALIDATE, PLAN = ("validate",), ("plan", "--cluster-name", "test")
both = pytest.mark.parametrize("command", [VALIDATE, PLAN], ids=lambda each: each[0])
SELECTING = pair(groupSelector={"matchLabels": {"tier": "web"}})
TEMPLATED = """apiVersion: ec2.sg-operator.dev/v1alpha1
kind: SecurityGroup
metadata: {name: db}
spec:
  ingressRules:
    - ipProtocol: tcp
      fromPort: 5432
      userIDGroupPairs:
        - self: true
      toPort:
"""


@pytest.fixture
def run(cli):
    return lambda command, *bodies: cli(*command, "-f", "-", stdin=yaml.safe_dump_all(bodies))


def codes(result):
    lines = (each for each in result.stderr.splitlines() if ": warning: " in each)
    return [each.rpartition(" ")[2].strip("[]") for each in lines]


def default_class(spec):
    return group("default", spec) | {"kind": CLASS_KIND}


@both
def test_a_warning_has_its_file_line_field_remedy_and_code(cli, command):
    assert cli(*command, "-f", "-", stdin=TEMPLATED).stderr == (
        "<stdin>:10: warning: spec.ingressRules[0].toPort: it is empty, and without it only"
        " fromPort is opened: give it a value, or remove it [EmptyValue]\n"
    )


@both
def test_an_empty_value_that_would_allow_more_is_an_error_and_no_warning(cli, command):
    result = cli(*command, "-f", "-", stdin=TEMPLATED.replace("self: true", "groupID:"))
    assert result.exit_code == 1
    assert [line for line in result.stderr.splitlines() if "groupID" in line] == [
        "<stdin>:9: error: spec.ingressRules[0].userIDGroupPairs[0].groupID: it is empty, and"
        " without it the entry means this group itself: give it a value, or remove it"
    ]


@both
@pytest.mark.parametrize(
    ("field", "body"),
    {
        "spec.vpcID": group("a", {"vpcID": None}),
        "spec.deletionProtection": group("a", {"deletionProtection": None}),
        "spec.keepRules[0].groupID": group("a", keep(description="*", groupID=None)),
        "spec.guardrails": default_class({"guardrails": None}),
        "spec.vpcIDs": default_class({"vpcIDs": []}),
        "spec.target.vpcID": rule_set("a", {"groupName": "db", "vpcID": None}),
        "spec.addresses[0].expiresAt": address_set("a", {"cidr": "::/0", "expiresAt": None}),
        "metadata.labels[sg-operator.dev/paused]": group("a", labels={PAUSED_ANNOTATION: "true"}),
    }.items(),
)
def test_a_mistake_that_would_lift_a_limit_is_an_error(run, command, field, body):
    result = run(command, body)
    assert (result.exit_code, codes(result)) == (1, [])
    assert re.match(rf"<stdin>:\d+: error: {re.escape(field)}: ", result.stderr)


@both
@pytest.mark.parametrize(
    ("code", "bodies"),
    {
        "EmptyValue": [group("a", {"name": None})],
        "CarriesNothing": [group("a", service("icmp", 8, 8))],
        "HostBitsCleared": [group("a", ipv4("10.0.0.1/8"))],
        "EgressOmitted": [group("a", {"adopt": {"byName": True}, "mode": "Enforce"})],
        "AnnotationIgnored": [group("a", annotations={"sg-operator.dev/resync": "true"})],
        "AnnotationOverridden": [
            group("a", {"mode": "Enforce"}, annotations={"services.k8s.aws/read-only": "true"})
        ],
        "SelectsNothing": [group("a", SELECTING), group("b", labels={"tier": "wbe"})],
        "ObjectSkipped": [group("a"), group("b") | {"apiVersion": "ec2.aws.upbound.io/v1beta1"}],
        "NamespaceNotChecked": [
            default_class({"namespaceSelector": {"matchLabels": {"a": "b"}}}),
            group("a"),
        ],
    }.items(),
)
def test_a_warning_fails_only_with_strict(run, command, code, bodies):
    lenient, strict = run(command, *bodies), run((*command, "--strict"), *bodies)
    assert (lenient.exit_code, codes(lenient)) == (0 if command == VALIDATE else 2, [code])
    assert (strict.exit_code, codes(strict)) == (1, [code])
    assert strict.stderr.endswith("Error: 1 warning, and --strict is on.\n")


def test_the_examples_pass_strict(cli):
    for path in [EXAMPLES, *EXAMPLES.glob("*.yaml")]:
        result = cli("validate", "--strict", "-f", path)
        assert (result.exit_code, result.stderr) == (0, ""), path
    result = cli(*PLAN, "--strict", "-f", *EXAMPLES.glob("*.yaml"))
    assert (result.exit_code, result.stderr) == (2, "")


@pytest.mark.parametrize(("flags", "result"), [((), "changes"), (("--strict",), "error")])
def test_json_has_the_code_and_the_whole_plan(cli, flags, result):
    document = json.loads(cli(*PLAN, *flags, "-o", "json", "-f", "-", stdin=TEMPLATED).stdout)
    (finding,) = document["findings"]
    assert list(finding) == ["severity", "file", "line", "field", "message", "code"]
    assert (finding["code"], finding["line"], document["result"]) == ("EmptyValue", 10, result)
    assert document["groups"][0]["action"] == "create"


@both
@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"matchLabels": {"tier": "web"}, "namespace": "shop"}, []),
        ({"matchLabels": {"tier": "web", "app": "x"}, "namespace": "shop"}, ["SelectsNothing"]),
        ({"matchExpressions": [{"key": "tier", "operator": "Exists"}], "namespace": "shop"}, []),
        ({"matchLabels": {"tier": "web"}}, ["SelectsNothing"]),
    ],
)
def test_a_selector_is_tried_in_its_own_namespace(run, command, selector, expected):
    others = group("b"), group("web", namespace="shop", labels={"tier": "web"})
    assert codes(run(command, group("a", pair(groupSelector=selector)), *others)) == expected


def test_plan_knows_whether_objects_outside_the_files_could_match(ec2, run):
    assert codes(run(PLAN, group("a", SELECTING))) == ["SelectsNothing"]
    owned(ec2, "web")
    assert codes(run(PLAN, group("a", SELECTING))) == ["SelectorNotChecked"]


@pytest.mark.parametrize(("count", "expected"), [(47, []), (49, ["NoRoomForTags"])])
def test_plan_counts_the_tags_of_a_group_to_adopt(ec2, run, count, expected):
    held = {f"key{number}": "" for number in range(count - 1)} | {"Name": "legacy"}
    spec = adopting(ec2.seed_group("legacy", tags=held).id) | {"egressRules": []}
    assert codes(run(PLAN, group("a", spec))) == expected


def test_plan_counts_the_default_tags_of_a_new_group(run):
    full = group("a", tags(*((f"key{number}", "") for number in range(46))))
    assert codes(run(PLAN, full)) == []
    assert codes(run((*PLAN, "--default-tags", "team=a"), full)) == ["NoRoomForTags"]


@pytest.mark.parametrize(
    ("command", "spec", "code"),
    [
        (VALIDATE, {"className": "other"}, "ClassNotChecked"),
        (PLAN, {"vpcID": "vpc-0fff"}, "VPCNotChecked"),
        (
            (*PLAN, "--rule-quota", "1"),
            {"ingressRules": [*ipv4()["ingressRules"], *service("udp", 53)["ingressRules"]]},
            "NoRoomForRules",
        ),
    ],
)
def test_a_warning_of_one_command_has_a_code_too(run, command, spec, code):
    assert codes(run(command, group("a", spec))) == [code]


def test_a_list_of_aws_with_no_documented_weight_is_not_checked(ec2, run):
    list_id = ec2.seed_prefix_list(None, name="com.amazonaws.eu-west-1.new", owner="AWS")
    assert codes(run(PLAN, group("a", prefix_list(list_id)))) == ["PrefixListNotChecked"]


def test_a_prefix_list_that_does_not_exist_is_an_error(run):
    result = run(PLAN, group("a", prefix_list(PREFIX_LIST)))
    assert result.exit_code == 1
    assert "EC2 has no such prefix list" in result.output


def test_the_reserved_tag_prefix_is_refused_in_any_case(run):
    key = "SG-Operator.dev/cluster"
    for result in (
        run(VALIDATE, group("a", tags((key, "x")))),
        run(VALIDATE, default_class(tags((key, "x")))),
        run((*PLAN, "--default-tags", f"{key}=x"), group("a")),
    ):
        assert result.exit_code == 1
        assert "choose another key" in result.stderr
