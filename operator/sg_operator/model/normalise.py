"""Turns a spec into what it means: canonical one-peer rules, each of them once."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from ipaddress import ip_address
from operator import attrgetter
from sys import intern
from typing import Any, TypeVar

from sg_operator.model import lookup
from sg_operator.model.declared import (
    Declared,
    DeclaredRule,
    FieldError,
    GroupName,
    InvalidSpecError,
    ObjectRef,
    Reference,
    Refusal,
)
from sg_operator.model.mistakes.empty_values import empty_rule_values
from sg_operator.model.mistakes.warnings import refusals_among
from sg_operator.model.rule import SELF, Direction, Peer, PeerKind, Traffic
from sg_operator.model.spec.checks import ports_of
from sg_operator.model.spec.group import Spec
from sg_operator.model.spec.parse import causes_by_part, check_size, parse_with_refusals
from sg_operator.model.spec.rule_set import RuleSetSpec, RuleTarget
from sg_operator.model.spec.rules import GroupPair, Permission, WrittenPeer

AnyPeer = Peer | Reference | lookup.Lookup
RawSpec = Mapping[str, Any]
WithRules = TypeVar("WithRules", bound=Spec | RuleSetSpec)

MAX_RULE_TAG_KEYS = 100
MAX_BYTES_WITH_RULE_TAGS = 900_000

# Of two rules that differ in no more than these fields, the first stands for both.
_INCIDENTAL = "path", "description", "user_id"
_meaning_of = attrgetter(*(name for name in DeclaredRule._fields if name not in _INCIDENTAL))


def normalise(raw_spec: RawSpec, with_nulls: RawSpec | None = None) -> Declared:
    """Validate a SecurityGroup's spec, and return what it declares.

    Raises InvalidSpecError if the spec as a whole cannot be read. `with_nulls` is the same spec
    with the nulls that the API server dropped, if they are known.
    """
    spec, refusals = _parse(Spec, raw_spec, with_nulls)
    pods = spec.pod_selector
    return replace(
        declared_rules(spec, refusals),
        name=_trimmed(spec.name),
        description=_trimmed(spec.description),
        vpc_id=spec.vpc_id,
        max_rules=spec.max_rules,
        adopt=spec.adopt.meaning() if spec.adopt else None,
        keep=tuple(entry.meaning() for entry in spec.keep_rules),
        config_map_name=spec.export.config_map_name if spec.export else None,
        pod_selector=pods.model_dump(by_alias=True, exclude_defaults=True) if pods else None,
        vpc_ref=spec.vpc_ref.meaning() if spec.vpc_ref else None,
        vpc_tags=lookup.VpcTags.of(spec.vpc_tags) if spec.vpc_tags else None,
        tags={tag.key: tag.value for tag in spec.tags},
        accepts_rules_from=tuple(sorted(set(spec.accept_rules_from))),
    )


def normalise_rule_set(raw_spec: RawSpec, with_nulls: RawSpec | None = None) -> Declared:
    """The same as `normalise`, for a rule set's spec."""
    spec, refusals = _parse(RuleSetSpec, raw_spec, with_nulls)
    declared = declared_rules(spec, refusals)
    return replace(declared, target=_named_group(spec.target), vpc_id=spec.target.vpc_id)


def declared_rules(spec: Spec | RuleSetSpec, refusals: Sequence[Refusal]) -> Declared:
    """Flatten a spec's entries into one rule for each port range and peer, without repeats.

    The rules of a part that `refusals` names are marked as refused. The result has only the fields
    that follow from the two lists of rules.
    """
    rules: dict[object, DeclaredRule] = {}
    warnings: list[str] = []
    dates: dict[str, datetime] = {}
    causes = causes_by_part(refusals)
    for direction, entry, entry_path in _entries(spec):
        end = entry.expires_at
        if end:
            dates[f"{entry_path}.expiresAt"] = end
        tags = (
            tuple(sorted({tag.key: tag.value for tag in entry.tags}.items())) if entry.tags else ()
        )
        ports = entry.ports or [ports_of(entry)]
        traffics = [Traffic.of(direction, entry.protocol, *port_range) for port_range in ports]
        for written, peer, step in _peers(entry):
            path = intern(f"{entry_path}.{step}")  # kept for each rule, and alike in all specs
            given: Mapping[str, Any] = (
                vars(written) if isinstance(written, WrittenPeer) else {"cidr": written}
            )
            if warning := host_bits_warning(given.get("cidr")):
                warnings.append(f"{path}: {warning}")
            text = given.get("description", "").strip() or entry.description.strip()
            user_id = given.get("user_id")
            refusal = causes.get(path) or causes.get(entry_path)
            vpc = _peer_vpc(written) if isinstance(written, GroupPair) else None
            # In a shared VPC, one name can stand for a group of each account.
            account = user_id if isinstance(peer, GroupName) else None
            for traffic in traffics:
                rule = DeclaredRule(traffic, peer, path, text, user_id, end, refusal, vpc, tags)
                rules.setdefault((_meaning_of(rule), account), rule)
    lookups = dict.fromkeys(
        declared.peer for declared in rules.values() if isinstance(declared.peer, lookup.Lookup)
    )
    omitted = tuple(
        direction for direction in Direction if f"{direction}_rules" not in spec.model_fields_set
    )
    return Declared(
        rules=tuple(rules.values()),
        warnings=tuple(warnings),
        lookups=tuple(lookups),
        dates=dates,
        omitted_directions=omitted,
        refusals=tuple(refusal.error for refusal in refusals),
    )


def _parse(
    model: type[WithRules], raw_spec: RawSpec, with_nulls: RawSpec | None
) -> tuple[WithRules, list[Refusal]]:
    """Parse a spec, and return it with the errors that each refuse only one part of it."""
    check_size(raw_spec)
    spec, unknown = parse_with_refusals(model, raw_spec)
    empty = refusals_among(empty_rule_values(with_nulls or raw_spec))
    entries = {path: entry for _, entry, path in _entries(spec) if entry.tags or entry.group_pairs}
    _check_room_for_tags(entries.values(), raw_spec)
    return spec, [*unknown, *empty, *_unfindable_peers(entries), *_clashing_tags(entries)]


def _check_room_for_tags(entries: Iterable[Permission], raw_spec: RawSpec) -> None:
    """Refuse a spec beside which status could not record the keys of the rules' tags."""
    keys = {tag.key for entry in entries for tag in entry.tags}
    if len(keys) > MAX_RULE_TAG_KEYS:
        message = (
            f"its rules' tags have {len(keys)} different keys: use at most {MAX_RULE_TAG_KEYS}"
        )
        raise InvalidSpecError(FieldError("spec", message))
    if keys and len(json.dumps(raw_spec, separators=(",", ":"))) > MAX_BYTES_WITH_RULE_TAGS:
        message = (
            f"with tags on its rules, it must stay within {MAX_BYTES_WITH_RULE_TAGS:,} bytes of"
            " JSON: move common tags to --default-rule-tags, or split the group"
        )
        raise InvalidSpecError(FieldError("spec", message))


def _clashing_tags(entries: Mapping[str, Permission]) -> Iterator[Refusal]:
    """Refuse each entry that gives a key two values. CEL cannot afford to, in so many entries."""
    for path, entry in entries.items():
        if len({tag.key for tag in entry.tags}) < len(set(entry.tags)):
            message = "a key is given twice with different values: keep one of them"
            yield Refusal(path, FieldError(f"{path}.tags", message))


def _entries(spec: Spec | RuleSetSpec) -> Iterator[tuple[Direction, Permission, str]]:
    """Each entry of the two lists of rules, with its direction and its path."""
    for direction, entries in zip(Direction, (spec.ingress_rules, spec.egress_rules), strict=True):
        for index, entry in enumerate(entries):
            yield direction, entry, f"spec.{direction}Rules[{index}]"


def _unfindable_peers(entries: Mapping[str, Permission]) -> Iterator[Refusal]:
    """Refuse each peer that is given by name or tags, and whose VPC is peered or unclear.

    A name or tags find a group only in this group's VPC.
    """
    for entry_path, entry in entries.items():
        for index, pair in enumerate(entry.group_pairs):
            if not (pair.group_name or pair.group_tags):
                continue
            path = f"{entry_path}.userIDGroupPairs[{index}]"
            if pair.vpc_peering_connection_id:
                message = "a name or tags find no group in a peered VPC: give the peer's groupID"
                yield Refusal(path, FieldError(f"{path}.vpcPeeringConnectionID", message))
            elif pair.vpc_id and pair.vpc_ref:
                message = "the VPC is named in two ways: keep one, or give the peer's groupID"
                yield Refusal(path, FieldError(f"{path}.vpcRef", message))
            elif (pair.vpc_id, pair.vpc_ref) != (None, None) and not _peer_vpc(pair):
                message = "it names no VPC: name one, remove it, or give the peer's groupID"
                field = "vpcRef" if pair.vpc_ref else "vpcID"
                yield Refusal(path, FieldError(f"{path}.{field}", message))


def _peer_vpc(pair: GroupPair) -> str | ObjectRef | None:
    """The VPC in which the entry expects its groupName or groupTags to be looked up."""
    if not (pair.group_name or pair.group_tags):
        return None
    if pair.vpc_ref and (target := pair.vpc_ref.target) and target.name:
        return ObjectRef(target.name, target.namespace or None)
    return pair.vpc_id or None


def _trimmed(text: str | None) -> str | None:
    return (text or "").strip() or None


def _peers(entry: Permission) -> Iterator[tuple[WrittenPeer | str | None, AnyPeer, str]]:
    """Each peer of an entry: as it is written, in canonical form, and its path in the entry.

    The short forms come last, so that a peer which is written twice keeps its own description.
    """
    for index, ipv4 in enumerate(entry.ip_ranges):
        yield ipv4, Peer.of_range(ipv4.cidr), f"ipRanges[{index}]"
    for index, ipv6 in enumerate(entry.ipv6_ranges):
        yield ipv6, Peer.of_range(ipv6.cidr), f"ipv6Ranges[{index}]"
    for index, listed in enumerate(entry.prefix_lists):
        by_name = lookup.PrefixListName((listed.name or "").strip())
        peer = Peer(PeerKind.PREFIX_LIST, listed.id) if listed.id else by_name
        yield listed, peer, f"prefixListIDs[{index}]"
    for index, pair in enumerate(entry.group_pairs):
        yield pair, _group_of(pair), f"userIDGroupPairs[{index}]"
    for index, cidr in enumerate(entry.cidrs):
        yield cidr, Peer.of_range(cidr), f"cidrs[{index}]"
    for index, group in enumerate(entry.groups):
        namespace, _, name = group.rpartition("/")
        yield None, ObjectRef(name, namespace or None), f"groups[{index}]"
    for index, target in enumerate(entry.address_sets):
        yield None, lookup.AddressSetRef(target.name, target.namespace), f"addressSets[{index}]"
    if entry.vpc_cidrs:
        yield None, lookup.VpcBlocks(), "vpcCIDRs"


def _group_of(pair: GroupPair) -> AnyPeer:
    """The peer that an item of `userIDGroupPairs` means."""
    return pair.group_selector.meaning() if pair.group_selector else _named_group(pair)


def _named_group(
    written: GroupPair | RuleTarget,
) -> Peer | GroupName | lookup.GroupTags | ObjectRef:
    """The group that is given by ID, name, tags or reference. With none, it is the group itself."""
    if written.group_id:
        return Peer(PeerKind.GROUP, written.group_id)
    if written.group_name:
        return GroupName(written.group_name.strip())
    if written.group_tags:
        return lookup.GroupTags.of(written.group_tags)
    return written.group_ref.meaning() if written.group_ref else SELF


def host_bits_warning(cidr: str | None) -> str | None:
    """The message for a CIDR with host bits set, which means more than it seems to, or None."""
    if cidr is None or cidr == (canonical := Peer.of_range(cidr).value):
        return None
    address, network = (ip_address(text.partition("/")[0]) for text in (cidr, canonical))
    if address == network:
        return None
    return (
        f"{cidr} has host bits set and means all of {canonical}: write that, or "
        f"{address}/{address.max_prefixlen} for the one host"
    )
