"""The rules that a group should have, with every peer in the form that EC2 reports."""

from collections.abc import Iterable
from typing import NamedTuple

from sg_operator.model.declared import DeclaredRule
from sg_operator.model.rule import SELF, Peer, PeerKind, Rule


class DesiredRule(NamedTuple):
    rule: Rule
    description: str = ""
    path: str = ""
    user_id: str | None = None


def desired_rules(declared: Iterable[DeclaredRule], group_id: str) -> list[DesiredRule]:
    """Put the group's ID in place of `self`. Of two rules that then coincide, the first wins."""
    itself = Peer(PeerKind.GROUP, group_id)
    rules: dict[Rule, DesiredRule] = {}
    for each in declared:
        rule = Rule(each.traffic, itself if each.peer == SELF else each.peer)
        rules.setdefault(rule, DesiredRule(rule, each.description, each.path, each.user_id))
    return list(rules.values())
