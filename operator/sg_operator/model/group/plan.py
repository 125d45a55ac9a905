"""What must change for a group to match its object.

Enforce applies this plan, Observe and `plan` print it, and the sweep checks that it is empty.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from hashlib import sha256

from sg_operator.model.base.problem import Problem, Reason, lagging, some_of
from sg_operator.model.declared import Selector
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action
from sg_operator.model.group.expiry import rule_ends
from sg_operator.model.group.snapshot import Snapshot, desired_rules
from sg_operator.model.group.tags import NAME, TagPlan, plan_tags
from sg_operator.model.live import LiveRule
from sg_operator.model.mistakes.warnings import SpecWarning, no_room_for_tags, selects_nothing
from sg_operator.model.plan import Change, Plan, plan_rules
from sg_operator.model.policy.permit import violation
from sg_operator.model.rule import Rule
from sg_operator.model.rule_index import RuleIndex

_HOLDS_SHOWN = 5
_NOTHING = Desired(())
_NO_RULE_CHANGES = Plan()
NO_TAG_CHANGES = TagPlan({}, [])


@dataclass(frozen=True)
class GroupPlan:
    """For an object that is refused a group, it is empty but for its problems."""

    snapshot: Snapshot
    desired: Desired = _NOTHING
    rules: Plan = _NO_RULE_CHANGES  # without the removals that are held
    held: Mapping[LiveRule, Rule] = field(default_factory=dict)  # each with one that it waits for
    tags: TagPlan = NO_TAG_CHANGES
    ends: Mapping[str, datetime] = field(default_factory=dict)  # of rules that expire, by ID

    @property
    def action(self) -> Action:
        return self.snapshot.choice.action

    @property
    def is_empty(self) -> bool:
        return not (self.rules or self.tags or self.action in (Action.ADOPT, Action.CREATE))

    @property
    def differs(self) -> bool:
        """False if at most the operator's own tags are missing: ownership tags and a Name."""
        tags = self.tags.remove or self.tags.put.keys() & self.snapshot.request.tags.keys()
        return bool(self.action is Action.CREATE or self.rules.changes() or tags)

    def changes(self) -> list[Change]:
        return [*self.rules.changes(), *self.tags.changes()]

    def lines(self) -> list[str]:
        choice, first = self.snapshot.choice, []
        if self.action is Action.CREATE:
            first = [f'create "{choice.name}" in {choice.vpc_id}']
        elif self.action is Action.ADOPT and choice.group:
            first = [f"adopt {choice.group.id}"]
        return [*first, *map(str, self.changes())]

    def removals(self) -> list[LiveRule]:
        """Held or not."""
        return [*self.rules.remove, *self.held]

    def was_declared(self, live: LiveRule) -> bool:
        """Only such a rule is ever held. During an adoption, every rule counts."""
        adopting = self.action is Action.ADOPT or self.snapshot.choice.status.adoption == "Pending"
        return live.managed or adopting or live.id in self._declared_ids

    def has_expired(self, live: LiveRule) -> bool:
        return live.id in self.ends and self.ends[live.id] <= self.snapshot.now

    @property
    def next_expiry(self) -> datetime | None:
        ends = filter(None, (self.desired.next_expiry, *self.ends.values()))
        return min((each for each in ends if each > self.snapshot.now), default=None)

    def holders(self, removal: LiveRule, outstanding: RuleIndex) -> Iterator[Rule]:
        """The additions that must exist before this rule may go, or wanted traffic would stop."""
        is_over = self.has_expired(removal) or self.snapshot.peers.is_empty(removal.rule.peer.value)
        if self.was_declared(removal) and not is_over:
            yield from outstanding.overlapping(removal.rule)

    def holding(self, held: Mapping[LiveRule, Rule]) -> "GroupPlan":
        free = tuple(each for each in self.removals() if each not in held)
        return replace(self, rules=replace(self.rules, remove=free), held=held)

    @cached_property
    def _declared_ids(self) -> set[str]:
        return self.snapshot.choice.status.declared_rule_ids

    @property
    def digest(self) -> str:
        """Of all that decides what EC2 should have. The generation stands for the spec."""
        request = self.snapshot.request
        parts = [f"{e.path} {e.rule.peer.value} {e.description}" for e in self.desired.rules]
        parts += [each.id for each in self.held]
        tags = sorted(request.tags.items()) if request.permit.knows_tags else None
        text = "\n".join([f"{request.resource.generation} {tags}", *sorted(parts)])
        return sha256(text.encode(errors="replace")).hexdigest()[:16]

    def violations(self) -> list[Problem]:
        """By rules that exist and stay."""
        objections = (
            (each, self.snapshot.request.permit.objection(each.rule)) for each in self.held
        )
        held = (
            violation(f"{cause}, but {each.rule} is held") for each, cause in objections if cause
        )
        return [*self.desired.violations, *held]

    def problems(self) -> list[Problem]:
        request = self.snapshot.request
        problems = [*self.snapshot.choice.problems, *self.snapshot.peers.problems]
        problems += self.violations()
        problems += [Problem(each.reason, str(each)) for each in self.desired.unresolved]
        if self.held:
            problems.append(lagging(_explain_holds(self.held)))
        if request.only_observes and self.differs:
            remedy = request.how_to_resume
            if request.resource.handling.observe:
                remedy = "Set spec.mode to Enforce to apply them."
            message = f"Not applied: {some_of(self.lines())}. See status.pendingChanges. {remedy}"
            problems.append(Problem(Reason.CHANGES_PENDING, message))
        return problems

    def tag_warning(self) -> SpecWarning | None:
        choice = self.snapshot.choice
        if self.action is Action.REFUSE:
            return no_room_for_tags(choice.candidate.tags, ()) if choice.candidate else None
        group = choice.group
        return no_room_for_tags(
            group.tags.keys() - self.tags.remove if group else (), self.tags.put
        )

    def warnings(self) -> Iterator[SpecWarning]:
        resource, directory = self.snapshot.request.resource, self.snapshot.peers.directory
        yield from resource.warnings
        selectors = {e.path: e.peer for e in self.snapshot.in_force if isinstance(e.peer, Selector)}
        for path, selector in selectors.items():
            scope = selector.scope(resource.key)
            matches = (selector.matches(member.labels) for member in directory.members(scope))
            if directory.sees(scope) and not any(matches):
                yield selects_nothing(path, scope)
        yield from filter(None, [self.tag_warning()])


def plan_group(snapshot: Snapshot) -> GroupPlan:
    request, choice = snapshot.request, snapshot.choice
    if choice.action is Action.REFUSE:
        return GroupPlan(snapshot)
    desired = desired_rules(snapshot)
    rules = plan_rules(desired.rules, snapshot.rules, snapshot.keep)
    tags = TagPlan({NAME: choice.name, **request.tags}, [])
    if not request.permit.knows_tags:  # or a typo in a class would strip the tags of its groups
        tags = NO_TAG_CHANGES
    elif choice.group:
        ours = choice.status.managed_tag_keys or ()
        tags = plan_tags(request.tags, choice.group.tags, ours, choice.name)

    plan = GroupPlan(snapshot, desired, rules, tags=tags, ends=rule_ends(snapshot, desired))
    unresolved = RuleIndex(each.rule for each in desired.unresolved if each.holds)
    waiting = ((each, next(plan.holders(each, unresolved), None)) for each in rules.remove)
    held = {each: holder for each, holder in waiting if holder}
    return plan.holding(held) if held else plan


def _explain_holds(held: Mapping[LiveRule, Rule]) -> str:
    pairs = sorted((live.rule, holder) for live, holder in held.items())
    sentences = [
        f"Keeping {rule} until its replacement, {holder}, can be added."
        for rule, holder in pairs[:_HOLDS_SHOWN]
    ]
    if more := len(pairs[_HOLDS_SHOWN:]):
        sentences.append(f"Keeping {more} more rules likewise.")
    remedy = "Held rules go once you correct those additions, or take them out of the spec."
    return " ".join([*sentences, remedy])
