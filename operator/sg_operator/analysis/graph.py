"""Who may reach whom: groups and addresses, joined by the rules that allow traffic."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from sg_operator.model.rule import (
    ALL_PROTOCOLS,
    PORT_PROTOCOLS,
    Direction,
    PeerKind,
    Rule,
    Traffic,
)

_MOST_SUGGESTIONS = 10


class Node(NamedTuple):
    id: str
    kind: PeerKind | None  # None for a reference or a lookup that the files cannot answer
    label: str
    is_subject: bool  # a group whose own rules are drawn


class Edge(NamedTuple):
    """It points the way that connections are opened. Its ends are positions in `nodes`."""

    source: int
    target: int
    direction: Direction
    traffic: tuple[Traffic, ...]

    @property
    def label(self) -> str:
        return ", ".join(each.service for each in self.traffic)


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]

    @classmethod
    def of(cls, labels: Mapping[str, str], rules: Mapping[str, Iterable[Rule]]) -> "Graph":
        """Both are by group ID. A peer without a label is shown as it is."""
        allowed: dict[tuple[str, str, Direction], set[Traffic]] = defaultdict(set)
        kinds: dict[str, PeerKind | None] = dict.fromkeys(rules, PeerKind.GROUP)
        for group, its_rules in rules.items():
            for traffic, peer in its_rules:
                inbound = traffic.direction is Direction.INGRESS
                source, target = (peer.value, group) if inbound else (group, peer.value)
                allowed[source, target, traffic.direction].add(traffic)
                stands_in = peer.kind is PeerKind.GROUP and not peer.value.startswith("sg-")
                kinds.setdefault(peer.value, None if stands_in else peer.kind)
        ids = sorted(kinds, key=lambda each: (each not in rules, labels.get(each, each), each))
        position = {each: index for index, each in enumerate(ids)}
        return cls(
            [Node(each, kinds[each], labels.get(each, each), each in rules) for each in ids],
            sorted(
                Edge(position[source], position[target], direction, tuple(sorted(traffic)))
                for (source, target, direction), traffic in allowed.items()
            ),
        )


def around(graph: Graph, group_id: str) -> Graph:
    """The group, and the arrows that start or end at it."""
    edges = [
        each
        for each in graph.edges
        if group_id in (graph.nodes[each.source].id, graph.nodes[each.target].id)
    ]
    return _with_only(graph, edges, group_id)


def on_port(graph: Graph, port: int, keep: str | None = None) -> Graph:
    """The rules that carry a TCP or UDP port. The node `keep` stays even if it has none."""
    narrowed = (
        edge._replace(traffic=tuple(each for each in edge.traffic if _carries(each, port)))
        for edge in graph.edges
    )
    return _with_only(graph, [each for each in narrowed if each.traffic], keep)


def _carries(traffic: Traffic, port: int) -> bool:
    if traffic.protocol in PORT_PROTOCOLS:
        return traffic.from_port <= port <= traffic.to_port
    return traffic.protocol == ALL_PROTOCOLS


def _with_only(graph: Graph, edges: Sequence[Edge], keep: str | None) -> Graph:
    ends = {end for each in edges for end in (each.source, each.target)}
    kept = [index for index, node in enumerate(graph.nodes) if index in ends or node.id == keep]
    moved = {old: new for new, old in enumerate(kept)}
    return Graph(
        [graph.nodes[index] for index in kept],
        [each._replace(source=moved[each.source], target=moved[each.target]) for each in edges],
    )


class Candidate(NamedTuple):
    """A group that a user could mean."""

    id: str
    names: Collection[str]
    shown: str  # enough to tell it from a namesake


class NoSingleGroupError(ValueError):
    pass


def find_group(text: str, candidates: Sequence[Candidate], where: str) -> str:
    """The ID of the one group with that ID or, whatever the case, that name."""
    if any(each.id == text for each in candidates):
        return text
    named: dict[str, dict[str, str]] = defaultdict(dict)
    for each in candidates:
        for name in filter(None, (each.id, *each.names)):
            named[name.lower()][each.id] = each.shown
    if found := named.get(text.lower()):
        if len(found) == 1:
            return next(iter(found))
        shown = "; ".join(sorted(found.values()))
        raise NoSingleGroupError(
            f'"{text}" could mean {len(found)} groups, so give one of: {shown}'
        )
    close = get_close_matches(text.lower(), named, _MOST_SUGGESTIONS)
    hints = [*dict.fromkeys(shown for name in close for shown in named[name].values())]
    hints = hints or sorted(each.shown for each in candidates)
    more = ["..."] if len(hints) > _MOST_SUGGESTIONS else []
    listed = "; ".join([*hints[:_MOST_SUGGESTIONS], *more]) or "none"
    raise NoSingleGroupError(f'there is no group "{text}" in {where}. Candidates: {listed}')
