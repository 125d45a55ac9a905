"""Which packets a raw spec allows, and which a group in EC2 lets through.

It imports nothing from the operator, and never asks whether two rules overlap: it tries packets.
"""

from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address, ip_network
from itertools import product
from typing import NamedTuple

OWNER_TAGS = ("sg-operator.dev/cluster", "sg-operator.dev/namespace", "sg-operator.dev/name")
MANAGED_TAG = "sg-operator.dev/managed"

# One probe in each region that the machine's ports and networks divide the space into.
PORTS = range(79, 86)
SERVICES = [*product(("tcp", "udp"), PORTS), ("icmp", 8), ("icmp", 0), ("50", 0)]
ADDRESSES = (
    *("10.0.0.1", "10.0.0.129", "10.0.1.1", "10.0.2.1", "10.1.0.1", "192.0.2.1"),
    *("2001:db8::1", "2001:db8:1::1", "2001:db9::1"),
)
_PROTOCOLS = {"6": "tcp", "17": "udp", "1": "icmp", "all": "-1"}


class Packet(NamedTuple):
    direction: str
    protocol: str
    port: int  # for ICMP, the type
    address: str  # of the far end
    group_id: str | None  # a group that the far end is in


class Permission(NamedTuple):
    direction: str
    protocol: str
    low: int
    high: int
    peer: str  # a network or a group ID

    def admits(self, packet):
        if packet.direction != self.direction or self.protocol not in ("-1", packet.protocol):
            return False
        if self.protocol in ("tcp", "udp") and not self.low <= packet.port <= self.high:
            return False
        if self.protocol == "icmp" and self.low not in (-1, packet.port):
            return False
        if "/" in self.peer:
            return _contains(self.peer, packet.address)
        return self.peer == packet.group_id


class Entry(NamedTuple):
    """A rule in EC2."""

    permission: Permission
    description: str
    managed: bool


@dataclass(frozen=True)
class Group:
    """A group as it truly is, whatever reads show."""

    id: str
    name: str
    tags: dict[str, str]
    rules: dict[str, Entry]  # by rule ID

    @property
    def owner(self):
        return tuple(self.tags.get(key) for key in OWNER_TAGS)

    @property
    def permissions(self):
        return {each.permission for each in self.rules.values()}


def packets(group_ids):
    for direction, (protocol, port), address, group_id in product(
        ("ingress", "egress"), SERVICES, ADDRESSES, (None, *group_ids)
    ):
        yield Packet(direction, protocol, port, address, group_id)


def admitted(permissions, among):
    return {packet for packet in among if any(each.admits(packet) for each in permissions)}


class Reading:
    """What one object's spec means, given the objects of one moment and the groups that exist."""

    def __init__(self, key, objects, groups, cluster):
        self._key = key
        self._objects = objects
        self._groups = groups.values()
        self._cluster = cluster
        self.descriptions = {}  # by permission
        self.dangling = []  # permissions whose peer has no group, with "?" for it
        spec = objects[key]["spec"]
        for direction in ("ingress", "egress"):
            for rule in spec.get(f"{direction}Rules", ()):
                self._read(direction, rule)

    @property
    def permissions(self):
        return set(self.descriptions)

    def _read(self, direction, rule):
        traffic = direction, *_service(rule)
        for peer, entry in self._peers(rule):
            if peer is None:
                self.dangling.append(Permission(*traffic, "?"))
            else:
                text = entry.get("description", "").strip()
                self.descriptions.setdefault(Permission(*traffic, peer), text)

    def _peers(self, rule):
        for field, address in (("ipRanges", "cidrIP"), ("ipv6Ranges", "cidrIPv6")):
            for entry in rule.get(field, ()):
                yield str(ip_network(entry[address], strict=False)), entry
        for pair in rule.get("userIDGroupPairs", ()):
            for group_id in self._groups_meant_by(pair):
                yield group_id, pair

    def _groups_meant_by(self, pair):
        namespace = self._key[0]
        if "groupID" in pair:
            return [pair["groupID"]]
        if "groupName" in pair:
            name = pair["groupName"].lower()
            return [next((each.id for each in self._groups if each.name.lower() == name), None)]
        if "groupRef" in pair:
            target = pair["groupRef"]["from"]
            return [self._group_of((target.get("namespace", namespace), target["name"]))]
        if "groupSelector" in pair:
            selector = pair["groupSelector"]
            return [
                self._group_of(key)
                for key, body in self._objects.items()
                if key[0] == selector.get("namespace", namespace)
                and selector["matchLabels"].items() <= body["metadata"].get("labels", {}).items()
            ]
        return [self._group_of(self._key)]

    def _group_of(self, key):
        return next((each.id for each in self._groups if each.owner == (self._cluster, *key)), None)


def _service(rule):
    protocol = str(rule["ipProtocol"]).lower()
    protocol = _PROTOCOLS.get(protocol, protocol)
    if protocol in ("tcp", "udp"):
        return protocol, rule["fromPort"], rule.get("toPort", rule["fromPort"])
    if protocol == "icmp":
        return protocol, rule.get("fromPort", -1), rule.get("toPort", -1)
    return protocol, -1, -1


@cache
def _contains(network, address):
    return ip_address(address) in ip_network(network)
