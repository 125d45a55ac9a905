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
    SET = "set"  # the group's own limit on rules
    RESET = "reset"

    @property
    def is_to_a_rule(self) -> bool:
        return self in (ChangeKind.ADD, ChangeKind.DESCRIBE, ChangeKind.MODIFY, ChangeKind.REMOVE)


class Change(NamedTuple):
    """One change to a group, in words that are the same whether it is planned or made."""

    kind: ChangeKind
    subject: str

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"


class Redescription(NamedTuple):
    """A rule, and the description that it is to get."""

    live: LiveRule
    description: str

    @property
    def change(self) -> Change:
        return Change(ChangeKind.DESCRIBE, f'{self.live.rule} as "{self.description}"')


@dataclass(frozen=True, slots=True)
class Plan:
    """The changes to one group's rules. An empty plan is false.

    Each field is sorted, and the fields are in the order in which they are applied.
    """

    add: tuple[DesiredRule, ...] = ()
    mark: tuple[LiveRule, ...] = ()  # declared and present, but without the managed tag
    describe: tuple[Redescription, ...] = ()
    remove: tuple[LiveRule, ...] = ()
    keep: tuple[LiveRule, ...] = ()  # undeclared, but spared

    def __bool__(self) -> bool:
        return bool(self.add or self.mark or self.describe or self.remove)

    def changes(self) -> list[Change]:
        """The plan as a list of changes. Marking is left out, since it changes no rule."""
        return [
            *(Change(ChangeKind.ADD, str(wanted.rule)) for wanted in self.add),
            *(redescription.change for redescription in self.describe),
            *(Change(ChangeKind.REMOVE, str(live.rule)) for live in self.remove),
        ]


def plan_rules(
    desired: Iterable[DesiredRule], live: Iterable[LiveRule], keep: Sequence[KeepRule] = ()
) -> Plan:
    """Compare the desired rules with the live ones, and return what must change.

    A live rule that is not desired is removed, unless an entry of `keep` spares it.
    """
    wanted = {desired_rule.rule: desired_rule for desired_rule in desired}
    present: dict[Rule, LiveRule] = {}
    remove, kept = [], []
    for live_rule in live:
        if live_rule.rule in wanted:
            # EC2 holds a rule once, so a second copy is a lagging read and not worth a write.
            present.setdefault(live_rule.rule, live_rule)
        elif any(entry.spares(live_rule) for entry in keep):
            kept.append(live_rule)
        else:
            remove.append(live_rule)
    unmarked = (live_rule for live_rule in present.values() if not live_rule.managed)
    outdated = (
        live_rule
        for rule, live_rule in present.items()
        if live_rule.description != wanted[rule].description
    )
    return Plan(
        add=tuple(wanted[rule] for rule in sorted(wanted.keys() - present.keys())),
        mark=tuple(sorted(unmarked, key=_by_rule)),
        describe=tuple(
            Redescription(live_rule, wanted[live_rule.rule].description)
            for live_rule in sorted(outdated, key=_by_rule)
        ),
        remove=tuple(sorted(remove, key=_by_rule)),
        keep=tuple(sorted(kept, key=_by_rule)),
    )


def can_become(held: Rule, addition: Rule, blockers: Iterable[Rule]) -> bool:
    """Whether a held rule can be modified into an addition, and drop no traffic that is needed.

    `blockers` are all the additions that the held rule waits for.
    """
    if held.pool != addition.pool:
        return False
    return addition.covers(held) or all(blocker == addition for blocker in blockers)
