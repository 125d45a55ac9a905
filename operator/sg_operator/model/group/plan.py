"""What must change for a group to match its object.

Enforce applies this plan, Observe and `plan` print it, and the sweep checks that it is empty.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from hashlib import sha256

from sg_operator.model.base.problem import Problem, Reason, lagging, some_of
from sg_operator.model.coverage import is_covered
from sg_operator.model.declared import Selector
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action
from sg_operator.model.group.claims import among_others
from sg_operator.model.group.cuts import brake_problems
from sg_operator.model.group.expiry import Term, rule_terms
from sg_operator.model.group.snapshot import Claim, Snapshot, desired_rules
from sg_operator.model.group.tags import NAME, TagPlan, plan_tags, standing_tags
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.mistakes.warnings import SpecWarning, no_room_for_tags, selects_nothing
from sg_operator.model.plan import Change, ChangeKind, Plan, plan_rules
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
    terms: Mapping[str, Term] = field(default_factory=dict)  # by rule ID
    claimed: Mapping[LiveRule, Claim] = field(default_factory=dict)  # undeclared, but needed
    braked: tuple[LiveRule, ...] = ()  # cuts that may not be made yet, and so are not in `rules`

    @property
    def action(self) -> Action:
        return self.snapshot.choice.action

    @property
    def is_empty(self) -> bool:
        acquires = self.action in (Action.ADOPT, Action.CREATE)
        return not (self.rules or self.tags or acquires or self.handovers)

    @property
    def handovers(self) -> dict[LiveRule, Owner | None]:
        """The rules that a rule set lets go of and that stay, each with its next owner."""
        return {
            each: claim.owner
            for each, claim in (self.claimed.items() if self.snapshot.request.rule_owner else ())
            if claim.can_inherit and not self.relies_on(each)
        }

    @property
    def shared(self) -> list[LiveRule]:
        """The rules that another writer made, and that a rule set counts on."""
        owner = self.snapshot.request.rule_owner
        return [e for e in self.snapshot.rules if owner and e.owner != owner and self.relies_on(e)]

    def relies_on(self, live: LiveRule) -> bool:
        """It is declared, or was and its replacement is still to come."""
        if live.rule in self._wanted:
            return True
        return live.id in self._declared_ids and any(self.holders(live, self._outstanding))

    @cached_property
    def _wanted(self) -> set[Rule]:
        return {each.rule for each in self.desired.rules}

    @cached_property
    def _outstanding(self) -> RuleIndex:
        unresolved = (each for each in self.desired.unresolved if each.holds)
        return RuleIndex([*(e.rule for e in self.rules.add), *(e.rule for e in unresolved)])

    @property
    def differs(self) -> bool:
        """False if at most the operator's own tags are missing: ownership tags and a Name."""
        tags = self.tags.remove or self.tags.put.keys() & self.snapshot.request.tags.keys()
        return bool(self.action is Action.CREATE or self.rules.changes() or tags or self.handovers)

    def changes(self) -> list[Change]:
        handed = (handover(*each) for each in self.handovers.items())
        return [*self.rules.changes(), *handed, *self.tags.changes()]

    def lines(self) -> list[str]:
        choice, first = self.snapshot.choice, []
        if self.action is Action.CREATE:
            first = [f'create "{choice.name}" in {choice.vpc_id}']
        elif self.action is Action.ADOPT and choice.group:
            first = [f"adopt {choice.group.id}"]
        return [*first, *map(str, self.changes())]

    def rules_after(self) -> list[Rule]:
        """All that the group would have."""
        going = set(self.rules.remove)
        staying = (each.rule for each in self.snapshot.rules if each not in going)
        return [*dict.fromkeys(staying), *(each.rule for each in self.rules.add)]

    def removals(self) -> list[LiveRule]:
        """Held or not."""
        return [*self.rules.remove, *self.held]

    @cached_property
    def losses(self) -> list[LiveRule]:
        """The removals, braked or not, whose traffic the rules that last do not all allow."""
        if not (going := [*self.rules.remove, *self.braked]):
            return []
        leaving = {each.rule for each in (*going, *self.held)}
        leaving |= {each.rule for each in self.desired.rules if each.expires_at}
        staying = RuleIndex(each for each in self.rules_after() if each not in leaving)
        with_traffic = (e for e in going if not self.snapshot.peers.is_empty(e.rule.peer.value))
        return [each for each in with_traffic if not is_covered(each.rule, staying)]

    @cached_property
    def cuts(self) -> list[LiveRule]:
        """The losses that the brake judges: of declared rules, and neither expiry nor drift."""
        status = self.snapshot.choice.status
        # A rule that has left its recorded form was edited by hand, unless we rewrote it.
        forms = {} if status.last_rewrite_time else {e.id: e.rule for e in status.rules or ()}
        declared = (e for e in self.losses if e.managed or e.id in self._declared_ids)
        return [
            e for e in declared if forms.get(e.id, e.rule) == e.rule and not self.has_expired(e)
        ]

    def braking(self) -> "GroupPlan":
        states = self.snapshot.choice.status.cut_states
        braked = {e: None for e in self.cuts if not (e.id in states and states[e.id].may_proceed)}
        free = tuple(each for each in self.rules.remove if each not in braked)
        return replace(self, rules=replace(self.rules, remove=free), braked=tuple(braked))

    def was_declared(self, live: LiveRule) -> bool:
        """Only such a rule is ever held. During an adoption, every rule counts."""
        adopting = self.action is Action.ADOPT or self.snapshot.choice.status.adoption == "Pending"
        is_own = live.managed and live.owner == self.snapshot.request.rule_owner
        return is_own or adopting or live.id in self._declared_ids

    def has_expired(self, live: LiveRule) -> bool:
        term = self.terms.get(live.id)
        return bool(term and term.end and term.end <= self.snapshot.now)

    @property
    def next_expiry(self) -> datetime | None:
        ends = filter(None, (self.desired.next_expiry, *(e.end for e in self.terms.values())))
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
        parts += [each.id for each in (*self.held, *self.claimed, *self.braked)]
        # What other rule sets here do to a rule that this object declares too is not drift.
        others = (e for e in self.snapshot.rules if e.owner and e.owner != request.rule_owner)
        parts += [each.id for each in others if each.rule in self._wanted]
        tags = sorted(request.tags.items()) if request.permit.knows_tags else None
        text = "\n".join([f"{request.resource.generation} {tags}", *sorted(parts)])
        return sha256(text.encode(errors="replace")).hexdigest()[:16]

    def violations(self) -> list[Problem]:
        """By rules that exist and stay, and by tags."""
        snapshot = self.snapshot
        held = (
            violation(f"{cause}, but {each.rule} is held")
            for each in self.held
            if (cause := snapshot.request.permit.breach(each, snapshot.facts))
        )
        return [*self.desired.violations, *held, *self._tag_violations()]

    def _tag_violations(self) -> Iterator[Problem]:
        if self.action is Action.REFUSE:
            return
        group = self.snapshot.choice.group
        for key, cause in self.snapshot.request.refused_tags.items():
            state = "but the tag {} exists" if group and key in group.tags else "so not {}"
            yield violation(f"{cause}, {state.format(key)}: remove it from spec.tags")

    def problems(self) -> list[Problem]:
        request = self.snapshot.request
        problems = [*self.snapshot.choice.problems, *self.snapshot.peers.problems]
        problems += self.violations()
        problems += [Problem(each.reason, str(each)) for each in self.desired.unresolved]
        if self.braked:
            states = self.snapshot.choice.status.cut_states
            problems += brake_problems(
                request, {f"remove {e.rule}": states.get(e.id) for e in self.braked}
            )
        if self.held:
            problems.append(lagging(_explain_holds(self.held)))
        if heirs := {
            e.owner for e in self.claimed.values() if not e.can_inherit and request.rule_owner
        }:
            names = some_of(
                sorted(str(each.key) if each else "the group's object" for each in heirs)
            )
            problems.append(
                lagging(f"Waiting for {names} to take over rules that it declares too.")
            )
        if request.only_observes and self.differs:
            remedy = request.how_to_resume
            if request.resource.handling.observe:
                remedy = "Set spec.mode to Enforce to apply them."
            message = f"Not applied: {some_of(self.lines())}. See status.pendingChanges. {remedy}"
            problems.append(Problem(Reason.CHANGES_PENDING, message))
        return problems

    def tag_warning(self) -> SpecWarning | None:
        choice = self.snapshot.choice
        if self.snapshot.request.rule_owner:
            return None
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
    rules, claimed = among_others(
        snapshot, plan_rules(desired.rules, snapshot.rules, snapshot.keep)
    )
    tags = TagPlan({NAME: choice.name, **request.tags}, [])
    # A typo in a class must not strip the tags of its groups.
    if request.rule_owner or not request.permit.knows_tags:
        tags = NO_TAG_CHANGES
    elif choice.group:
        # A refused tag is not written, and is not removed while the spec has it.
        ours = set(choice.status.managed_tag_keys or ()) - request.refused_tags.keys()
        wanted = request.tags | standing_tags(request.declared, request.permit, choice.group.tags)
        tags = plan_tags(wanted, choice.group.tags, ours, choice.name)

    plan = GroupPlan(
        snapshot, desired, rules, tags=tags, terms=rule_terms(snapshot, desired), claimed=claimed
    )
    unresolved = RuleIndex(each.rule for each in desired.unresolved if each.holds)
    waiting = ((each, next(plan.holders(each, unresolved), None)) for each in rules.remove)
    held = {each: holder for each, holder in waiting if holder}
    plan = plan.holding(held) if held else plan
    is_braked = request.settings.removal_budget and rules.remove and not request.only_observes
    return plan.braking() if is_braked else plan


def handover(live: LiveRule, heir: Owner | None) -> Change:
    whom = f"the rule set {heir.key}" if heir else "the group's own object"
    return Change(ChangeKind.HAND_OVER, f"{live.rule}, for {whom}")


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
