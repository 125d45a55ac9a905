"""The comparator: what must change for a group's rules to be the desired ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from sg_operator.model.declared import KeepRule
from sg_operator.model.desired import DesiredRule
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Rule

_by_rule = attrgetter("rule")


class ChangeKind(StrEnum):
    ADD = "add"
    DESCRIBE = "describe"
    MODIFY = "modify"
    REMOVE = "remove"
    HAND_OVER = "hand over"  # a rule, to another object that declares it
    TAG = "tag"
    UNTAG = "untag"

    @property
    def is_to_a_rule(self) -> bool:
        return self not in (ChangeKind.HAND_OVER, ChangeKind.TAG, ChangeKind.UNTAG)


class Change(NamedTuple):
    """Planned or made, it reads the same."""

    kind: ChangeKind
    subject: str

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"


class Redescription(NamedTuple):
    live: LiveRule
    description: str

    @property
    def change(self) -> Change:
        return Change(ChangeKind.DESCRIBE, f'{self.live.rule} as "{self.description}"')


@dataclass(frozen=True, slots=True)
class Plan:
    """Sorted, and in the order in which it is applied. An empty plan is false."""

    add: tuple[DesiredRule, ...] = ()
    mark: tuple[LiveRule, ...] = ()  # declared and present, but without the managed tag
    describe: tuple[Redescription, ...] = ()
    remove: tuple[LiveRule, ...] = ()
    keep: tuple[LiveRule, ...] = ()  # undeclared, but spared

    def __bool__(self) -> bool:
        return bool(self.add or self.mark or self.describe or self.remove)

    def changes(self) -> list[Change]:
        """Marking is left out: it changes no rule."""
        return [
            *(Change(ChangeKind.ADD, str(each.rule)) for each in self.add),
            *(each.change for each in self.describe),
            *(Change(ChangeKind.REMOVE, str(each.rule)) for each in self.remove),
        ]


def plan_rules(
    desired: Iterable[DesiredRule], live: Iterable[LiveRule], keep: Sequence[KeepRule] = ()
) -> Plan:
    wanted = {each.rule: each for each in desired}
    present: dict[Rule, LiveRule] = {}
    remove, kept = [], []
    for each in live:
        if each.rule in wanted:
            # EC2 holds a rule once, so a second copy is a lagging read and not worth a write.
            present.setdefault(each.rule, each)
        elif any(entry.spares(each) for entry in keep):
            kept.append(each)
        else:
            remove.append(each)
    matched = sorted(present.values(), key=_by_rule)
    return Plan(
        add=tuple(wanted[rule] for rule in sorted(wanted.keys() - present.keys())),
        mark=tuple(each for each in matched if not each.managed),
        describe=tuple(
            Redescription(each, wanted[each.rule].description)
            for each in matched
            if each.description != wanted[each.rule].description
        ),
        remove=tuple(sorted(remove, key=_by_rule)),
        keep=tuple(sorted(kept, key=_by_rule)),
    )


def can_become(held: Rule, addition: Rule, blockers: Iterable[Rule]) -> bool:
    """Whether modifying a held rule into an addition drops nothing that its other blockers need."""
    if held.pool != addition.pool:
        return False
    return addition.covers(held) or all(blocker == addition for blocker in blockers)
