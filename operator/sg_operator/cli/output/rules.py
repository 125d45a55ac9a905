"""A rule, in the commands' JSON and in a line of text."""

from typing import Any

from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Rule

Fields = dict[str, Any]


def rule_fields(rule: Rule) -> Fields:
    """A rule's JSON fields: its text, its traffic and its peer."""
    traffic, peer = rule
    return {
        "rule": str(rule),
        "direction": traffic.direction,
        "protocol": traffic.protocol,
        "fromPort": traffic.from_port,
        "toPort": traffic.to_port,
        "peerKind": peer.kind,
        "peer": peer.value,
    }


def live_fields(live: LiveRule) -> Fields:
    return rule_fields(live.rule) | {"description": live.description, "id": live.id or None}


def rule_line(live: LiveRule) -> str:
    """A live rule in one line: its ID, what it allows, and its description."""
    description = f' "{live.description}"' if live.description else ""
    return f"{live.id or '(new)'}: {live.rule}{description}"
