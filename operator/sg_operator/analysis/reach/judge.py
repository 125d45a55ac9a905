"""Judge the source's egress and the target's ingress."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from sg_operator.analysis.firewall import Firewall
from sg_operator.analysis.internet import NOT_PUBLIC, has_public_addresses
from sg_operator.analysis.reach.ends import End
from sg_operator.model.coverage import EVERYONE, is_within
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Direction, Peer, PeerKind, Rule, Traffic

_ICMP_FAMILIES = {"icmp": [PeerKind.IPV4], "icmpv6": [PeerKind.IPV6]}


class NoCommonVersion(Exception):
    """No packet could have both ends' addresses, and the protocol."""


class Result(IntEnum):
    BLOCKED = 0
    DEPENDS = 1
    ALLOWED = 2

    def __str__(self) -> str:
        return self.name.lower()


class Match(NamedTuple):
    group_id: str
    live: LiveRule


class Side(NamedTuple):
    """What the groups of the `near` end do with traffic to or from the `far` one."""

    near: End
    far: End
    asked: Traffic
    family: PeerKind
    result: Result | None  # None if the near end has no group
    matches: Sequence[Match] = ()  # the rules that allow some of the traffic, or may
    doubts: Sequence[str] = ()  # why it depends
    unread_lists: frozenset[str] = frozenset()  # whose entries could change the result


class Answer(NamedTuple):
    result: Result
    egress: Side
    ingress: Side
    doubts: Sequence[str] = ()  # beyond those of the sides


def judge(
    firewall: Firewall, sources: Sequence[End], targets: Sequence[End], service: Traffic
) -> Answer:
    """The sides are those of the pair of interfaces, and the IP version, that get furthest."""
    answers = [
        max(by_family, key=_progress)
        for source, target in product(sources, targets)
        if (by_family := list(_by_family(firewall, source, target, service)))
    ]
    if not answers:
        raise NoCommonVersion
    best = max(answers, key=_progress)
    if all(each.result is best.result for each in answers):
        return best
    doubt = "the instance's interfaces differ; ask about each by its ID"
    return best._replace(result=Result.DEPENDS, doubts=[doubt])


def lists_worth_reading(
    firewall: Firewall, sources: Sequence[End], targets: Sequence[End], service: Traffic
) -> set[str]:
    answers = (
        answer
        for source, target in product(sources, targets)
        for answer in _by_family(firewall, source, target, service)
    )
    return {each for e in answers for each in e.egress.unread_lists | e.ingress.unread_lists}


def rules_of(firewall: Firewall, end: End, direction: Direction) -> Iterator[Match]:
    for group_id in sorted(end.group_ids):
        for live in firewall.rules.get(group_id, ()):
            if live.rule.traffic.direction is direction:
                yield Match(group_id, live)


def touches(peer: Peer, end: End) -> bool:
    """Whether a range or a group has any of the end's addresses."""
    if not peer.is_cidr:
        return peer.value in end.group_ids
    if end.is_internet:
        return has_public_addresses(peer)
    return not end.ranges or any(peer.may_overlap(each) for each in end.ranges)


def _progress(answer: Answer) -> tuple[int, int]:
    return answer.result, sum(each.result or 0 for each in (answer.egress, answer.ingress))


def _by_family(firewall: Firewall, source: End, target: End, service: Traffic) -> Iterator[Answer]:
    """A packet has one IP version, so both sides must allow the same one."""
    for family in _families(source, target, service):
        egress, ingress = (
            _side(firewall, near, far, service._replace(direction=direction), family)
            for near, far, direction in (
                (source, target, Direction.EGRESS),
                (target, source.as_seen_by(target), Direction.INGRESS),
            )
        )
        judged = (each.result for each in (egress, ingress) if each.result is not None)
        yield Answer(min(judged, default=Result.ALLOWED), egress, ingress)


def _families(source: End, target: End, service: Traffic) -> list[PeerKind]:
    """The address of an end is no matter unless the other end has a group to look at it."""
    seen = [far for near, far in ((source, target), (target, source)) if near.group_ids]
    has = [{each.kind for each in end.ranges} for end in seen if end.ranges]
    possible = _ICMP_FAMILIES.get(service.protocol, list(EVERYONE))
    return [family for family in possible if all(family in each for each in has)]


def _side(firewall: Firewall, near: End, far: End, asked: Traffic, family: PeerKind) -> Side:
    side = Side(near, far, asked, family, None)
    if not near.group_ids:
        return side
    pieces = [
        (match, piece)
        for match in rules_of(firewall, near, asked.direction)
        if match.live.rule.traffic.overlaps(asked)
        for piece in firewall.pieces(match.live.rule)
    ]
    unread = [(match, e) for match, e in pieces if e.peer.kind is PeerKind.PREFIX_LIST]
    touching = [
        (match, piece)
        for match, piece in pieces
        if piece.peer.kind in (family, PeerKind.GROUP) and touches(piece.peer, far)
    ]
    if _admit_all(side, [piece for _, piece in touching]):
        return side._replace(result=Result.ALLOWED, matches=_matches(touching))
    lists = frozenset(piece.peer.value for _, piece in unread)
    doubts = [f"the entries of {each} could not be read" for each in sorted(lists)]
    doubts += dict.fromkeys(_why_partial(side, piece) for _, piece in touching)
    if not near.group_ids <= firewall.rules.keys():
        doubts.append(f"the rules of {near.label} could not be read")
    result = Result.DEPENDS if doubts else Result.BLOCKED
    matches = _matches([*touching, *unread])
    return side._replace(result=result, matches=matches, doubts=doubts, unread_lists=lists)


def _admit_all(side: Side, touching: Sequence[Rule]) -> bool:
    peers = [each.peer for each in touching if each.traffic.covers(side.asked)]
    if not _is_by_public_address(side) and any(not each.is_cidr for each in peers):
        return True
    ranges = [each.value for each in peers if each.is_cidr]
    ranges += NOT_PUBLIC[side.family] if side.far.is_internet else ()
    needed = [each.value for each in side.far.ranges if each.kind is side.family]
    return all(is_within(each, ranges) for each in needed or [EVERYONE[side.family]])


def _why_partial(side: Side, piece: Rule) -> str:
    if not piece.traffic.covers(side.asked):
        return f"only some codes of {side.asked.service} are allowed"
    if not piece.peer.is_cidr:
        return "a reference to a group does not match traffic that goes by a public address"
    if side.far.is_internet and not side.far.ranges:
        return f"{side.far.label} would come from a public address: ask again from that one"
    if not side.far.ranges:
        return f"the addresses of {side.far.label} could not be read"
    if side.far.is_internet:
        return "only some public addresses are allowed"
    ranges = ", ".join(each.value for each in side.far.ranges if each.kind is side.family)
    return f"only part of {ranges} is allowed"


def _is_by_public_address(side: Side) -> bool:
    return side.near.is_public_address or side.far.is_public_address


def _matches(pieces: Sequence[tuple[Match, Rule]]) -> list[Match]:
    return list(dict.fromkeys(match for match, _ in pieces))
