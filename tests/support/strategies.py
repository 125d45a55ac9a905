"""Hypothesis strategies: what a user may mean, and the many ways to write it."""

from ipaddress import ip_network

from hypothesis import strategies as st

from sg_operator.model.live import LiveRule
from sg_operator.model.rule import ANY, Direction, Peer, PeerKind, Rule, Traffic
from tests.support.spec_cases import ACCOUNT, CHARSET, GROUP, PREFIX_LIST, VPC

OWN_ID = "sg-0aaa0000000000001"

_SPELLINGS = {
    "tcp": ["TCP", "6", 6],
    "udp": ["UDP", "17", 17],
    "icmp": ["ICMP", "1", 1],
    "icmpv6": ["ICMPv6", "58", 58],
    "-1": ["all", -1],
    "50": [50],
}
_KEYS = {
    PeerKind.IPV4: ("ipRanges", "cidrIP"),
    PeerKind.IPV6: ("ipv6Ranges", "cidrIPv6"),
    PeerKind.PREFIX_LIST: ("prefixListIDs", "prefixListID"),
    PeerKind.GROUP: ("userIDGroupPairs", "groupID"),
}


def _networks(kind, version):
    return st.builds(
        lambda address, mask: Peer(kind, str(ip_network((address, mask), strict=False))),
        st.ip_addresses(v=version),
        st.integers(0, 32 if version == 4 else 128),
    )


_ports = st.sampled_from([0, 80, 443, 65535]) | st.integers(0, 65535)
_services = st.one_of(
    st.builds(
        lambda p, a, b: (p, *sorted([a, b])), st.sampled_from(["tcp", "udp"]), _ports, _ports
    ),
    st.builds(lambda p, port: (p, port, port), st.sampled_from(["tcp", "udp"]), _ports),
    st.builds(
        lambda p, kind, code: (p, kind, ANY if kind == ANY else code),
        st.sampled_from(["icmp", "icmpv6"]),
        *[st.sampled_from([ANY, 0, 8, 255])] * 2,
    ),
    st.sampled_from([("-1",), ("50",)]),
)
_traffic = st.builds(lambda way, rest: Traffic(way, *rest), st.sampled_from(Direction), _services)
_peers = st.one_of(
    _networks(PeerKind.IPV4, 4),
    _networks(PeerKind.IPV6, 6),
    st.just(Peer(PeerKind.PREFIX_LIST, PREFIX_LIST)),
    st.sampled_from([Peer(PeerKind.GROUP, OWN_ID), Peer(PeerKind.GROUP, GROUP)]),
)
_descriptions = st.text(CHARSET, max_size=6).map(str.strip)


@st.composite
def meanings(draw):
    """Canonical rules with their descriptions. Several share their traffic, so they can group."""
    traffic = st.sampled_from(draw(st.lists(_traffic, min_size=1, max_size=3)))
    return draw(st.dictionaries(st.builds(Rule, traffic, _peers), _descriptions, max_size=6))


@st.composite
def live_rules(draw, meaning):
    """What EC2 might hold: some of the meant rules, perhaps described otherwise, and others."""
    held = {
        rule: draw(st.just(text) | _descriptions)
        for rule, text in meaning.items()
        if draw(st.booleans())
    }
    rules = draw(st.permutations(list((draw(meanings()) | held).items())))
    return [
        LiveRule(f"sgr-{index}", rule, text, managed=draw(st.booleans()))
        for index, (rule, text) in enumerate(rules)
    ]


@st.composite
def spellings(draw, meaning):
    """A spec for these rules, in any spelling, order and grouping, with repeats."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    entries = [entry for entry in meaning.items() for _ in range(pick(1, 1, 2))]
    spec, latest = {}, {}
    for (traffic, peer), text in draw(st.permutations(entries)):
        if traffic not in latest or pick(False, True):
            latest[traffic] = _spell_traffic(pick, traffic)
            spec.setdefault(f"{traffic.direction}Rules", []).append(latest[traffic])
        written = _spell_peer(pick, peer) | pick(
            {"description": text or None}, {"description": text}, {"description": f" {text} \n"}
        )
        latest[traffic].setdefault(_KEYS[peer.kind][0], []).append(written)
    return spec


def _spell_traffic(pick, traffic):
    _, protocol, first, last = traffic
    if protocol in ("tcp", "udp"):
        ports = pick((first, last), (first,) if first == last else (first, last))
    elif protocol in ("icmp", "icmpv6"):
        given = 2 - (first, last).count(ANY)
        ports = (first, last)[: pick(*range(given, 3))]
    else:
        ports = pick((), (-1, -1), (0, 0), (0, 65535))
    return {
        "ipProtocol": pick(protocol, *_SPELLINGS[protocol]),
        **dict(zip(("fromPort", "toPort"), ports, strict=False)),
    }


def _spell_peer(pick, peer):
    key = _KEYS[peer.kind][1]
    if peer.is_cidr:
        network = ip_network(peer.value)
        address = network[pick(0, -1, network.num_addresses // 3)]
        return {key: f"{pick(str(address), address.exploded.upper())}/{network.prefixlen}"}
    if peer.kind is PeerKind.PREFIX_LIST:
        return {key: peer.value}
    named = pick({}, {key: OWN_ID}) if peer.value == OWN_ID else {key: peer.value}
    return named | pick({}, {"userID": ACCOUNT}, {"vpcID": VPC, "peeringStatus": "active"})


def written_back(declared):
    """The plainest spec for normalised rules."""
    spec = {}
    for each in declared.rules:
        direction, protocol, first, last = each.traffic
        peers, key = _KEYS[each.peer.kind]
        peer = {} if each.peer.value == "self" else {key: each.peer.value}
        peer["description"] = each.description
        if each.user_id:
            peer["userID"] = each.user_id
        rule = {"ipProtocol": protocol, "fromPort": first, "toPort": last, peers: [peer]}
        spec.setdefault(f"{direction}Rules", []).append(rule)
    return spec
