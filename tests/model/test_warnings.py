"""Valid specs that are probably mistakes, as the operator sees them in a stored object."""

import json

import pytest

from sg_operator.model.mistakes.find import class_mistakes
from sg_operator.model.mistakes.last_applied import LAST_APPLIED
from sg_operator.model.mistakes.warnings import no_room_for_tags
from sg_operator.model.stored.with_rules import GroupResource
from tests.support import spec_cases
from tests.support.builders.specs import ingress, rule
from tests.support.spec_cases import GROUP, RULE, VPC, adopt, ipv4, ipv6, pair, service

PAIR = f"{RULE}.userIDGroupPairs[0]"
SELECTOR = f"{PAIR}.groupSelector"
IPV6 = {"ipv6Ranges": [{"cidrIPv6": "2001:db8::/48"}]}
WEB = {"tier": "web"}
TERM = {"key": "tier", "operator": "Exists"}
EMPTY, IDLE, ALL = "EmptyValue", "CarriesNothing", "SelectsEverything"

# Each spec with the code and the path of its one warning.
MISTAKES = [
    *(
        ({key: None}, EMPTY, f"spec.{key}")
        for key in ("vpcID", "vpcRef", "name", "mode", "deletionPolicy", "adopt", "className")
    ),
    *(
        (pair(**{key: None}), EMPTY, f"{PAIR}.{key}")
        for key in ("groupID", "groupName", "groupRef", "groupSelector")
    ),
    (
        {"egressRules": pair(groupID=None)["ingressRules"]},
        EMPTY,
        f"{PAIR}.groupID".replace("in", "e"),
    ),
    ({"deletionProtection": None}, EMPTY, "spec.deletionProtection"),
    (spec_cases.entry(ports=[22], expiresAt=None), EMPTY, f"{RULE}.expiresAt"),
    (pair(groupName="bastion", userID=None), EMPTY, f"{PAIR}.userID"),
    (pair(groupID=GROUP, userID=None), EMPTY, f"{PAIR}.userID"),
    (pair(groupName="bastion", vpcID=None), EMPTY, f"{PAIR}.vpcID"),
    (
        pair(groupRef={"from": {"name": "a", "namespace": None}}),
        EMPTY,
        f"{PAIR}.groupRef.from.namespace",
    ),
    ({"vpcRef": {"from": {"name": "a", "namespace": None}}}, EMPTY, "spec.vpcRef.from.namespace"),
    (pair(groupSelector={"namespace": None}), EMPTY, f"{SELECTOR}.namespace"),
    (
        pair(groupSelector={"matchLabels": None, "matchExpressions": [TERM]}),
        EMPTY,
        f"{SELECTOR}.matchLabels",
    ),
    (
        {"podSelector": {"matchLabels": WEB, "matchExpressions": None}},
        EMPTY,
        "spec.podSelector.matchExpressions",
    ),
    (service("tcp", 80, None), EMPTY, f"{RULE}.toPort"),
    (service(1, None), EMPTY, f"{RULE}.fromPort"),
    (spec_cases.keep(description="elb", groupID=None), EMPTY, "spec.keepRules[0].groupID"),
    (spec_cases.keep(description=None, groupID=GROUP), EMPTY, "spec.keepRules[0].description"),
    (spec_cases.keep(groupID=GROUP, direction=None), EMPTY, "spec.keepRules[0].direction"),
    (pair(groupSelector={"matchLabels": {}}), ALL, SELECTOR),
    (pair(groupSelector={"matchLabels": None}), ALL, SELECTOR),
    (pair(groupSelector={"matchExpressions": [], "namespace": "shop"}), ALL, SELECTOR),
    (service("tcp", 0, 0), IDLE, f"{RULE}.fromPort"),
    (service(17, 0), IDLE, f"{RULE}.fromPort"),
    (ingress(rule("tcp", 0, userIDGroupPairs=[{}], **IPV6)), IDLE, f"{RULE}.fromPort"),
    (service("icmp", 8, 8), IDLE, f"{RULE}.toPort"),
    (service("icmp", 0, 255), IDLE, f"{RULE}.toPort"),
    (service("icmp", 128), IDLE, f"{RULE}.fromPort"),
    (ingress(rule("icmpv6", 8, **IPV6)), IDLE, f"{RULE}.fromPort"),
    (ingress(rule("icmpv6", 128, 128, **IPV6)), IDLE, f"{RULE}.toPort"),
    (ingress(rule("icmp", **IPV6)), IDLE, f"{RULE}.ipv6Ranges[0]"),
    (service("icmpv6"), IDLE, f"{RULE}.ipRanges[0]"),
    (ipv4("0.0.0.0/32"), IDLE, f"{RULE}.ipRanges[0]"),
    (ipv6("::/128"), IDLE, f"{RULE}.ipv6Ranges[0]"),
    (ipv6("2001:db8::1/48"), "HostBitsCleared", f"{RULE}.ipv6Ranges[0]"),
    (adopt(groupID=GROUP), "EgressOmitted", "spec.egressRules"),
    (adopt(byName=True) | {"egressRules": None}, "EgressOmitted", "spec.egressRules"),
    (adopt(byName=True) | spec_cases.keep(description="*"), "EgressOmitted", "spec.egressRules"),
]
HARMLESS_NULLS = [
    {"name": None},
    {"adopt": None},
    service("tcp", 80, None),
    pair(groupID=GROUP, userID=None),
]
# An empty value at one of these refuses the whole object.
INVALIDATING = {
    *("spec.vpcID", "spec.vpcRef", "spec.vpcRef.from.namespace", "spec.className", "spec.mode"),
    "spec.podSelector.matchExpressions",
}
ORDINARY = [
    {},
    dict.fromkeys(("description", "tags", "ingressRules", "egressRules", "keepRules", "export")),
    {"vpcID": VPC, "vpcRef": None},
    service("icmp", 3, 4),
    service("icmp", 3, 3),
    service("icmp", 0, 0),
    service("icmp", 8, -1),
    service("icmp", -1, -1),
    ingress(rule("icmpv6", 2, 0, **IPV6)),
    ingress(rule("icmpv6", userIDGroupPairs=[{}])),
    service("tcp", 0, 65535),
    service("all", 0, 0),
    service("all", None, None),
    ipv4("0.0.0.0/0", description=None),
    pair(description="members"),
    pair(groupID=GROUP, groupName=None),
    pair(groupSelector={}),
    pair(groupSelector={"matchLabels": WEB, "matchExpressions": []}),
    adopt(groupID=GROUP) | {"egressRules": []},
]


def pruned(value):
    if isinstance(value, dict):
        return {key: pruned(each) for key, each in value.items() if each is not None}
    return list(map(pruned, value)) if isinstance(value, list) else value


def stored(spec, earlier=None, **metadata):
    metadata |= {"name": "a", "namespace": "b", "uid": "c", "generation": 1, "resourceVersion": "1"}
    return GroupResource.parse({"metadata": metadata, "spec": spec}, earlier)


def record(spec):
    return {LAST_APPLIED: json.dumps({"spec": spec})}


def applied(spec):
    return stored(pruned(spec), annotations=record(spec))


def found(resource):
    return [(each.code, each.path) for each in resource.warnings]


@pytest.mark.parametrize(("spec", "code", "path"), MISTAKES, ids=str)
def test_a_mistake_gets_one_warning_and_is_refused_if_it_could_allow_more(spec, code, path):
    for resource in (applied(spec), stored(spec)):
        is_refused = code in (EMPTY, ALL) and spec not in HARMLESS_NULLS
        assert [error.path for error in resource.errors] == [path] * (path in INVALIDATING)
        refused = [error.path for error in (*resource.errors, *resource.refusals)]
        assert refused == [path] * is_refused
    assert found(applied(spec)) == [(code, path)]
    assert found(stored(spec)) == [(code, path)], "where the nulls are stored"


@pytest.mark.parametrize("spec", ORDINARY, ids=str)
def test_an_ordinary_spec_gets_none(spec):
    assert (applied(spec).errors, applied(spec).refusals, found(applied(spec))) == ((), (), [])


def test_a_label_that_kubectl_dropped_is_named():
    resource = applied(pair(groupSelector={"matchLabels": {"tier": None, "app": "shop"}}))
    assert found(resource) == [(EMPTY, f"{SELECTOR}.matchLabels.tier")]
    assert "matchLabels.tier" in resource.declared.rules[0].refusal


@pytest.mark.parametrize("edited", [pair(groupID=GROUP), ipv4(), {}])
def test_kubectls_record_is_ignored_once_the_spec_was_edited_another_way(edited):
    assert found(stored(edited, annotations=record(pair(groupID=None)))) == []


@pytest.mark.parametrize(
    "text",
    ["null", "[null]", '{"spec": null}', '{"spec": [null]}', "{null", "[" * 99_999 + "null"],
    ids=lambda text: text[:20],
)
def test_a_broken_record_is_ignored(text):
    resource = stored(service("tcp", 0), annotations={LAST_APPLIED: text})
    assert found(resource) == [(IDLE, f"{RULE}.fromPort")]


@pytest.mark.parametrize(
    ("field", "key", "warned"),
    [
        ("annotations", "sg-operator.dev/pause", True),
        ("annotations", "SG-Operator.dev/paused", True),
        ("annotations", "ec2.sg-operator.dev/paused", True),
        ("labels", "sg-operator.dev/paused", True),
        ("annotations", "sg-operator.dev/paused", False),
        ("annotations", "sg-operator.dev/reconcile-requested-at", False),
        ("annotations", "checksum/sg-operator", False),
        ("annotations", "msg-operator.example.com/queue", False),
    ],
)
def test_metadata_that_is_meant_for_the_operator_and_ignored(field, key, warned):
    resource = stored({}, earlier=stored({}), **{field: {key: "true"}})
    assert found(resource) == [("AnnotationIgnored", f"metadata.{field}[{key}]")] * warned


def test_warnings_are_worked_out_again_only_after_a_change():
    first = stored(service("tcp", 0))
    assert stored(service("tcp", 0), first).warnings is first.warnings
    assert stored(service("tcp", 1), first).warnings == ()


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        *(
            ({key: None}, [(EMPTY, f"spec.{key}")])
            for key in ("guardrails", "namespaceSelector", "vpcIDs", "assumeRole", "region")
        ),
        ({"vpcIDs": []}, [(EMPTY, "spec.vpcIDs")]),
        ({"namespaceSelector": {"matchLabels": {}}}, [(ALL, "spec.namespaceSelector")]),
        ({"namespaceSelector": {}, "guardrails": {"publicPorts": None}, "tags": None}, []),
    ],
    ids=str,
)
def test_a_class_is_warned_of_an_empty_value_that_allows_more(spec, expected):
    assert [mistake.warning[:2] for mistake in class_mistakes(spec, {})] == expected


def test_the_room_for_tags_is_counted_as_ec2_counts_it():
    live = [f"key{number}" for number in range(47)]
    assert no_room_for_tags([*live, "aws:cloudformation:stack-id"], ["key0"]) is None
    assert str(no_room_for_tags(live, ["Name"])) == (
        "spec.adopt: the group has 47 tags and needs 4 more, the ownership tags among them, but EC2"
        " allows 50: remove 1 from the group, or set fewer"
    )
