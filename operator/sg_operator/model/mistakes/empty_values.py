"""Fields that are written with no value, as a template renders a variable that is not set.

A null counts as omitted. That is worth a warning only where omitting the field means something
other than "none": another VPC, another peer, or fewer limits.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import ICMP_PROTOCOLS, PORT_PROTOCOLS, canonical_protocol
from sg_operator.model.spec.rules import RULE_LISTS

Fields = Mapping[str, Any]

# Each table says what follows from omitting a field.
_SPEC = {
    "name": "a new group gets the default name, for good",
    "mode": "the spec is enforced, unless an annotation says otherwise",
    "deletionPolicy": "the default decides whether the group is deleted with this object",
    "deletionProtection": "the object is not protected",
    "adopt": "no group is adopted, and a new one is created",
    "className": "the default class gives the account and the region",
}
_VPC = dict.fromkeys(
    ("vpcID", "vpcRef", "vpcTags"), "a new group lands in the default VPC, for good"
)
_PORTS = {"toPort": "only fromPort is opened"}
_ICMP = {"fromPort": "every ICMP type is allowed", "toPort": "every ICMP code is allowed"}
_GROUP = dict.fromkeys(
    ("groupID", "groupName", "groupRef", "groupSelector", "groupTags", "self"),
    "the entry means this group itself",
)
_EXPIRY = {"expiresAt": "the entry never expires"}
_ACCOUNT = {"userID": "the peer is taken to be in this group's account"}
_NAMESPACE = {"namespace": "this object's namespace is meant"}
_TERMS = dict.fromkeys(("matchLabels", "matchExpressions"), "the selector matches more")
_KEEP = {
    "description": "rules are kept whatever their description",
    "groupID": "rules are kept whatever their peer",
    "groupName": "rules are kept whatever their peer's name",
    "direction": "rules are kept in both directions",
}
_CLASS = {
    "region": "the groups are in the operator's own region, for good",
    "assumeRole": "the groups are in the operator's own account, for good",
    "vpcIDs": "every VPC is allowed",
    "namespaceSelector": "every namespace may use the class",
    "guardrails": "any ingress is allowed",
}
_GUARDRAILS = {
    "egress": "any egress is allowed",
    "maxPortRange": "a rule may have any number of ports",
    "requireDescriptions": "rules need no description",
    "allowedTagKeys": "every tag key is allowed",
}
_ROLE = {"externalID": "the role is assumed without an external ID"}


def empty_values(spec: Fields) -> Iterator[SpecWarning]:
    """`spec` must be valid, its nulls aside."""
    yield from _nulls(spec, "spec", _SPEC)
    yield from _null_choices(spec, "spec", _VPC)
    yield from _in_reference(spec.get("vpcRef"), "spec.vpcRef")
    target = spec.get("target") or {}
    yield from _nulls(
        target, "spec.target", {"vpcID": "the group is looked for in the default VPC"}
    )
    yield from _in_tags(target.get("groupTags"), "spec.target.groupTags")
    yield from _in_reference(target.get("groupRef"), "spec.target.groupRef")
    yield from _in_tags(spec.get("vpcTags"), "spec.vpcTags")
    yield from _in_selector(spec.get("podSelector"), "spec.podSelector", "every pod")
    for keep, path in _items(spec, "spec", "keepRules"):
        yield from _nulls(keep, path, _KEEP)
    for direction in RULE_LISTS:
        for rule, path in _items(spec, "spec", direction):
            yield from _in_rule(rule, path)


def empty_class_values(spec: Fields) -> Iterator[SpecWarning]:
    """`spec` must be valid, its nulls aside."""
    yield from _nulls(spec, "spec", _CLASS)
    yield from _nulls(spec.get("assumeRole"), "spec.assumeRole", _ROLE)
    yield from _nulls(spec.get("guardrails"), "spec.guardrails", _GUARDRAILS)
    yield from _in_selector(
        spec.get("namespaceSelector"), "spec.namespaceSelector", "every namespace"
    )
    if spec.get("vpcIDs") == []:  # it reads as "none", and means "any"
        yield _warning("spec.vpcIDs", _CLASS["vpcIDs"])


def empty_address_values(spec: Fields) -> Iterator[SpecWarning]:
    for address, path in _items(spec, "spec", "addresses"):
        yield from _nulls(address, path, _EXPIRY)


def _in_rule(rule: Fields, path: str) -> Iterator[SpecWarning]:
    written = rule["ipProtocol"]
    protocol = canonical_protocol(written if isinstance(written, str) else int(written))
    if protocol in PORT_PROTOCOLS | ICMP_PROTOCOLS and not rule.get("ports"):
        yield from _nulls(rule, path, _PORTS if protocol in PORT_PROTOCOLS else _ICMP)
    yield from _nulls(rule, path, _EXPIRY)
    for target, at in _items(rule, path, "addressSets"):
        yield from _nulls(target, at, _NAMESPACE)
    for pair, at in _items(rule, path, "userIDGroupPairs"):
        yield from _in_tags(pair.get("groupTags"), f"{at}.groupTags")
        yield from _null_choices(pair, at, _GROUP)
        if pair.get("groupID") or pair.get("groupName"):
            yield from _nulls(pair, at, _ACCOUNT)
        yield from _in_reference(pair.get("groupRef"), f"{at}.groupRef")
        selector, at = pair.get("groupSelector"), f"{at}.groupSelector"
        yield from _nulls(selector, at, _NAMESPACE)
        yield from _in_selector(selector, at, "every SecurityGroup of the namespace")


def _in_reference(reference: Fields | None, path: str) -> Iterator[SpecWarning]:
    if reference:
        yield from _nulls(reference["from"], f"{path}.from", _NAMESPACE)


def _in_tags(tags: Fields | None, path: str) -> Iterator[SpecWarning]:
    yield from _nulls(tags, path, dict.fromkeys(tags or (), "the other tags alone decide"))


def _in_selector(selector: Fields | None, path: str, everything: str) -> Iterator[SpecWarning]:
    """A selector without matchLabels and matchExpressions says "all" outright."""
    if not selector:
        return
    labels = selector.get("matchLabels") or {}
    for key, value in labels.items():
        if value is None:
            yield _warning(f"{path}.matchLabels.{key}", _TERMS["matchLabels"])
    if selector.get("matchExpressions") or any(value is not None for value in labels.values()):
        yield from _nulls(selector, path, _TERMS)
    elif written := [key for key in _TERMS if key in selector]:
        message = (
            f"it has no terms, so it matches {everything}: give it labels with values, or remove"
            f" {' and '.join(written)} if that is meant"
        )
        yield SpecWarning(Code.SELECTS_EVERYTHING, path, message)


def _items(fields: Fields, path: str, key: str) -> Iterator[tuple[Fields, str]]:
    return ((item, f"{path}.{key}[{index}]") for index, item in enumerate(fields.get(key) or ()))


def _nulls(fields: Fields | None, path: str, effects: Mapping[str, str]) -> Iterator[SpecWarning]:
    for key, value in (fields or {}).items():
        if value is None and key in effects:
            yield _warning(f"{path}.{key}", effects[key])


def _null_choices(fields: Fields, path: str, effects: Mapping[str, str]) -> Iterator[SpecWarning]:
    """Of several ways to say one thing, the others may be empty once one has a value."""
    if all(fields.get(key) is None for key in effects):
        yield from _nulls(fields, path, effects)


def _warning(path: str, effect: str) -> SpecWarning:
    message = f"it is empty and counts as omitted, so {effect}: give it a value, or remove it"
    return SpecWarning(Code.EMPTY_VALUE, path, message)
