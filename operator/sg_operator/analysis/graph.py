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
    """A group, an address range or a prefix list."""

    id: str
    kind: PeerKind | None  # None for a reference or a lookup that the files cannot answer
    label: str
    is_subject: bool  # a group whose own rules are drawn


class Edge(NamedTuple):
    """The traffic that one group's rules allow between two nodes.

    It points the way that connections are opened. Its ends are positions in `nodes`.
    """

    source: int
    target: int
    direction: Direction
    traffic: tuple[Traffic, ...]

    @property
    def label(self) -> str:
        return ", ".join(traffic.service for traffic in self.traffic)


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]

    @classmethod
    def of(cls, labels: Mapping[str, str], rules: Mapping[str, Iterable[Rule]]) -> "Graph":
        """Build the graph of some groups' rules. Both arguments are by group ID.

        A peer without a label is shown as it is.
        """
        allowed: dict[tuple[str, str, Direction], set[Traffic]] = defaultdict(set)
        kinds: dict[str, PeerKind | None] = dict.fromkeys(rules, PeerKind.GROUP)
        for group, group_rules in rules.items():
            for traffic, peer in group_rules:
                inbound = traffic.direction is Direction.INGRESS
                source, target = (peer.value, group) if inbound else (group, peer.value)
                allowed[source, target, traffic.direction].add(traffic)
                stands_in = peer.kind is PeerKind.GROUP and not peer.value.startswith("sg-")
                kinds.setdefault(peer.value, None if stands_in else peer.kind)
        ids = sorted(
            kinds, key=lambda node_id: (node_id not in rules, labels.get(node_id, node_id), node_id)
        )
        position = {node_id: index for index, node_id in enumerate(ids)}
        return cls(
            [
                Node(node_id, kinds[node_id], labels.get(node_id, node_id), node_id in rules)
                for node_id in ids
            ],
            sorted(
                Edge(position[source], position[target], direction, tuple(sorted(traffic)))
                for (source, target, direction), traffic in allowed.items()
            ),
        )


def around(graph: Graph, group_id: str) -> Graph:
    """The part of the graph that has one group, and the arrows that start or end at it."""
    edges = [
        edge
        for edge in graph.edges
        if group_id in (graph.nodes[edge.source].id, graph.nodes[edge.target].id)
    ]
    return _with_only(graph, edges, group_id)


def on_port(graph: Graph, port: int, keep: str | None = None) -> Graph:
    """The part of the graph whose rules carry a TCP or UDP port.

    The node `keep` stays even if it has no such rule.
    """
    narrowed = (
        edge._replace(traffic=tuple(traffic for traffic in edge.traffic if _carries(traffic, port)))
        for edge in graph.edges
    )
    return _with_only(graph, [edge for edge in narrowed if edge.traffic], keep)


def _carries(traffic: Traffic, port: int) -> bool:
    """Whether the traffic includes this TCP or UDP port."""
    if traffic.protocol in PORT_PROTOCOLS:
        return traffic.from_port <= port <= traffic.to_port
    return traffic.protocol == ALL_PROTOCOLS


def _with_only(graph: Graph, edges: Sequence[Edge], keep: str | None) -> Graph:
    """The graph with only these edges, their nodes and the node `keep`, numbered anew."""
    ends = {end for edge in edges for end in (edge.source, edge.target)}
    kept = [index for index, node in enumerate(graph.nodes) if index in ends or node.id == keep]
    moved = {old: new for new, old in enumerate(kept)}
    return Graph(
        [graph.nodes[index] for index in kept],
        [edge._replace(source=moved[edge.source], target=moved[edge.target]) for edge in edges],
    )


class Candidate(NamedTuple):
    """A group that a user could mean."""

    id: str
    names: Collection[str]
    shown: str  # enough to tell it from a namesake


class NoSingleGroupError(ValueError):
    pass


def find_group(text: str, candidates: Sequence[Candidate], where: str) -> str:
    """The ID of the one group with that ID or, whatever the case, that name.

    Raises NoSingleGroupError, with suggestions, if there is none or more than one.
    """
    if any(candidate.id == text for candidate in candidates):
        return text
    named: dict[str, dict[str, str]] = defaultdict(dict)
    for candidate in candidates:
        for name in filter(None, (candidate.id, *candidate.names)):
            named[name.lower()][candidate.id] = candidate.shown
    if found := named.get(text.lower()):
        if len(found) == 1:
            return next(iter(found))
        shown = "; ".join(sorted(found.values()))
        raise NoSingleGroupError(
            f'"{text}" could mean {len(found)} groups, so give one of: {shown}'
        )
    close = get_close_matches(text.lower(), named, _MOST_SUGGESTIONS)
    hints = [*dict.fromkeys(shown for name in close for shown in named[name].values())]
    hints = hints or sorted(candidate.shown for candidate in candidates)
    more = ["..."] if len(hints) > _MOST_SUGGESTIONS else []
    listed = "; ".join([*hints[:_MOST_SUGGESTIONS], *more]) or "none"
    raise NoSingleGroupError(f'there is no group "{text}" in {where}. Candidates: {listed}')
