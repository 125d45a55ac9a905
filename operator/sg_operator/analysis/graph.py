"""Who may reach whom: groups and addresses, joined by the rules that allow traffic."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sg_operator.model.rule import Direction, Rule, Traffic


class Node(NamedTuple):
    label: str
    is_subject: bool  # a group whose own rules are drawn


class Edge(NamedTuple):
    """It points the way that connections are opened. Its ends are positions in `nodes`."""

    source: int
    target: int
    direction: Direction
    label: str


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]

    @classmethod
    def of(cls, labels: Mapping[str, str], rules: Mapping[str, Iterable[Rule]]) -> "Graph":
        """Both are by group ID. A peer without a label is shown as it is."""
        allowed: dict[tuple[str, str, Direction], set[Traffic]] = defaultdict(set)
        for group, its_rules in rules.items():
            for traffic, peer in its_rules:
                inbound = traffic.direction is Direction.INGRESS
                source, target = (peer.value, group) if inbound else (group, peer.value)
                allowed[source, target, traffic.direction].add(traffic)
        ids = sorted(
            {*rules, *(end for ends in allowed for end in ends[:2])},
            key=lambda each: (each not in rules, labels.get(each, each), each),
        )
        position = {each: index for index, each in enumerate(ids)}
        return cls(
            [Node(labels.get(each, each), each in rules) for each in ids],
            sorted(
                Edge(position[source], position[target], direction, _services(traffic))
                for (source, target, direction), traffic in allowed.items()
            ),
        )


def _services(traffic: Iterable[Traffic]) -> str:
    return ", ".join(each.service for each in sorted(traffic))
