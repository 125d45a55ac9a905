"""Turns a spec into what it means: canonical one-peer rules, each of them once."""

from collections.abc import Iterator, Mapping
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Any

from sg_operator.model.declared import Declared, DeclaredRule, GroupName, Reference
from sg_operator.model.rule import SELF, Direction, Peer, PeerKind, Traffic
from sg_operator.model.spec.checks import ports_of
from sg_operator.model.spec.group import GroupPair, Permission, Spec, WrittenPeer
from sg_operator.model.spec.parse import parse_spec


def normalise(raw_spec: Mapping[str, Any]) -> Declared:
    """Raises InvalidSpecError for whatever the API server should have refused."""
    spec = parse_spec(raw_spec)
    rules: dict[tuple[Traffic, Peer | Reference, str | None], DeclaredRule] = {}
    warnings = []
    for traffic, permission, permission_path in _permissions(spec):
        for written, peer, step, user_id in _peers(permission):
            path = f"{permission_path}.{step}"
            if warning := _host_bits_warning(written, peer):
                warnings.append(f"{path}: {warning}")
            rules.setdefault(
                # In a shared VPC, one name can stand for a group of each account.
                (traffic, peer, user_id if isinstance(peer, GroupName) else None),
                DeclaredRule(traffic, peer, path, written.description.strip(), user_id),
            )
    pods = spec.pod_selector
    return Declared(
        name=_trimmed(spec.name),
        description=_trimmed(spec.description),
        vpc_id=spec.vpc_id,
        adopt=spec.adopt.meaning() if spec.adopt else None,
        keep=tuple(each.meaning() for each in spec.keep_rules),
        config_map_name=spec.export.config_map_name if spec.export else None,
        pod_selector=pods.model_dump(by_alias=True, exclude_defaults=True) if pods else None,
        vpc_ref=spec.vpc_ref.meaning() if spec.vpc_ref else None,
        tags={tag.key: tag.value for tag in spec.tags},
        rules=tuple(rules.values()),
        warnings=tuple(warnings),
    )


def _trimmed(text: str | None) -> str | None:
    return (text or "").strip() or None


def _permissions(spec: Spec) -> Iterator[tuple[Traffic, Permission, str]]:
    for direction, rules in zip(Direction, (spec.ingress_rules, spec.egress_rules), strict=True):
        for index, each in enumerate(rules):
            traffic = Traffic.of(direction, each.protocol, *ports_of(each))
            yield traffic, each, f"spec.{direction}Rules[{index}]"


def _peers(
    permission: Permission,
) -> Iterator[tuple[WrittenPeer, Peer | Reference, str, str | None]]:
    """Each entry with its canonical peer, its place in the rule and its account, if it has one."""
    for index, ipv4 in enumerate(permission.ip_ranges):
        peer = Peer(PeerKind.IPV4, str(IPv4Network(ipv4.cidr, strict=False)))
        yield ipv4, peer, f"ipRanges[{index}]", None
    for index, ipv6 in enumerate(permission.ipv6_ranges):
        peer = Peer(PeerKind.IPV6, str(IPv6Network(ipv6.cidr, strict=False)))
        yield ipv6, peer, f"ipv6Ranges[{index}]", None
    for index, listed in enumerate(permission.prefix_lists):
        yield listed, Peer(PeerKind.PREFIX_LIST, listed.id), f"prefixListIDs[{index}]", None
    for index, pair in enumerate(permission.group_pairs):
        yield pair, _group_of(pair), f"userIDGroupPairs[{index}]", pair.user_id


def _group_of(pair: GroupPair) -> Peer | Reference:
    if pair.group_id:
        return Peer(PeerKind.GROUP, pair.group_id)
    if pair.group_name:
        return GroupName(pair.group_name.strip())
    if written := pair.group_ref or pair.group_selector:
        return written.meaning()
    return SELF


def _host_bits_warning(written: WrittenPeer, peer: Peer | Reference) -> str | None:
    cidr = getattr(written, "cidr", None)
    if not (cidr and isinstance(peer, Peer)) or cidr == peer.value:
        return None
    address, network = (ip_address(each.partition("/")[0]) for each in (cidr, peer.value))
    if address == network:
        return None
    return (
        f"{cidr} has host bits set and means all of {peer.value}: write that, or "
        f"{address}/{address.max_prefixlen} for the one host"
    )
