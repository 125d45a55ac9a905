"""`reach` and `audit` against the packet oracle, on generated accounts."""

from functools import cache
from ipaddress import ip_address, ip_network
from itertools import count, product
from typing import NamedTuple

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sg_operator.analysis.audit.findings import Kind, Limits, audit
from sg_operator.analysis.audit.open_ports import openings
from sg_operator.analysis.firewall import Firewall
from sg_operator.analysis.reach.judge import INTERNET, Endpoint, NoCommonVersion, judge
from sg_operator.model.live import Interface, LiveGroup, LiveRule
from sg_operator.model.rule import Direction, Peer, PeerKind, Rule, Traffic
from tests.promises.judge.oracle import Packet, Permission

GROUPS = "sg-a", "sg-b", "sg-c"
BLOCKS = "10.0.0.0/23", "2600::/63"  # of the VPC
V4 = "0.0.0.0/0", "0.0.0.0/1", "128.0.0.0/1", "128.0.0.0/2", "192.0.0.0/3", "8.0.0.0/8"
V4 += "10.0.0.0/8", "10.0.0.0/23", "10.0.0.0/24", "10.0.1.0/24"
V6 = "::/0", "::/1", "8000::/1", "2000::/3", "2600::/63", "2600::/64", "2600:0:0:1::/64"
# One probe in each region that those networks and ports divide the space into.
INSIDE = "10.0.0.1", "10.0.1.1", "2600::1", "2600:0:0:1::1"
PUBLIC = "1.0.0.1", "8.0.0.1", "128.0.0.1", "193.0.0.1", "2400::1", *INSIDE[2:]
ADDRESSES = (*INSIDE[:2], *PUBLIC, "10.1.0.1", "224.0.0.1", "4000::1", "fd00::1")
PORTS = range(79, 84)
SERVICES = [*product(("tcp", "udp"), PORTS), ("icmp", 8), ("icmp", 0), ("icmp", 3), ("50", 0)]
SERVICES += [("51", 0)]
SPANS = (80, 80), (81, 81), (82, 82), (80, 81), (81, 82), (80, 82), (0, 65535)
TRAFFIC = [("tcp", *each) for each in SPANS] * 2 + [("udp", 80, 81), ("udp", 0, 65535)]
TRAFFIC += [("icmp", 8, -1), ("icmp", 0, -1), ("icmp", -1, -1), ("50", -1, -1)]
TRAFFIC += [("-1", -1, -1)] * 3

examples = settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def some(values, least=0, most=3):
    return st.lists(st.sampled_from(values), min_size=least, max_size=most, unique=True)


def permissions(*directions):
    peers = *V4, *V6, *GROUPS, "pl-4", "pl-6"
    every = product(directions, TRAFFIC, peers)
    return some([Permission(way, *traffic, peer) for way, traffic, peer in every], 4, 16)


lists = st.fixed_dictionaries({"pl-4": some(V4), "pl-6": some(V6)})


def firewall_of(rules, entries):
    """A rule's ID is its place in its group."""

    def live(place, permission):
        direction, protocol, low, high, peer = permission
        kind = {"sg-": PeerKind.GROUP, "pl-": PeerKind.PREFIX_LIST}.get(peer[:3])
        traffic = Traffic.of(Direction(direction), protocol, low, high)
        return LiveRule(
            str(place), Rule(traffic, Peer(kind, peer) if kind else Peer.of_range(peer))
        )

    return Firewall(
        {each: LiveGroup(each, each, "", "vpc-1", "1", "", {}) for each in GROUPS},
        {group: [live(*each) for each in enumerate(its)] for group, its in rules.items()},
        {list_id: [Peer.of_range(each) for each in its] for list_id, its in entries.items()},
    )


def admits(permission, entries, packet):
    peers = entries.get(permission.peer, [permission.peer])
    return any(permission._replace(peer=each).admits(packet) for each in peers)


@cache
def version(address):
    return ip_address(address).version


class Party(NamedTuple):
    """An end, for the product and for the oracle."""

    end: Endpoint
    groups: tuple[str, ...]
    addresses: tuple[str, ...]


def of_interface(groups, addresses):
    interface = Interface("eni-1", "interface", "", frozenset(groups), addresses=tuple(addresses))
    return Party(Endpoint.of_interface(interface), groups, addresses)


def of_range(cidr):
    inside = [each for each in ADDRESSES if ip_address(each) in ip_network(cidr)]
    return Party(Endpoint(cidr, frozenset(), [Peer.of_range(cidr)]), (), inside)


def of_group(group):
    return Party(
        Endpoint(group, frozenset([group]), [*map(Peer.of_range, BLOCKS)]), [group], INSIDE
    )


interfaces = st.builds(of_interface, some(GROUPS, 1), some(INSIDE, 1))
members = interfaces | st.sampled_from(GROUPS).map(of_group)
strangers = st.just(Party(INTERNET, (), PUBLIC)) | st.sampled_from(V4 + V6).map(of_range)


def expected(rules, entries, source, target, protocol, port):
    """Allowed if every packet of one IP version passes, and blocked if no packet does."""

    def fates(near, far, direction, family):
        if not near.groups:
            return [True]
        return [
            any(
                admits(permission, entries, Packet(direction, protocol, port, address, far_group))
                for group in near.groups
                for permission in rules[group]
                for far_group in (None, *far.groups)
            )
            for address in far.addresses
            if version(address) == family
        ]

    versions = [
        [
            leaves and enters
            for leaves in fates(source, target, "egress", family)
            for enters in fates(target, source, "ingress", family)
        ]
        for family in ((4,) if protocol == "icmp" else (4, 6))
    ]
    if not any(versions):
        return None
    if any(each and all(each) for each in versions):
        return "allowed"
    return "depends" if any(map(any, versions)) else "blocked"


@settings(examples, max_examples=80)
@given(
    st.fixed_dictionaries(dict.fromkeys(GROUPS, permissions("ingress", "egress"))),
    lists,
    st.lists(members, min_size=2, max_size=2),
    strangers,
)
def test_reach_agrees_with_the_oracle(rules, entries, inside, stranger):
    firewall = firewall_of(rules, entries)
    for (source, target), (protocol, port) in product(
        (inside, inside[::-1], (stranger, inside[0]), (inside[0], stranger)), SERVICES
    ):
        service = Traffic.of(Direction.INGRESS, protocol, port, -1 if protocol == "icmp" else port)
        try:
            result = str(judge(firewall, [source.end], [target.end], service).result)
        except NoCommonVersion:
            result = None
        assert result == expected(rules, entries, source, target, protocol, port), service


def listed(kind, firewall, allowed=()):
    found = audit(firewall, ["sg-a"], Limits(allowed, 60))
    return {int(live.id) for each in found if each.kind is kind for live in each.rules}


@cache
def passing(permission):
    every = product(SERVICES, ADDRESSES, (None, *GROUPS))
    packets = (Packet(permission.direction, *service, *far) for service, *far in every)
    return frozenset(filter(permission.admits, packets))


@examples
@given(permissions("ingress") | permissions("ingress", "egress"), lists)
def test_the_redundant_rules_can_all_go_and_then_no_other_can(rules, entries):
    def traffic(places):
        its = (rules[each] for each in places)
        pieces = (e._replace(peer=peer) for e in its for peer in entries.get(e.peer, [e.peer]))
        return frozenset().union(*map(passing, pieces))

    every = set(range(len(rules)))
    kept = every - listed(Kind.REDUNDANT, firewall_of({"sg-a": rules}, entries))
    assert traffic(kept) == traffic(every)
    for place in kept:  # but for a list that is still empty
        assert not traffic([place]) or traffic(kept - {place}) != traffic(every), rules[place]


@examples
@given(permissions("ingress") | permissions("ingress", "egress"), lists, some([80, 81, 82]))
def test_open_to_internet_has_the_ports_that_admit_every_public_address(rules, entries, allowed):
    opened, causes = set(), set()
    for protocol, port, family in product(("tcp", "udp"), set(PORTS) - set(allowed), (4, 6)):
        packets = (
            Packet("ingress", protocol, port, e, None) for e in PUBLIC if version(e) == family
        )
        admitting = [
            {place for place, each in enumerate(rules) if admits(each, entries, packet)}
            for packet in packets
        ]
        if all(admitting):
            opened.add((protocol, port))
            causes.update(*admitting)
    firewall = firewall_of({"sg-a": rules}, entries)
    assert listed(Kind.OPEN_TO_INTERNET, firewall, allowed) == causes
    assert opened == {
        (traffic.protocol, port)
        for traffic, _ in openings(firewall, firewall.rules["sg-a"], allowed)
        for port in PORTS
        if traffic.from_port <= port <= traffic.to_port
    }


def test_a_thousand_overlapping_port_ranges_are_not_compared_port_by_port(monkeypatch):
    rules = [Permission("ingress", "tcp", low, low + 50, "10.0.0.0/8") for low in range(1000)]
    firewall, covers, calls = firewall_of({"sg-a": rules}, {}), Traffic.covers, count()
    monkeypatch.setattr(Traffic, "covers", lambda *both: (next(calls), covers(*both))[1])
    assert len(listed(Kind.REDUNDANT, firewall)) > 970
    assert next(calls) < 100 * len(rules)
