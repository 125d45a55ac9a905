"""A short way to write rules: `Allow("tcp 80-81", "10.0.0.0/24")`, `Allow("all", "ref web")`."""

from typing import NamedTuple

from tests.support.world import NAMESPACE


class Allow(NamedTuple):
    service: str  # "tcp 80", "udp 80-82", "icmp" or "all"
    peer: str  # a network, "self", "ref OBJECT", "tier LABEL" or "name GROUP"
    text: str = ""
    direction: str = "ingress"

    @property
    def traffic(self):
        protocol, _, ports = self.service.partition(" ")
        if not ports:
            return {"all": "-1"}.get(protocol, protocol), -1, -1
        numbers = ports.split("-")
        return protocol, int(numbers[0]), int(numbers[-1])


def key_of(name):
    """Objects are called "name" or "namespace/name"."""
    namespace, _, name = name.rpartition("/")
    return namespace or NAMESPACE, name


def name_of(key):
    return "/".join(key).removeprefix(f"{NAMESPACE}/")


def spec_of(rules, tags, group_name):
    spec = {"name": group_name} if group_name else {}
    if tags:
        spec["tags"] = [{"key": key, "value": value} for key, value in tags.items()]
    for each in rules:
        spec.setdefault(f"{each.direction}Rules", []).append(_rule(each))
    return spec


def _rule(rule):
    protocol, low, high = rule.traffic
    field, entry = _peer(rule.peer)
    entry |= {"description": rule.text} if rule.text else {}
    return {"ipProtocol": protocol, "fromPort": low, "toPort": high, field: [entry]}


def _peer(peer):
    match peer.split():
        case ["self"]:
            pair = {}
        case ["ref", name]:
            pair = {
                "groupRef": {"from": dict(zip(("namespace", "name"), key_of(name), strict=True))}
            }
        case ["tier", tier]:
            pair = {"groupSelector": {"matchLabels": {"tier": tier}}}
        case ["name", name]:
            pair = {"groupName": name}
        case _ if ":" in peer:
            return "ipv6Ranges", {"cidrIPv6": peer}
        case _:
            return "ipRanges", {"cidrIP": peer}
    return "userIDGroupPairs", pair
