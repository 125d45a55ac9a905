"""The rules that can all be removed together, with no loss of traffic."""

from collections import Counter
from collections.abc import Sequence

from more_itertools import map_reduce

from sg_operator.analysis.firewall import Firewall
from sg_operator.model.coverage import is_covered_by
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import ALL_PROTOCOLS, ANY, PORT_PROTOCOLS, PeerKind, Rule, address_span
from sg_operator.model.rule_index import RuleIndex


def redundant_rules(firewall: Firewall, rules: Sequence[LiveRule]) -> list[LiveRule]:
    """The narrowest are tried first, and a rule that is listed no longer covers another."""
    staying = Counter(piece for live in rules for piece in firewall.pieces(live.rule))
    ranges, found = RuleIndex(each for each in staying if each.peer.is_cidr), []
    by_peer = map_reduce((e for e in staying if not e.peer.is_cidr), lambda each: each.peer)

    def is_covered(piece: Rule) -> bool:
        alike = (e for e in by_peer.get(piece.peer, ()) if e.traffic.overlaps(piece.traffic))
        near = [each for each in (*ranges.overlapping(piece), *alike) if staying[each]]
        return bool(near) and (_is_covered_by_ports(piece, near) or is_covered_by(piece, near))

    for live in sorted(rules, key=lambda each: _breadth(each.rule)):
        pieces = firewall.pieces(live.rule)
        staying.subtract(pieces)
        if pieces and all(map(is_covered, pieces)):  # an empty list is waiting for entries
            found.append(live)
        else:
            staying.update(pieces)
    return found


def _is_covered_by_ports(rule: Rule, near: Sequence[Rule]) -> bool:
    """The usual case, in one pass: the rules for its whole peer have all its ports."""
    if rule.traffic.protocol not in PORT_PROTOCOLS:
        return False
    port = rule.traffic.from_port
    for _, protocol, first, last in sorted(e.traffic for e in near if e.peer.covers(rule.peer)):
        if protocol == ALL_PROTOCOLS:
            return True
        if first <= port:
            port = max(port, last + 1)
    return port > rule.traffic.to_port


def _breadth(rule: Rule) -> tuple[bool, bool, int, int]:
    """Lists are last: of a list and a copy of its entry, the copy is the one to remove."""
    (_, protocol, first, last), peer = rule
    ports = last - first if protocol in PORT_PROTOCOLS else (first, last).count(ANY)
    start, end = address_span(peer.value) if peer.is_cidr else (0, 0)
    return peer.kind is PeerKind.PREFIX_LIST, protocol == ALL_PROTOCOLS, ports, end - start
