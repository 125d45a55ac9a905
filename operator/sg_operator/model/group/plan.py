"""What enforcing a spec would do. Observe mode, the sweep and the `plan` command all ask here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import Declared
from sg_operator.model.desired import Desired
from sg_operator.model.group.tags import NAME, TagPlan, plan_tags, wanted_tags
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.plan import Plan, plan_rules
from sg_operator.model.rule import DEFAULT_EGRESS, SELF
from sg_operator.model.rule_index import RuleIndex


@dataclass(frozen=True, slots=True)
class Preview:
    desired: Desired
    rules: Plan  # without the removals that are held
    tags: TagPlan
    held: Sequence[LiveRule] = ()
    first_step: str | None = None  # creating or adopting the group
    # False if only the operator's own tags are missing: the ownership tags and a Name.
    differs: bool = True

    def lines(self) -> list[str]:
        changes = [*self.rules.changes(), *self.tags.changes()]
        return [*filter(None, [self.first_step]), *map(str, changes)]

    def problems(self, remedy: str) -> list[Problem]:
        """What an object that is only observed reports."""
        problems = self.desired.problems
        if self.differs:
            message = f"Not applied: {some_of(self.lines())}. See status.pendingChanges. {remedy}"
            problems.append(Problem(Reason.CHANGES_PENDING, message))
        return problems


def preview_existing(
    declared: Declared,
    settings: Settings,
    owner: Owner,
    desired: Desired,
    group: LiveGroup,
    live: Sequence[LiveRule],
    managed_tag_keys: Iterable[str] = (),
    adoption_pending: bool = False,
) -> Preview:
    adopting = group.owner != owner
    plan = plan_rules(desired.rules, live, declared.keep)
    unresolved = RuleIndex(each.rule for each in desired.unresolved)
    held = [
        each
        for each in plan.remove
        if (each.managed or adopting or adoption_pending) and any(unresolved.overlapping(each.rule))
    ]
    plan = replace(
        plan, remove=tuple(sorted({*plan.remove} - {*held}, key=lambda e: (e.rule, e.id)))
    )
    wanted = wanted_tags(declared, settings)
    tags = plan_tags(wanted, group.tags, managed_tag_keys, group.name)
    return Preview(
        desired,
        plan,
        tags,
        held,
        first_step=f"adopt {group.id}" if adopting else None,
        differs=bool(plan.changes() or tags.remove or tags.put.keys() & wanted.keys()),
    )


def preview_new(
    declared: Declared,
    settings: Settings,
    desired: Desired,
    name: str,
    vpc_id: str,
    dual_stack: bool,
) -> Preview:
    """`desired` must have been resolved with SELF's value for the group's ID."""
    initial = DEFAULT_EGRESS if dual_stack else DEFAULT_EGRESS[:1]
    return Preview(
        desired,
        plan_rules(desired.rules, [LiveRule(SELF.value, rule) for rule in initial]),
        TagPlan({NAME: name, **wanted_tags(declared, settings)}, []),
        first_step=f'create "{name}" in {vpc_id}',
    )
