"""A graph as Mermaid or DOT. Ingress rules are solid, and egress rules dashed."""

import re

from sg_operator.analysis.graph import Graph
from sg_operator.cli.output.terminal import printable
from sg_operator.model.rule import Direction

# Mermaid reads Markdown, HTML, icons and formulas in a label, so only the plainest text is left.
_MERMAID_SYNTAX = re.compile(r"[^A-Za-z0-9 ,./-]|^[ -]|\.(?![0-9])")


def as_mermaid(graph: Graph) -> str:
    lines = ["flowchart LR"]
    for index, node in enumerate(graph.nodes):
        box = f"[{_mermaid_text(node.label)}]"
        lines.append(f"  n{index}{box if node.is_subject else f'({box})'}")
    for edge in graph.edges:
        arrow = "-->" if edge.direction is Direction.INGRESS else "-.->"
        lines.append(f"  n{edge.source} {arrow}|{_mermaid_text(edge.label)}| n{edge.target}")
    return "\n".join(lines)


def as_dot(graph: Graph) -> str:
    lines = ["digraph {", "  rankdir=LR"]
    for index, node in enumerate(graph.nodes):
        shape = "box" if node.is_subject else "ellipse"
        lines.append(f"  n{index} [label={_dot_text(node.label)}, shape={shape}]")
    for source, target, direction, label in graph.edges:
        style = "solid" if direction is Direction.INGRESS else "dashed"
        lines.append(f"  n{source} -> n{target} [label={_dot_text(label)}, style={style}]")
    return "\n".join([*lines, "}"])


def _mermaid_text(text: str) -> str:
    escaped = _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", printable(text))
    return f'"{escaped}"'


def _dot_text(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
