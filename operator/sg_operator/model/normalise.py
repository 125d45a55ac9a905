"""Turns a spec into what it means: canonical one-peer rules, each of them once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from ipaddress import ip_address
from sys import intern
from typing import Any

from sg_operator.model import lookup
from sg_operator.model.declared import Declared, DeclaredRule, GroupName, ObjectRef, Reference
from sg_operator.model.rule import SELF, Direction, Peer, PeerKind, Traffic
from sg_operator.model.spec.checks import ports_of
from sg_operator.model.spec.group import Spec
from sg_operator.model.spec.parse import parse_spec, parse_with_rules
from sg_operator.model.spec.rule_set import RuleSetSpec, RuleTarget
from sg_operator.model.spec.rules import GroupPair, Permission, WrittenPeer

AnyPeer = Peer | Reference | lookup.Lookup


def normalise(raw_spec: Mapping[str, Any]) -> Declared:
    """Raises InvalidSpecError for whatever the API server should have refused."""
    spec = parse_spec(raw_spec)
    pods = spec.pod_selector
    return replace(
        declared_rules(spec),
        name=_trimmed(spec.name),
        description=_trimmed(spec.description),
        vpc_id=spec.vpc_id,
        adopt=spec.adopt.meaning() if spec.adopt else None,
        keep=tuple(each.meaning() for each in spec.keep_rules),
        config_map_name=spec.export.config_map_name if spec.export else None,
        pod_selector=pods.model_dump(by_alias=True, exclude_defaults=True) if pods else None,
        vpc_ref=spec.vpc_ref.meaning() if spec.vpc_ref else None,
        vpc_tags=lookup.VpcTags.of(spec.vpc_tags) if spec.vpc_tags else None,
        tags={tag.key: tag.value for tag in spec.tags},
        accepts_rules_from=frozenset(spec.accept_rules_from),
    )


def normalise_rule_set(raw_spec: Mapping[str, Any]) -> Declared:
    """Raises InvalidSpecError likewise."""
    spec = parse_with_rules(RuleSetSpec, raw_spec)
    declared = declared_rules(spec)
    return replace(declared, target=_named_group(spec.target), vpc_id=spec.target.vpc_id)


def declared_rules(spec: Spec | RuleSetSpec) -> Declared:
    """What the two lists of rules declare by themselves."""
    rules: dict[object, DeclaredRule] = {}
    warnings: list[str] = []
    dates: dict[str, datetime] = {}
    for direction, entries in zip(Direction, (spec.ingress_rules, spec.egress_rules), strict=True):
        for index, entry in enumerate(entries):
            entry_path, end = f"spec.{direction}Rules[{index}]", entry.expires_at
            dates |= {f"{entry_path}.expiresAt": end} if end else {}
            ports = entry.ports or [ports_of(entry)]
            traffics = [Traffic.of(direction, entry.protocol, *each) for each in ports]
            for written, peer, step in _peers(entry):
                path = intern(f"{entry_path}.{step}")  # kept for each rule, and alike in all specs
                if warning := host_bits_warning(getattr(written, "cidr", None)):
                    warnings.append(f"{path}: {warning}")
                text = (written and written.description.strip()) or entry.description.strip()
                user_id = getattr(written, "user_id", None)
                for traffic in traffics:
                    rules.setdefault(
                        # In a shared VPC, one name can stand for a group of each account.
                        (traffic, peer, user_id if isinstance(peer, GroupName) else None, end),
                        DeclaredRule(traffic, peer, path, text, user_id, end),
                    )
    lookups = frozenset(e.peer for e in rules.values() if isinstance(e.peer, lookup.Lookup))
    omitted = frozenset(d for d in Direction if f"{d}_rules" not in spec.model_fields_set)
    return Declared(
        rules=tuple(rules.values()),
        warnings=tuple(warnings),
        lookups=lookups,
        dates=dates,
        omitted_directions=omitted,
    )


def _trimmed(text: str | None) -> str | None:
    return (text or "").strip() or None


def _peers(entry: Permission) -> Iterator[tuple[WrittenPeer | None, AnyPeer, str]]:
    """Each as it is written, in canonical form, and with its place in the entry."""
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
    for index, target in enumerate(entry.address_sets):
        yield None, lookup.AddressSetRef(target.name, target.namespace), f"addressSets[{index}]"
    if entry.vpc_cidrs:
        yield None, lookup.VpcBlocks(), "vpcCIDRs"


def _group_of(pair: GroupPair) -> AnyPeer:
    return pair.group_selector.meaning() if pair.group_selector else _named_group(pair)


def _named_group(way: GroupPair | RuleTarget) -> Peer | GroupName | lookup.GroupTags | ObjectRef:
    if way.group_id:
        return Peer(PeerKind.GROUP, way.group_id)
    if way.group_name:
        return GroupName(way.group_name.strip())
    if way.group_tags:
        return lookup.GroupTags.of(way.group_tags)
    return way.group_ref.meaning() if way.group_ref else SELF


def host_bits_warning(cidr: str | None) -> str | None:
    if cidr is None or cidr == (canonical := Peer.of_range(cidr).value):
        return None
    address, network = (ip_address(each.partition("/")[0]) for each in (cidr, canonical))
    if address == network:
        return None
    return (
        f"{cidr} has host bits set and means all of {canonical}: write that, or "
        f"{address}/{address.max_prefixlen} for the one host"
    )
