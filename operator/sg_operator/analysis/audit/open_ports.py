"""The ports that a group opens to every public address, in however many pieces."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from sg_operator.analysis.firewall import Firewall
from sg_operator.analysis.internet import NOT_PUBLIC, has_public_addresses
from sg_operator.model.coverage import EVERYONE, is_within
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import PORT_PROTOCOLS, Direction, PeerKind, Rule, Traffic

_PORTS = range(65536)
_Piece = tuple[LiveRule, Rule]


class Opening(NamedTuple):
    traffic: Traffic
    rules: Sequence[LiveRule]


def openings(
    firewall: Firewall, rules: Sequence[LiveRule], allowed: Collection[int]
) -> Iterator[Opening]:
    public = [
        (live, piece)
        for live in rules
        if live.rule.traffic.direction is Direction.INGRESS
        for piece in firewall.pieces(live.rule)
        if has_public_addresses(piece.peer)
    ]
    for family, protocol in product(EVERYONE, sorted(PORT_PROTOCOLS)) if public else ():
        whole = Traffic(Direction.INGRESS, protocol, _PORTS[0], _PORTS[-1])
        near = [
            (live, e) for live, e in public if e.peer.kind is family and e.traffic.overlaps(whole)
        ]
        if _admit_everyone(near, family):
            yield from _open_stretches(near, whole, family, allowed)


def merged(found: Sequence[Opening]) -> list[Traffic]:
    """Stretches that touch become one."""
    joined: list[Traffic] = []
    for each in sorted({opening.traffic for opening in found}):
        last = joined[-1] if joined else None
        if last and last.protocol == each.protocol and each.from_port <= last.to_port + 1:
            joined[-1] = last._replace(to_port=max(last.to_port, each.to_port))
        else:
            joined.append(each)
    return joined


def _open_stretches(
    near: Sequence[_Piece], whole: Traffic, family: PeerKind, allowed: Collection[int]
) -> Iterator[Opening]:
    """Between two neighbouring edges, every port has the same rules."""
    spans = {e.traffic[2:] for _, e in near if e.traffic.protocol == whole.protocol}
    spans |= {whole[2:], *((port, port) for port in allowed)}
    edges = sorted({edge for first, last in spans for edge in (first, last + 1)})
    for first, end in pairwise(edges):
        stretch = whole._replace(from_port=first, to_port=end - 1)
        covering = [(live, piece) for live, piece in near if piece.traffic.covers(stretch)]
        if first not in allowed and _admit_everyone(covering, family):
            yield Opening(stretch, [live for live, _ in covering])


def _admit_everyone(pieces: Sequence[_Piece], family: PeerKind) -> bool:
    ranges = {piece.peer.value for _, piece in pieces}
    return bool(ranges) and is_within(EVERYONE[family], [*ranges, *NOT_PUBLIC[family]])
