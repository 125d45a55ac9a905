"""Find the rules near a given one without comparing it with them all."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from more_itertools import map_reduce

from sg_operator.model.rule import PORT_PROTOCOLS, Peer, PeerKind, Rule, address_span

Span = tuple[int, int]  # first and last

_FEW_QUERIES = 8
_EVERY_PORT = 0, 65535
_IPV6_OFFSET = 1 << 32  # so that the two families lie side by side on one line
_EVERY_ADDRESS = 0, _IPV6_OFFSET + (1 << 128)


class RuleIndex:
    """A set of rules that can be searched for those which overlap or cover a given one.

    A query goes by ports or by addresses, whichever leaves fewer rules to compare.
    """

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = list(dict.fromkeys(rules))

    @classmethod
    def around(cls, asked: Collection[Rule], rules: Iterable[Rule]) -> "RuleIndex":
        """An index that answers only for `asked`. For a few, that spares sorting all the rules."""
        if len(asked) > _FEW_QUERIES:
            return cls(rules)
        every = list(rules)
        return cls(near for rule in asked for near in filter(rule.may_overlap, every))

    def overlapping(self, rule: Rule) -> Iterator[Rule]:
        """The rules that may share traffic with this one."""
        near = self._fewest(rule, self._by_address.near(rule))
        return (candidate for candidate in near if candidate.may_overlap(rule))

    def covering(self, rule: Rule) -> Iterator[Rule]:
        """The rules that each allow all of this one's traffic."""
        if rule.peer.is_cidr:
            by_peer = self._by_address.near(rule)
        else:
            same = self._by_peer.get(rule.peer, [])
            by_peer = _Candidates(len(same), same)
        return (candidate for candidate in self._fewest(rule, by_peer) if candidate.covers(rule))

    def _fewest(self, rule: Rule, by_peer: "_Candidates") -> Iterable[Rule]:
        """The candidates by port or those by peer, whichever are fewer."""
        by_port = self._by_port.near(rule)
        return (by_port if by_port.size < by_peer.size else by_peer).rules

    @cached_property
    def _by_port(self) -> "_Spans":
        return _Spans(self._rules, _ports)

    @cached_property
    def _by_address(self) -> "_Spans":
        return _Spans(self._rules, _addresses)

    @cached_property
    def _by_peer(self) -> dict[Peer, list[Rule]]:
        return map_reduce(self._rules, lambda rule: rule.peer)


class _Candidates(NamedTuple):
    """Rules that may match a query, produced lazily, and how many they are."""

    size: int
    rules: Iterable[Rule]


class _Spans:
    """Rules indexed by a span of ports or addresses.

    Spans of about one width are sorted together, which bounds how early a match can start.
    """

    def __init__(self, rules: Iterable[Rule], span_of: Callable[[Rule], Span]) -> None:
        self._span_of = span_of
        self._by_width: dict[int, tuple[list[int], list[Rule]]] = defaultdict(lambda: ([], []))
        for (first, last), rule in sorted((span_of(indexed), indexed) for indexed in rules):
            starts, members = self._by_width[1 << (last - first).bit_length()]
            starts.append(first)
            members.append(rule)

    def near(self, rule: Rule) -> _Candidates:
        """The rules whose spans may overlap this rule's, and perhaps a few more."""
        first, last = self._span_of(rule)
        runs = [
            (members, range(bisect_left(starts, first - width + 1), bisect_right(starts, last)))
            for width, (starts, members) in self._by_width.items()
        ]
        rules = (members[index] for members, run in runs for index in run)
        return _Candidates(sum(len(run) for _, run in runs), rules)


def _ports(rule: Rule) -> Span:
    """A rule's ports as a span. A protocol without ports spans them all."""
    _, protocol, first, last = rule.traffic
    return (first, last) if protocol in PORT_PROTOCOLS else _EVERY_PORT


def _addresses(rule: Rule) -> Span:
    """A rule's addresses as a span. A group or a prefix list spans them all."""
    if not rule.peer.is_cidr:
        return _EVERY_ADDRESS
    first, last = address_span(rule.peer.value)
    offset = _IPV6_OFFSET if rule.peer.kind is PeerKind.IPV6 else 0
    return first + offset, last + offset
