"""A graph as Mermaid, DOT or JSON. Ingress rules are solid, and egress rules dashed."""

import json
import re

from sg_operator.analysis.graph import Graph
from sg_operator.cli.output.text import printable
from sg_operator.model.rule import Direction, Traffic

# Mermaid reads Markdown, HTML, icons and formulas in a label, so only the plainest text is left.
_MERMAID_SYNTAX = re.compile(r"[^A-Za-z0-9 ,./-]|^[ -]|\.(?![0-9])")


def as_mermaid(graph: Graph) -> str:
    """The graph as a Mermaid flowchart. A group whose rules are drawn is a box."""
    lines = ["flowchart LR"]
    for index, node in enumerate(graph.nodes):
        box = f"[{_mermaid_text(node.label)}]"
        lines.append(f"  n{index}{box if node.is_subject else f'({box})'}")
    for edge in graph.edges:
        arrow = "-->" if edge.direction is Direction.INGRESS else "-.->"
        lines.append(f"  n{edge.source} {arrow}|{_mermaid_text(edge.label)}| n{edge.target}")
    return "\n".join(lines)


def as_dot(graph: Graph) -> str:
    """The graph in Graphviz's DOT. A group whose rules are drawn is a box."""
    lines = ["digraph {", "  rankdir=LR"]
    for index, node in enumerate(graph.nodes):
        shape = "box" if node.is_subject else "ellipse"
        lines.append(f"  n{index} [label={_dot_text(node.label)}, shape={shape}]")
    for edge in graph.edges:
        style = "solid" if edge.direction is Direction.INGRESS else "dashed"
        lines.append(
            f"  n{edge.source} -> n{edge.target} [label={_dot_text(edge.label)}, style={style}]"
        )
    return "\n".join([*lines, "}"])


def as_json(graph: Graph) -> str:
    """The graph's nodes and edges as JSON. An edge names its ends by their IDs."""
    nodes = [
        {
            "id": node.id,
            "kind": node.kind or "unresolved",
            "label": node.label,
            "rulesDrawn": node.is_subject,
        }
        for node in graph.nodes
    ]
    edges = [
        {
            "source": graph.nodes[edge.source].id,
            "target": graph.nodes[edge.target].id,
            "direction": edge.direction,
            "label": edge.label,
            "traffic": [_json_traffic(traffic) for traffic in edge.traffic],
        }
        for edge in graph.edges
    ]
    return json.dumps({"nodes": nodes, "edges": edges}, indent=2)


def _json_traffic(traffic: Traffic) -> dict[str, object]:
    return {
        "ipProtocol": traffic.protocol,
        "fromPort": traffic.from_port,
        "toPort": traffic.to_port,
    }


def _mermaid_text(text: str) -> str:
    """A quoted Mermaid label, with all that Mermaid could interpret escaped."""
    escaped = _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", printable(text))
    return f'"{escaped}"'


def _dot_text(text: str) -> str:
    """A quoted DOT label, escaped."""
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
