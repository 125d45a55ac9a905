"""Fields with no value under server-side apply, which stores a null where kubectl drops it."""

import json

import pytest

from sg_operator.model.base.names import API_VERSION, CLASS_KIND, KIND
from sg_operator.model.declared import InvalidSpecError
from sg_operator.model.normalise import normalise
from sg_operator.model.spec.group_class import ClassSpec
from sg_operator.model.spec.parse import parse_spec, parse_written
from sg_operator.model.spec.rules import PEER_LISTS
from tests.support.spec_cases import GROUP

NO_PEERS = dict.fromkeys(PEER_LISTS)


def rule(**peers):
    return {"ipProtocol": "tcp", "fromPort": 443} | NO_PEERS | peers


def pair(**fields):
    return {"ingressRules": [rule(userIDGroupPairs=[fields])]}


EVERY_PEER = rule(
    ipRanges=[{"cidrIP": "10.0.0.0/16", "description": None}],
    ipv6Ranges=[{"cidrIPv6": "2001:db8::/48", "description": None}],
    prefixListIDs=[{"prefixListID": "pl-0aaa0000000000001", "description": None}],
    userIDGroupPairs=[{"groupID": GROUP, "description": None}],
)
ACCEPTED = {
    "top level": dict.fromkeys(["description", "tags", "ingressRules", "egressRules", "keepRules"]),
    "peer lists": pair(groupID=GROUP),
    "peer descriptions": {"ingressRules": [EVERY_PEER], "egressRules": [EVERY_PEER]},
    "tag value": {"tags": [{"key": "team", "value": None}, {"key": "team", "value": ""}]},
    "expressions": {"podSelector": {"matchLabels": {"app": "web"}, "matchExpressions": None}},
    "values": pair(
        groupSelector={"matchExpressions": [{"key": "app", "operator": "Exists", "values": None}]}
    ),
}
REFUSED_BY_CEL = {
    "a rule needs a peer": {"egressRules": [rule()]},
    "an empty selector": {"podSelector": {"matchExpressions": None}},
    "a key is given twice": {"tags": [{"key": "a", "value": None}, {"key": "a", "value": "b"}]},
}
# Leaving one of these out means something else than any value does.
REFUSED_NULLS = {
    "spec.vpcID": {"vpcID": None},
    "spec.className": {"className": None},
    "userIDGroupPairs[0].groupID": pair(groupID=None),
    "groupSelector.matchLabels": pair(groupSelector={"matchLabels": None}),
    "keepRules[0].description": {"keepRules": [{"groupID": GROUP, "description": None}]},
}


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def apply(cluster, spec, *options, kind=KIND):
    body = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "orders"}, "spec": spec}
    arguments = ("apply", "--server-side", "--output=json", "--filename=-", *options)
    return cluster.kubectl(*arguments, stdin=json.dumps(body), check=False)


def stored(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["spec"]


@pytest.mark.parametrize("spec", ACCEPTED.values(), ids=ACCEPTED)
def test_an_empty_list_or_text_is_stored_as_written_and_means_omitted(cluster, spec):
    assert stored(apply(cluster, spec, "--dry-run=server")) == spec
    assert parse_spec(spec) == parse_spec(without_nulls(spec))


def test_a_class_takes_empty_lists_too(cluster):
    guardrails = dict.fromkeys(["trustedCIDRs", "publicPorts"])
    spec = {"vpcIDs": None, "tags": None, "guardrails": guardrails}
    assert stored(apply(cluster, spec, "--dry-run=server", kind=CLASS_KIND)) == spec
    assert parse_written(ClassSpec, spec) == parse_written(ClassSpec, {"guardrails": {}})


@pytest.mark.parametrize(("message", "spec"), REFUSED_BY_CEL.items(), ids=REFUSED_BY_CEL)
def test_a_null_gets_past_no_check(cluster, message, spec):
    assert message in apply(cluster, spec, "--dry-run=server").stderr
    with pytest.raises(InvalidSpecError, match=message):
        normalise(spec)


@pytest.mark.parametrize(("path", "spec"), REFUSED_NULLS.items(), ids=REFUSED_NULLS)
def test_any_other_null_is_refused_by_name(cluster, path, spec):
    assert f'{path}: Invalid value: "null"' in apply(cluster, spec, "--dry-run=server").stderr


def test_stored_nulls_are_enforced_and_can_be_edited(cluster, ec2, operator, namespace):
    scope = f"--namespace={namespace}"

    def enforced(spec):
        assert stored(apply(cluster, spec, scope)) == spec
        generation = cluster.get("sg/orders", scope)["metadata"]["generation"]
        seen = f"--for=jsonpath={{.status.observedGeneration}}={generation}"
        for condition in (seen, "--for=condition=Ready"):
            cluster.kubectl("wait", "sg/orders", scope, condition)
        body = cluster.get("sg/orders", scope)
        assert body["spec"] == spec
        return body["status"]

    empty = ACCEPTED["top level"]
    status = enforced(empty)
    (group,) = ec2.client().describe_security_groups(GroupIds=[status["id"]])["SecurityGroups"]
    assert group["IpPermissionsEgress"] == []

    renamed = apply(cluster, empty | {"description": "Another"}, scope)
    assert "EC2 cannot change a group's description" in renamed.stderr
    rules = [rule(ipRanges=[{"cidrIP": "10.0.0.0/16", "description": None}])]
    filled = empty | {"description": status["description"], "egressRules": rules}
    assert enforced(filled)["egressRuleCount"] == 1
    assert enforced(empty)["egressRuleCount"] == 0


def test_helm_installs_a_group_whose_template_leaves_a_list_empty(cluster, namespace, tmp_path):
    chart = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}
    (tmp_path / "Chart.yaml").write_text(json.dumps(chart))
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/group.yaml").write_text(
        f"apiVersion: {API_VERSION}\nkind: {KIND}\nmetadata:\n  name: web\nspec:\n  egressRules:\n"
    )
    cluster.helm("install", "shop", tmp_path, f"--namespace={namespace}")
    assert without_nulls(cluster.get("sg/web", f"--namespace={namespace}")["spec"]) == {}
