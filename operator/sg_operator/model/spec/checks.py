"""The conditions on a spec that a schema cannot state.

Each is written twice, side by side: in CEL for the API server and in Python for the operator.
The tests run one set of specs through both. CEL's cost budget allows checks on a rule or a tag,
but hardly any on a peer, of which the schema admits a million.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from sg_operator.model.base.names import OWNER_TAGS, PREFIX
from sg_operator.model.desired import MAX_PEERS
from sg_operator.model.rule import ANY, ICMP_PROTOCOLS, PORT_PROTOCOLS
from sg_operator.model.spec.address_set import AddressSetSpec, Source
from sg_operator.model.spec.formats import MAX_PORT, spellings_of
from sg_operator.model.spec.group import Spec
from sg_operator.model.spec.group_class import AllowedTarget
from sg_operator.model.spec.rule_set import RuleTarget
from sg_operator.model.spec.rules import PEER_LISTS, RULE_LISTS, GroupPair, Permission, PrefixList
from sg_operator.model.spec.sharing import Adopt, Keep
from sg_operator.model.spec.tags import Tag

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Validation:
    """What the API server needs of a check."""

    field: str  # the one to blame, such as .fromPort; empty for the whole object
    message: str
    cel: str


@dataclass(frozen=True, slots=True)
class Check(Validation, Generic[T]):
    holds: Callable[[T], bool]


def ports_of(rule: Permission) -> tuple[int, int]:
    """The two port fields, with what their omission means. _FROM, _TO and _CODE say the same."""
    first = ANY if rule.from_port is None else rule.from_port
    if rule.to_port is not None:
        return first, rule.to_port
    return first, ANY if rule.protocol in ICMP_PROTOCOLS else first


def _protocol_in(protocols: frozenset[str]) -> str:
    spellings = ", ".join(f"dyn({spelling!r})" for spelling in spellings_of(protocols))
    return f"(self.ipProtocol in [{spellings}])"


def _size(rule: str, key: str) -> str:
    return f"(has({rule}.{key}) ? size({rule}.{key}) : 0)"


def _peer_count(rule: str) -> str:
    """CEL for an entry's number of peers. A set, a selector and the VPC's blocks count as one."""
    blocks = f"(has({rule}.vpcCIDRs) && {rule}.vpcCIDRs ? 1 : 0)"
    return " + ".join([*(_size(rule, key) for key in PEER_LISTS), blocks])


_LISTS_PORTS = f"{_size('self', 'ports')} > 0"
_FROM = "(has(self.fromPort) ? self.fromPort : -1)"
_TO = f"(has(self.toPort) ? self.toPort : {_FROM})"
_CODE = "(has(self.toPort) ? self.toPort : -1)"
_HAS_PORTS = _protocol_in(PORT_PROTOCOLS)
_IS_ICMP = _protocol_in(ICMP_PROTOCOLS)
_WITH_PORT_FIELDS = PORT_PROTOCOLS | ICMP_PROTOCOLS
_NO_SPECIFIC_PORT = [(ANY, ANY), (0, 0), (0, MAX_PORT)]

_PERMISSION: tuple[Check[Permission], ...] = (
    Check(
        "",
        "a rule needs a peer: add an entry to groups, cidrs, ipRanges, ipv6Ranges, prefixListIDs, "
        "userIDGroupPairs or addressSets, set vpcCIDRs, or remove the rule",
        f"{_peer_count('self')} > 0",
        lambda r: r.has_peer,
    ),
    Check(
        ".ports",
        "only tcp and udp have ports: write a rule for each of those, or remove ports",
        f"{_HAS_PORTS} || !({_LISTS_PORTS})",
        lambda r: r.protocol in PORT_PROTOCOLS or not r.ports,
    ),
    Check(
        ".ports",
        "the ports are given in two ways: keep either ports, or fromPort and toPort",
        f"!({_LISTS_PORTS}) || !has(self.fromPort) && !has(self.toPort)",
        lambda r: not r.ports or (r.from_port, r.to_port) == (None, None),
    ),
    Check(
        ".fromPort",
        "tcp and udp need a port from 0 to 65535: set fromPort or ports, or for every port set "
        "fromPort 0 and toPort 65535",
        f"!{_HAS_PORTS} || {_LISTS_PORTS} || {_FROM} >= 0",
        lambda r: r.protocol not in PORT_PROTOCOLS or bool(r.ports) or ports_of(r)[0] >= 0,
    ),
    Check(
        ".toPort",
        "toPort is below fromPort: put the lower port first, or omit toPort for a single port",
        f"!{_HAS_PORTS} || {_FROM} <= {_TO}",
        lambda r: r.protocol not in PORT_PROTOCOLS or ports_of(r)[0] <= ports_of(r)[1],
    ),
    Check(
        ".fromPort",
        "for ICMP this is the type: write 0 to 255, or omit it for any type",
        f"!{_IS_ICMP} || {_FROM} <= 255",
        lambda r: r.protocol not in ICMP_PROTOCOLS or ports_of(r)[0] <= 255,
    ),
    Check(
        ".toPort",
        "for ICMP this is the code: write 0 to 255, or omit it for any code",
        f"!{_IS_ICMP} || {_CODE} <= 255",
        lambda r: r.protocol not in ICMP_PROTOCOLS or ports_of(r)[1] <= 255,
    ),
    Check(
        ".toPort",
        "an ICMP code needs a type: set fromPort to the type, or omit toPort",
        f"!{_IS_ICMP} || {_FROM} != -1 || {_CODE} == -1",
        lambda r: r.protocol not in ICMP_PROTOCOLS or ports_of(r)[0] != ANY or ports_of(r)[1] < 0,
    ),
    Check(
        ".fromPort",
        "this protocol ignores ports, so EC2 would open every port: write a tcp rule and a udp "
        "rule for these ports, or remove fromPort and toPort",
        f"{_HAS_PORTS} || {_IS_ICMP} || "
        + " || ".join(f"{_FROM} == {low} && {_TO} == {high}" for low, high in _NO_SPECIFIC_PORT),
        lambda r: r.protocol in _WITH_PORT_FIELDS or ports_of(r) in _NO_SPECIFIC_PORT,
    ),
)

_WAYS_TO_NAME = ("groupID", "groupName", "groupRef", "groupSelector")
_NAMED = " || ".join(f"has(self.{way})" for way in _WAYS_TO_NAME)


def _ways(pair: GroupPair) -> int:
    ways = pair.group_id, pair.group_name, pair.group_ref, pair.group_selector
    return sum(way is not None for way in ways)


# As one expression, these would pass CEL's budget.
_PAIR: tuple[Check[GroupPair], ...] = (
    Check(
        "",
        "the group is named in two ways: keep one of groupID, groupName, groupRef and "
        "groupSelector",
        " + ".join(f"(has(self.{way}) ? 1 : 0)" for way in _WAYS_TO_NAME) + " <= 1",
        lambda p: _ways(p) <= 1,
    ),
    Check(
        ".groupTags",
        "groupTags finds a group of this account by itself: remove the entry's other way to name "
        "a group, and its userID",
        f"!has(self.groupTags) || !({_NAMED} || has(self.userID))",
        lambda p: p.group_tags is None or not (_ways(p) or p.user_id),
    ),
    Check(
        ".self",
        "write self: true alone for this group, or name another group and leave self out",
        f"has(self.self) ? self.self != ({_NAMED} || has(self.groupTags)) : true",
        lambda p: p.itself is None or p.itself != bool(_ways(p) or p.group_tags),
    ),
)

_PREFIX_LIST: tuple[Check[PrefixList], ...] = (
    Check(
        "",
        "say which list is meant: give either prefixListID or prefixListName",
        "has(self.prefixListID) != has(self.prefixListName)",
        lambda listed: (listed.id is None) != (listed.name is None),
    ),
)

_TARGET_WAYS = ("groupID", "groupName", "groupTags", "groupRef")
_TARGET: tuple[Check[RuleTarget], ...] = (
    Check(
        "",
        "say which group is meant: give exactly one of groupID, groupName, groupTags and groupRef",
        " + ".join(f"(has(self.{way}) ? 1 : 0)" for way in _TARGET_WAYS) + " == 1",
        lambda t: [t.group_id, t.group_name, t.group_tags, t.group_ref].count(None) == 3,
    ),
    Check(
        ".vpcID",
        "vpcID only says where to look for groupName or groupTags: remove it",
        "!has(self.vpcID) || !has(self.groupID) && !has(self.groupRef)",
        lambda t: t.vpc_id is None or (t.group_id, t.group_ref) == (None, None),
    ),
)

_ALLOWED_TARGET: tuple[Check[AllowedTarget], ...] = (
    Check(
        "",
        "say which groups are allowed: give either groupID or groupTags",
        "has(self.groupID) != has(self.groupTags)",
        lambda allowed: (allowed.group_id is None) != (allowed.group_tags is None),
    ),
)

_ADOPT: tuple[Check[Adopt], ...] = (
    Check(
        "",
        "say which group to adopt: give either groupID or byName: true",
        "has(self.groupID) != (has(self.byName) && self.byName)",
        lambda adopt: (adopt.group_id is not None) != adopt.by_name,
    ),
)

_KEEP: tuple[Check[Keep], ...] = (
    Check(
        "",
        'say which rules to keep: give description, groupID or groupName; description "*" keeps '
        "every rule that others added, but not EC2's default egress",
        "has(self.description) || has(self.groupID) || has(self.groupName)",
        lambda keep: (keep.description, keep.group_id, keep.group_name) != (None, None, None),
    ),
)

_TAG: tuple[Check[Tag], ...] = (
    Check(
        ".key",
        "keys under aws: are reserved by AWS: choose another key",
        "!self.key.lowerAscii().startsWith('aws:')",
        lambda tag: tag.key[:4].lower() != "aws:",
    ),
    Check(
        ".key",
        f"keys under {PREFIX} are the operator's own: choose another key",
        # IAM's condition keys ignore case, so any spelling could pass for an ownership tag.
        f"!self.key.startsWith('{PREFIX}') && !(self.key.lowerAscii() in {list(OWNER_TAGS)})",
        lambda tag: not tag.key.startswith(PREFIX) and tag.key.lower() not in OWNER_TAGS,
    ),
)


def _folded_name(spec: Spec) -> str:
    return (spec.name or "").strip().lower()


_SPEC: tuple[Check[Spec], ...] = (
    Check(
        ".name",
        "the name is blank: write one, or omit the field for the default name",
        "!has(self.name) || self.name.trim() != ''",
        lambda spec: spec.name is None or _folded_name(spec) != "",
    ),
    Check(
        ".name",
        "EC2 refuses a name that starts with sg-: choose another name",
        "!has(self.name) || !self.name.trim().lowerAscii().startsWith('sg-')",
        lambda spec: not _folded_name(spec).startswith("sg-"),
    ),
    Check(
        ".name",
        "EC2 reserves the name default for the VPC's own group: choose another name, or adopt it",
        "!has(self.name) || has(self.adopt) || self.name.trim().lowerAscii() != 'default'",
        lambda spec: spec.adopt is not None or _folded_name(spec) != "default",
    ),
    Check(
        ".podSelector",
        "an empty selector would give the group to every pod: add matchLabels or matchExpressions",
        "!has(self.podSelector)"
        " || has(self.podSelector.matchLabels) && size(self.podSelector.matchLabels) > 0"
        " || has(self.podSelector.matchExpressions) && size(self.podSelector.matchExpressions) > 0",
        lambda spec: spec.pod_selector is None or bool(spec.pod_selector.meaning().requirements),
    ),
    Check(
        ".mode",
        "adopting needs a mode: set Observe to preview the changes, then Enforce",
        "!has(self.adopt) || has(self.mode)",
        lambda spec: spec.adopt is None or spec.mode is not None,
    ),
    Check(
        ".vpcRef",
        "the VPC is named in two ways: keep one of vpcID and vpcRef",
        "!has(self.vpcID) || !has(self.vpcRef)",
        lambda spec: spec.vpc_id is None or spec.vpc_ref is None,
    ),
    Check(
        ".vpcTags",
        "the VPC is named in two ways: keep one of vpcID, vpcRef and vpcTags",
        "!has(self.vpcTags) || !has(self.vpcID) && !has(self.vpcRef)",
        lambda spec: spec.vpc_tags is None or (spec.vpc_id, spec.vpc_ref) == (None, None),
    ),
    Check(
        ".tags",
        "a key is given twice with different values: keep one of them",
        "!has(self.tags) || self.tags.all(a, self.tags.all(b, a.key != b.key || "
        "(has(a.value) ? a.value : '') == (has(b.value) ? b.value : '')))",
        lambda spec: len({t.key for t in spec.tags}) == len({(t.key, t.value) for t in spec.tags}),
    ),
)


def _length(written: object) -> int:
    return len(written) if isinstance(written, list) else 0


def _rule_count(rule: Mapping[str, Any]) -> int:
    peers = int(rule.get("vpcCIDRs") is True)
    for key in rule.keys() & PEER_LISTS:
        peers += _length(rule[key])
    return peers * (_length(rule.get("ports")) or 1)


def _peer_limit(key: str) -> Check[Mapping[str, Any]]:
    def holds(raw_spec: Mapping[str, Any]) -> bool:
        rules = raw_spec[key] if _length(raw_spec.get(key)) else ()
        return sum(_rule_count(rule) for rule in rules if isinstance(rule, Mapping)) <= MAX_PEERS

    rule_count = f"({_peer_count('r')}) * ({_size('r', 'ports')} > 0 ? size(r.ports) : 1)"
    return Check(
        f".{key}",
        f"more than {MAX_PEERS} peers in one direction, counting each once for each of its ports: "
        "move addresses into a prefix list, or split the group",
        f"!has(self.{key}) || self.{key}.map(r, {rule_count}).sum() <= {MAX_PEERS}",
        holds,
    )


# Run on the parsed models.
_ADDRESS_SET: tuple[Check[AddressSetSpec], ...] = (
    Check(
        ".addresses",
        "this field is required, unless there is a source: add it",
        "has(self.addresses) || has(self.source)",
        lambda spec: spec.addresses is not None or spec.source is not None,
    ),
)
_SOURCE: tuple[Check[Source], ...] = (
    Check(
        ".refreshInterval",
        "too short: write 1m or more",
        "!has(self.refreshInterval) || duration(self.refreshInterval) >= duration('1m')",
        lambda source: source.interval_seconds >= 60,
    ),
)

CHECKS: Mapping[type[BaseModel], Sequence[Check[Any]]] = {
    Spec: _SPEC,
    Tag: _TAG,
    Permission: _PERMISSION,
    GroupPair: _PAIR,
    PrefixList: _PREFIX_LIST,
    RuleTarget: _TARGET,
    AllowedTarget: _ALLOWED_TARGET,
    Adopt: _ADOPT,
    Keep: _KEEP,
    AddressSetSpec: _ADDRESS_SET,
    Source: _SOURCE,
}
# Run on the raw spec, so that an oversized one is refused before its peers are parsed.
SIZE_CHECKS = tuple(_peer_limit(key) for key in RULE_LISTS)
