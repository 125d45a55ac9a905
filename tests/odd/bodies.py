"""Objects and classes that start out ordinary, and then have parts replaced, added or taken away.

The result may pass today's schema, or only a laxer one. Metadata keeps its types, which the API
server enforces whatever the CRD says.
"""

import json
from functools import reduce
from operator import getitem

from hypothesis import strategies as st

from tests.support.builders.classes import PAYMENTS, role
from tests.support.builders.specs import (
    MISSING_GROUP,
    MISSING_VPC,
    OFFICE,
    from_groups,
    ingress,
    ref,
    rule,
    tags,
    tcp,
)
from tests.support.strict_ec2 import ACCOUNT

TIME = "2030-01-01T00:00:00Z"
_LABELS = {
    "matchLabels": {"tier": "odd"},
    "matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["a"]}],
}
_RULES = ingress(
    tcp(22, ipRanges=[{"cidrIP": "10.0.0.0/8", "description": "office"}]),
    tcp(80, ipv6Ranges=[{"cidrIPv6": "2001:db8::/48"}], prefixListIDs=[{"prefixListID": "pl-1"}]),
    from_groups(443, {}, ref("web"), {"groupName": "default"}, {"groupSelector": _LABELS}),
    {"ipProtocol": "icmp", "fromPort": 8, "userIDGroupPairs": [{"groupID": MISSING_GROUP}]},
)
_OUTPUTS = {"export": {"configMapName": "ids"}, "podSelector": _LABELS}
_SPECS = [
    ingress(tcp(22)),
    _RULES | tags(team="a") | {"keepRules": [{"description": "by *", "direction": "ingress"}]},
    ingress(tcp(22)) | _OUTPUTS | {"className": "odd-0", "deletionPolicy": "Retain"},
    {"name": "odd", "description": "Odd", "vpcID": MISSING_VPC, "className": "odd-1"},
    {"vpcRef": {"from": {"name": "main", "namespace": "other"}}, "egressRules": [tcp(53)]},
    _RULES | {"mode": "Observe", "adopt": {"groupID": MISSING_GROUP, "from": "old/default/odd"}},
    {"vpcTags": {"a": "b"}, "keepRules": [{"groupName": "k8s-*"}]},
    ingress(
        rule("tcp", ports=[1, "2-3"], addressSets=[{"name": "odd"}], vpcCIDRs=True, expiresAt=TIME),
        tcp(
            4, userIDGroupPairs=[{"groupTags": {"a": "b"}}], prefixListIDs=[{"prefixListName": "a"}]
        ),
    ),
    {"mode": "Enforce", "name": "default", "adopt": {"byName": True}},
]
_CLASS_SPECS = [
    role(PAYMENTS, externalID="one"),
    role(PAYMENTS, externalID="two"),
    role(ACCOUNT) | {"region": "us-east-1", "allowAdoption": True} | tags(team="a"),
    {"region": "xx-nowhere-9", "assumeRole": {"roleARN": f"arn:aws-new:iam::{PAYMENTS}:role/a"}},
    {"vpcIDs": [MISSING_VPC], "namespaceSelector": _LABELS},
    {"guardrails": {"trustedCIDRs": ["10.0.0.0/8", "::/0"], "publicPorts": [443]}},
]
_INTENT = {"account": ACCOUNT, "region": "us-east-1", "vpcID": MISSING_VPC, "name": "odd"}
_MORE_STATUS = [
    {},
    {"intent": _INTENT | {"time": TIME}, "id": None, "owned": None},
    {"intent": _INTENT | {"time": TIME, "groupID": MISSING_GROUP}, "adoption": "Pending"},
    {"lastRewriteTime": TIME, "configMapName": "ids", "podPolicyName": "odd", "className": "odd-0"},
]

_TEXTS = [
    *("", " ", "*", "?", "a/b", "../..", "%s{0}", 'a"\\\n', "\x00", "é💥", "\ud800", "x" * 70_000),
    *("true", "-1", "default", "odd-0", "Observe", "Retain", "Ready", "True", "Synced"),
    *("eu-west-1", "cn-north-1", "xx-nowhere-9", "not a region", "-", "123", PAYMENTS),
    *(MISSING_GROUP, "sg-", "::/0", ":::/1", "0.0.0.0/0", "10.0.0.1/8", "arn:aws:iam"),
    *("0000-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z", TIME[:-1]),
]
_KEYS = ["unknown", "", "id", "region", "owned_since", "className", "groupID", "spec", "\ud800"]
_SCALARS = st.sampled_from([None, True, False, 0, -1, 2, 65536, 2**63 - 1, 0.5, 1e308, *_TEXTS])
_VALUES = st.one_of(
    _SCALARS,
    st.sampled_from(_TEXTS),
    st.text(max_size=5),
    st.lists(_SCALARS, max_size=2),
    st.dictionaries(st.sampled_from(_KEYS), _SCALARS, max_size=2),
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_ANNOTATIONS = [
    *(f"sg-operator.dev/{each}" for each in ("paused", "pause", "x")),
    *(f"services.k8s.aws/{each}" for each in ("region", "read-only", "deletion-policy", "adopted")),
    _LAST_APPLIED,
]


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from _paths(value[step], (*path, step))


@st.composite
def _changed(draw, value, most):
    """A copy with up to that many changes, each at any depth."""
    holder = json.loads(json.dumps({"value": value}))
    for _ in range(draw(st.integers(0, most))):
        *steps, last = draw(st.sampled_from(list(_paths(holder["value"], ("value",)))))
        parent, how = reduce(getitem, steps, holder), draw(st.integers(0, 4))
        if how == 4 and steps:
            del parent[last]
        elif how >= 3 and isinstance(parent[last], dict):
            parent[last][draw(st.sampled_from(_KEYS))] = draw(_VALUES)
        elif how == 3 and isinstance(parent[last], list):
            parent[last] = parent[last][:1] * 1001
        else:
            parent[last] = draw(_VALUES)
    return holder["value"]


@st.composite
def _odd(draw, body, specs, statuses):
    spec, texts = draw(st.sampled_from(specs)), st.sampled_from(_TEXTS)
    annotations = draw(st.dictionaries(st.sampled_from(_ANNOTATIONS), texts, max_size=1))
    if draw(st.booleans()):
        annotations[_LAST_APPLIED] = json.dumps(draw(_changed({"spec": spec}, 2)))
    metadata = body["metadata"] | {
        "generation": body["metadata"]["generation"] + draw(st.integers(0, 1)),
        "annotations": annotations,
        "labels": draw(st.dictionaries(st.sampled_from(["tier", "team"]), texts | st.just("odd"))),
    }
    if draw(st.integers(0, 4)) == 4:
        metadata |= {"deletionTimestamp": TIME, "finalizers": ["a/b", *metadata["finalizers"]]}
    status = body["status"] | draw(st.sampled_from(statuses))
    # The API server prunes a null spec.
    spec = draw(_changed(spec, 2).filter(lambda each: each is not None))
    odd = {"spec": spec, "status": draw(_changed(status, 2))}
    return body | odd | {"metadata": metadata}


def odd_objects(body):
    """Odd versions of a stored object that has a finalizer."""
    return _odd(body, _SPECS, _MORE_STATUS)


def odd_sets(body):
    body = body | {"metadata": body["metadata"] | {"finalizers": []}}
    return _odd(
        body, [{"addresses": [{"cidr": OFFICE, "description": "a", "expiresAt": TIME}]}], [{}]
    )


def odd_classes(body):
    """Odd versions of a stored class that has a finalizer."""
    return _odd(body, _CLASS_SPECS, [{}, {"usage": {"elsewhere": 1}}])
