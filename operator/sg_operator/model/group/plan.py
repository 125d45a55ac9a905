"""What must change for a group to match its object.

Enforce applies this plan, Observe and `plan` print it, and the sweep checks that it is empty.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from hashlib import sha256

from sg_operator.model.base.problem import Reason
from sg_operator.model.coverage import is_covered
from sg_operator.model.desired import Desired, DesiredRule, Unresolved, earliest, latest
from sg_operator.model.group.choose import Action
from sg_operator.model.group.entry_tags import TagEdit
from sg_operator.model.group.max_rules import MaxRulesPlan, Stage
from sg_operator.model.group.rule_tags import Retag, plan_retags
from sg_operator.model.group.snapshot import Claim, Snapshot
from sg_operator.model.group.tags import TagPlan
from sg_operator.model.group.traces import Trace
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.live_index import rules_near
from sg_operator.model.plan import Change, ChangeKind, Plan
from sg_operator.model.rule import Rule
from sg_operator.model.rule_index import RuleIndex
from sg_operator.model.stored.history import RESTORE_GRACE

_FAILED_READS = Reason.ACCESS_DENIED, Reason.AWS_ERROR, Reason.THROTTLED, Reason.PROGRESSING
_NOTHING = Desired(())
_NO_RULE_CHANGES = Plan()
NO_TAG_CHANGES = TagPlan({}, [])


@dataclass(frozen=True)
class GroupPlan:
    """The changes to one group's rules and tags, and the reasons why some must wait.

    For an object that is refused a group, it is empty but for its problems.
    """

    snapshot: Snapshot
    desired: Desired = _NOTHING
    rules: Plan = _NO_RULE_CHANGES  # without the removals that are held
    held: Mapping[LiveRule, Rule] = field(default_factory=dict)  # with an addition it waits for
    tags: TagPlan = NO_TAG_CHANGES
    tag_edits: tuple[TagEdit, ...] = ()  # of the rules that stay
    # The live rules that concern the object. A rule set passes over most of the others'.
    traced: Sequence[LiveRule] = ()
    traces: Mapping[Rule, Trace] = field(default_factory=dict)  # of the rules in `traced`
    claimed: Mapping[LiveRule, Claim] = field(default_factory=dict)  # undeclared, but needed
    braked: tuple[LiveRule, ...] = ()  # cuts that may not be made yet, and so are not in `rules`
    unmentioned: tuple[LiveRule, ...] = ()  # of an adoption, in a direction that its spec omits
    dangling: frozenset[Rule] = frozenset()  # additions to an ID that EC2 has said it does not know
    expiring: tuple["GroupPlan", ...] = ()  # with a refusal, one for each group that has its rules
    former: tuple["GroupPlan", ...] = ()  # of a rule set, for the targets that it is leaving
    max_rules: MaxRulesPlan | None = None
    postponed: tuple[DesiredRule, ...] = ()  # additions that wait for it, and are not in `rules`

    @property
    def action(self) -> Action:
        return self.snapshot.choice.action

    @property
    def is_empty(self) -> bool:
        """True if enforcing the plan would write nothing to EC2."""
        acquires = self.action in (Action.ADOPT, Action.CREATE)
        expires = any(plan.touches_rules for plan in self.expiring)
        retags = self.tags or any(self.tag_edits)
        sets_limit = self.max_rules and self.max_rules.stage is Stage.DUE
        return not (self.touches_rules or retags or sets_limit or acquires or expires)

    @property
    def touches_rules(self) -> bool:
        """True if a rule is to be added, changed, removed, handed over or tagged anew."""
        changes_hands = self.handovers or self.snapshot.to_take
        return bool(self.rules or changes_hands or (self.snapshot.may_retag and self.retags))

    @cached_property
    def retags(self) -> list[Retag]:
        """The tags that are to change on rules which stay. Like marking, that changes no rule."""
        if self.action is not Action.USE:
            return []
        leaving = {*self.rules.remove, *self.handovers, *self.unmentioned}
        staying = (live for live in self.traced if not (leaving and live in leaving))
        return plan_retags(self.snapshot, staying, self.end_among_all, self._kept_for)

    @property
    def handovers(self) -> dict[LiveRule, Owner | None]:
        """The rules that a rule set lets go of and that stay, each with its next owner."""
        return {
            live: claim.owner
            for live, claim in (self.claimed.items() if self.snapshot.request.rule_owner else ())
            if self.action is not Action.EXPIRE or self.snapshot.has_lost_target
            if claim.can_inherit and not self.relies_on(live)
        }

    @property
    def shared(self) -> list[LiveRule]:
        """The rules that another writer made, and that a rule set counts on."""
        owner = self.snapshot.request.rule_owner
        return [
            live for live in self.traced if owner and live.owner != owner and self.relies_on(live)
        ]

    @property
    def held_though_shared(self) -> dict[LiveRule, Rule]:
        """The rules that it would hold if no other object had them too, each with what it awaits.

        That object may in turn keep them only for this one, so each must name them.
        """
        unwanted = (live for live in self.shared if live.rule not in self._wanted)
        held = {live: next(self.blocking_additions(live, self._outstanding)) for live in unwanted}
        missing = self.outstanding(()) if self.snapshot.request.only_observes else self._outstanding
        for live in filter(self.relies_on, self.claimed):
            if blocker := next(self.blocking_additions(live, missing), None):
                held[live] = blocker
        return held

    def relies_on(self, live: LiveRule) -> bool:
        """True if the object declares a rule, or did and still waits for its replacement."""
        if live.rule in self._wanted:
            return True
        snapshot = self.snapshot
        is_inherited = snapshot.was_given(live) and not snapshot.is_own(live)
        was_declared = is_inherited or live.id in snapshot.history.forms_by_id
        return was_declared and any(self.blocking_additions(live, self._outstanding))

    @property
    def released(self) -> list[LiveRule]:
        """The rules that nothing of this object's keeps, whoever else may."""
        kept = {*self.held, *self.shared}
        return [live for live in self.snapshot.rules if live not in kept]

    @cached_property
    def _wanted(self) -> set[Rule]:
        return {wanted.rule for wanted in self.desired.rules}

    @cached_property
    def _outstanding(self) -> RuleIndex:
        """What holds removals while none of the plan's additions has been made."""
        return self.outstanding(wanted.rule for wanted in self.rules.add)

    def outstanding(self, additions: Iterable[Rule]) -> RuleIndex:
        """An index of the missing rules that hold every removal which they overlap.

        They are `additions`, except those to an unknown ID, and the rules that are only delayed.
        """
        delayed = (failure.rule for failure in self.desired.unresolved if failure.holds_overlapping)
        missing = (*additions, *(wanted.rule for wanted in self.postponed))
        return RuleIndex([*(rule for rule in missing if rule not in self.dangling), *delayed])

    @cached_property
    def differs(self) -> bool:
        """True if EC2 differs from the spec by more than the ownership tags and a Name tag."""
        tags = self.tags.remove or self.tags.put.keys() & self.snapshot.request.tags.keys()
        rules = self.rules.changes() or self.handovers or self._rule_tag_changes()
        return bool(self.action is Action.CREATE or rules or tags or self.max_rules)

    def changes(self) -> list[Change]:
        """Every change to the limit, rules and tags, in the order in which they are listed."""
        handed = (handover(*pair) for pair in self.handovers.items())
        limit = [self.max_rules.change] if self.max_rules else []
        tags = [*self.tags.changes(), *self._rule_tag_changes()]
        return [*limit, *self.rules.changes(), *handed, *tags]

    def _rule_tag_changes(self) -> list[Change]:
        return [change for edit in self.tag_edits for change in edit.changes()]

    def lines(self) -> list[str]:
        """The plan in words, one line for each change, after the create or the adoption."""
        choice, first = self.snapshot.choice, []
        if self.action is Action.CREATE:
            first = [f'create "{choice.name}" in {choice.vpc_id}']
        elif self.action is Action.ADOPT and choice.group:
            first = [f"adopt {choice.group.id}"]
        if choice.previous and choice.group:
            first = [f"take over {choice.group.id} from {choice.previous}"]
        first += (f"take over {live.rule} from {live.owner}" for live in self.snapshot.to_take)
        return [
            *first,
            *map(str, self.changes()),
            *(line for plan in self.expiring for line in plan.lines()),
        ]

    def rules_after(self) -> list[Rule]:
        """Every rule that the group would have once the plan is applied."""
        removed = set(self.rules.remove)
        staying = (live.rule for live in self.snapshot.rules if live not in removed)
        return [*dict.fromkeys(staying), *(wanted.rule for wanted in self.rules.add)]

    def removals(self) -> list[LiveRule]:
        """Every rule that the plan wants removed, including those that are held."""
        return [*self.rules.remove, *self.held]

    @property
    def without_room(self) -> list[Unresolved]:
        """The additions that a forecast expects EC2 to refuse at the quota."""
        return [
            failure
            for failure in self.desired.unresolved
            if failure.reason is Reason.QUOTA_EXCEEDED
        ]

    @property
    def undeclared_ids(self) -> set[str]:
        """The IDs of the rules that are to go, now or once a hold, the brake or a claim ends."""
        return {live.id for live in (*self.removals(), *self.braked, *self.claimed)}

    @cached_property
    def losses(self) -> list[LiveRule]:
        """The removals, braked or not, whose traffic the remaining rules do not all allow.

        Held and temporary rules do not count as remaining. A rule to an empty group has no traffic.
        """
        if not (removed := [*self.rules.remove, *self.braked]):
            return []
        not_lasting = {live.rule for live in (*removed, *self.held)}
        not_lasting |= {wanted.rule for wanted in self.desired.rules if wanted.expires_at}
        forms = [live.rule for live in removed]
        near = [live.rule for live in rules_near(self.snapshot.rules, forms)]
        near += (wanted.rule for wanted in self.rules.add)
        staying = RuleIndex.around(forms, (rule for rule in near if rule not in not_lasting))
        with_traffic = (
            live for live in removed if not self.snapshot.peers.is_empty(live.rule.peer.value)
        )
        return [live for live in with_traffic if not is_covered(live.rule, staying)]

    @cached_property
    def cuts(self) -> list[LiveRule]:
        """The losses that the brake judges: of declared rules, except for expiry and drift."""
        history = self.snapshot.history
        declared = (live for live in self.losses if live.managed or live.id in history.forms_by_id)
        # A rule that has left its recorded form was edited by hand, unless we rewrote it.
        if not history.status.last_rewrite_time:
            declared = (live for live in declared if not history.was_edited(live))
        return [live for live in declared if not self.has_expired(live)]

    @property
    def ids_that_matter(self) -> set[str]:
        """The rules whose presence, absence or form decides this plan.

        Beside those that are traced or on record, they are the ones that spare a removal the brake.
        """
        snapshot, rules = self.snapshot, list(self.traced)
        if snapshot.request.settings.removal_budget:
            covered = [live.rule for live in set(self.rules.remove).difference(self.losses)]
            index, near = RuleIndex(covered), rules_near(snapshot.rules, covered)
            rules += (live for live in near if any(index.overlapping(live.rule)))
        return {*(live.id for live in rules), *snapshot.history.forms_by_id}

    def with_brake_applied(self) -> "GroupPlan":
        """This plan with the cuts that the brake has not let through moved to `braked`."""
        states = self.snapshot.choice.status.cut_states
        braked = {
            live: None
            for live in self.cuts
            if not (live.id in states and states[live.id].may_proceed)
        }
        free = tuple(live for live in self.rules.remove if live not in braked)
        return replace(self, rules=replace(self.rules, remove=free), braked=tuple(braked))

    def was_declared(self, live: LiveRule) -> bool:
        """True if a spec of this object gave the rule. Only such a rule is ever held.

        During an adoption, every rule counts.
        """
        return self.snapshot.was_given(live) or self.snapshot.is_adopting

    def has_expired(self, live: LiveRule) -> bool:
        """True if the rule's end, as far as this object is concerned, has passed."""
        end = self.traces[live.rule].end
        return end is not None and end <= self.snapshot.now

    def end_among_all(self, live: LiveRule) -> datetime | None:
        """The latest end among all the objects that declare a rule."""
        if not self.snapshot.claims:
            return self.traces[live.rule].end
        ends = [claim.rules[live.rule] for claim in self._claims_on(live)]
        return latest(ends if self._is_only_claimed(live) else [*ends, self.traces[live.rule].end])

    def _claims_on(self, live: LiveRule) -> list[Claim]:
        """The claims of the other objects that need this rule."""
        return [claim for claim in self.snapshot.claims if live.rule in claim.rules]

    def _is_only_claimed(self, live: LiveRule) -> bool:
        """True if the rule stays for other objects alone."""
        return live in self.claimed and not self.relies_on(live)

    def _kept_for(self, live: LiveRule) -> Claim | None:
        """The claim of another object that needs a rule for longer than this one does."""
        if not self.snapshot.claims:
            return None
        if live in self.claimed:
            return self.claimed[live]
        if (end := self.end_among_all(live)) == self.traces[live.rule].end:
            return None
        return next(claim for claim in self._claims_on(live) if claim.rules[live.rule] == end)

    def end_of(self, live: LiveRule) -> datetime | None:
        """When this object is to remove a rule, or to let go of it."""
        if self._is_only_claimed(live):
            return self.end_among_all(live)
        return self.traces[live.rule].end

    @cached_property
    def next_expiry(self) -> datetime | None:
        """The next time at which a rule that this object looks after, or an entry, expires."""
        timed = (live for live in self.traced if self.traces[live.rule].end or live in self.claimed)
        ends = [self.end_of(live) for live in timed if self._looks_after(live)]
        ends += [self.desired.next_expiry, *(plan.next_expiry for plan in self.expiring)]
        return earliest(end for end in ends if end and end > self.snapshot.now)

    def _looks_after(self, live: LiveRule) -> bool:
        """True for the object's own rules, and those of a rule set that is not there to do it."""
        return self.was_declared(live) or (
            self.snapshot.answers_for(live)
            and all(claim.is_awaited for claim in self._claims_on(live))
        )

    @property
    def awaited(self) -> list[Claim]:
        """The claims of objects that may yet be restored, for which a rule stays or may need to."""
        timed = {rule for rule, trace in self.traces.items() if trace.end and rule in self._wanted}
        needed = timed | {live.rule for live in self.claimed}
        return [
            claim
            for claim in self.snapshot.claims
            if claim.is_awaited and not needed.isdisjoint(claim.rules)
        ]

    @property
    def waiting_since(self) -> datetime | None:
        """Since when some rules stay only because another object may still be restored."""
        givers = (giver for rule in self.desired.spared for giver in self.traces[rule].givers)
        awaits = any(giver.assumed for giver in givers) or self.awaited
        return self.snapshot.history.restored_at(self.snapshot.now) if awaits else None

    @property
    def restore_deadline(self) -> datetime | None:
        """When those rules go. A takeover has no such time."""
        since = None if self.snapshot.is_taking_over else self.waiting_since
        return since + RESTORE_GRACE if since else None

    @cached_property
    def overdue(self) -> list[LiveRule]:
        """The rules that were removed from the spec or have expired, and are still in EC2."""
        snapshot = self.snapshot
        late = [*self.removals(), *self.braked]
        if self.action is Action.EXPIRE and not snapshot.request.errors:
            late += (live for live in self.frozen_rules if not self._claims_on(live))
        if snapshot.request.only_observes:  # other rules are differences, and it was told to look
            late = [live for live in late if snapshot.is_own(live)]
        late = [
            live for live in late if self.traces[live.rule].is_removed or self.has_expired(live)
        ]
        late += filter(self.has_expired, self.unremovable_rules)
        return [*late, *(live for plan in (*self.expiring, *self.former) for live in plan.overdue)]

    @property
    def rules_are_unread(self) -> bool:
        """True if a failed call has kept the plan from seeing the object's rules."""
        problems = self.snapshot.choice.problems if self.action is Action.REFUSE else ()
        is_seen = self.expiring and not any(plan.rules_are_unread for plan in self.expiring)
        return not is_seen and any(
            problem.reason in _FAILED_READS
            for problem in (
                *problems,
                *(problem for plan in self.expiring for problem in plan.snapshot.choice.problems),
            )
        )

    @property
    def frozen_rules(self) -> list[LiveRule]:
        """The rules of a refused object that stay: unexpired, or kept for an object's restore."""
        snapshot, removed = self.snapshot, set(self.rules.remove)
        awaited = {live for live, claim in self.claimed.items() if claim.is_awaited}
        return [
            live
            for live in self.traced
            if live in awaited or not (self.has_expired(live) or live in removed)
            if self._looks_after(live) or snapshot.history.record_of(live)
        ]

    @cached_property
    def unremovable_rules(self) -> list[LiveRule]:
        """A rule set's temporary rules that no object of this cluster could remove.

        Another writer made them, and the group has no object here.
        """
        snapshot, owner = self.snapshot, self.snapshot.request.rule_owner
        if not owner or snapshot.leaving or any(claim.owner is None for claim in snapshot.claims):
            return []
        return [
            live
            for live in self.traced
            if self.traces[live.rule].end
            and (live.rule in self._wanted or live.rule in self.desired.expired)
            and not (live.owner and live.owner.cluster == owner.cluster)
            and not self._claims_on(live)
        ]

    @property
    def contested(self) -> list[LiveRule]:
        """The rules about which another object's claim could change the plan."""
        snapshot, rules = self.snapshot, self.rules
        timed = (live for live in self.traced if self.traces[live.rule].end)
        declared = self._wanted | self.desired.expired.keys()
        return [
            *(*self.removals(), *self.braked, *self.unmentioned),
            *(change.live for change in rules.describe),
            *(retag.live for retag in self.retags),
            *(live for live in timed if live.rule in declared or snapshot.answers_for(live)),
            *(live for live in self._frozen_if_refused if self.traces[live.rule].is_removed),
        ]

    @property
    def _frozen_if_refused(self) -> list[LiveRule]:
        """`frozen_rules` in a plan that only expires rules, and otherwise none."""
        return self.frozen_rules if self.action is Action.EXPIRE else []

    def blocking_additions(self, removal: LiveRule, outstanding: RuleIndex) -> Iterator[Rule]:
        """The additions that must exist before this rule may go, or wanted traffic would stop.

        They are the failing sources that keep it, and the rules in `outstanding` that overlap it.
        Nothing holds a rule that is undeclared or expired, or whose peer is empty.
        """
        is_over = self.has_expired(removal) or self.snapshot.peers.is_empty(removal.rule.peer.value)
        if self.was_declared(removal) and not is_over:
            trace = self.traces[removal.rule]
            yield from filter(None, [trace.waits_for])
            yield from (
                rule
                for rule in sorted(self.dangling)
                if rule.fingerprint in trace.held_for and rule.may_overlap(removal.rule)
            )
            yield from outstanding.overlapping(removal.rule)

    def with_held(self, held: Mapping[LiveRule, Rule]) -> "GroupPlan":
        """This plan with exactly these removals held, and all its others free to be made."""
        free = tuple(live for live in self.removals() if live not in held)
        return replace(self, rules=replace(self.rules, remove=free), held=held)

    @property
    def digest(self) -> str:
        """A hash of all that decides what EC2 should have. The generation stands for the spec.

        While it stays the same, any new difference in EC2 is drift.
        """
        request = self.snapshot.request
        parts = [
            f"{wanted.path} {wanted.rule.peer.value} {wanted.description}{wanted.tags or ''}"
            for wanted in self.desired.rules
        ]
        parts += [live.id for live in (*self.held, *self.claimed, *self.braked)]
        # What other rule sets here do to a rule that this object declares too is not drift.
        others = (live for live in self.traced if live.owner and live.owner != request.rule_owner)
        parts += [live.id for live in others if live.rule in self._wanted]
        tags = sorted(request.tags.items()) if request.permit.knows_tags else None
        text = "\n".join([f"{request.resource.generation} {tags}", *sorted(parts)])
        return sha256(text.encode(errors="replace")).hexdigest()[:16]


def handover(live: LiveRule, heir: Owner | None) -> Change:
    """The change that passes a rule to `heir`, or to the group's own object for None."""
    whom = f"the rule set {heir.key}" if heir else "the group's own object"
    return Change(ChangeKind.HAND_OVER, f"{live.rule}, for {whom}")
