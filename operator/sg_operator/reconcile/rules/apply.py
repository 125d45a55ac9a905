"""Apply a plan's changes to rules, never cutting traffic that is still wanted.

The plan holds the removals that wait for an addition which it knows cannot be made. EC2's answers
can hold more: it may refuse an addition, or a replacement may show only in a stale read.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.journal import Journal
from sg_operator.gather.plan import plan_among_others, read_snapshot
from sg_operator.gather.scope import problem_of
from sg_operator.model.base.problem import (
    Problem,
    ProblemError,
    Reason,
    inconclusive_problem,
    some_of,
)
from sg_operator.model.group.early_removals import early_removals
from sg_operator.model.group.later_edit import wanted_again
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.problems import problems_of
from sg_operator.model.live import LiveRule
from sg_operator.model.plan import can_become
from sg_operator.model.rule import Rule
from sg_operator.model.rule_index import RuleIndex
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.rules.additions import Additions
from sg_operator.reconcile.rules.edits import Edits
from sg_operator.reconcile.rules.quota import quota_problems
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.shared_read import plan_in_turn
from sg_operator.reconcile.status_writer import StatusWriter

# A round is a plan, its writes and a read. Reading again after a Duplicate and making room
# under the quota each take one more.
_MAX_ROUNDS = 4
_CALLS_BEFORE_REMOVALS = 4


async def apply_rules(
    scope: Scope, writer: StatusWriter, plan: GroupPlan
) -> tuple[GroupPlan, Outcome]:
    """Apply a plan's rule changes. Return the plan as of the last read, and what was done."""
    if not (plan.touches_rules and plan.snapshot.choice.group):
        return plan, Outcome()
    return await RuleSync(scope, writer, plan, plan.snapshot.choice.group.id).run()


def _has_only_new_peers(plan: GroupPlan, earlier: GroupPlan) -> bool:
    """Whether all that is left is to admit groups which were made during the last round.

    Their arrival has queued the object again, and more may be coming.
    """
    wanted = {each.rule for each in earlier.desired.rules}
    is_new = (each.rule not in wanted and not each.rule.peer.is_cidr for each in plan.rules.add)
    return bool(plan.rules.add) and not plan.rules.remove and all(is_new)


class RuleSync:
    """The rule writes of one reconcile in one group: rounds of writing, reading and planning."""

    def __init__(self, scope: Scope, writer: StatusWriter, plan: GroupPlan, group_id: str) -> None:
        self._scope = scope
        self._writer = writer
        self._plan = plan
        self._group_id = group_id
        self._additions = Additions(scope, writer, group_id, plan.snapshot, self._remove_early)
        self._edits = Edits(scope.ec2, group_id)
        self._rewritten: set[Rule] = set()
        self._was_paused = False  # the last round paused a long run of calls, so as to remove rules
        self._has_paused_for_removals = False
        self._may_remove_early = False
        self._wanted = self._outstanding = self._unconfirmed = RuleIndex(())

    async def run(self) -> tuple[GroupPlan, Outcome]:
        """Apply, read and plan again until nothing is left to do, or the rounds are used up.

        A round that was paused to let removals through does not count.
        """
        problems: list[Problem] = []
        try:
            rounds = 0
            while rounds < _MAX_ROUNDS:
                self._was_paused = False
                await self._apply(self._plan)
                rounds += not self._was_paused
                if not (
                    self._was_paused or self._additions.needs_reading or self._edits.needs_reading
                ):
                    break
                earlier = self._plan
                await self._plan_again()
                if not self._plan.touches_rules or _has_only_new_peers(self._plan, earlier):
                    break
                self._additions.count_room_again()
        except (AwsError, ProblemError) as error:
            problems.append(problem_of(error))
        return await self._finish(problems)

    async def _plan_again(self) -> None:
        """Read the group's rules again, and replace the plan with one made from that read."""
        old = self._plan.snapshot
        keys = self._writer.status.managed_rule_tag_keys
        choice = replace(old.choice, status=old.choice.status.but(managed_rule_tag_keys=keys))

        async def read_plan(scope: Scope) -> GroupPlan:
            snapshot = await read_snapshot(scope, choice, old.account, earlier=old)
            return await plan_among_others(scope, snapshot)

        self._plan = await plan_in_turn(self._scope, self._group_id, read_plan)
        self._note_dangling()
        self._additions.have_read_again(self._plan.snapshot)
        self._edits.needs_reading = False

    @property
    def _journal(self) -> Journal:
        return self._scope.context.journals.of(self._group_id)

    @property
    def _may_be_stale(self) -> bool:
        """True if the last read may predate a write that the journal cannot make up for."""
        return self._plan.snapshot.may_be_stale or self._journal.is_incomplete

    @property
    def _forms_in_doubt(self) -> bool:
        """True if the last read may predate a rule's modification in place.

        A rewritten rule keeps its ID, so a stale read may show any ID in a form it has left. Any
        object with rules in the group may have done that, since rules change hands.
        """
        if not self._may_be_stale:
            return False
        store, recent = self._scope.context.store, self._scope.context.recent
        parties = store.rewriters_in(self._group_id)
        others = (party.status for party in parties if party.key != self._scope.key)
        return any(map(recent.is_rewrite_in_doubt, [self._writer.status, *others]))

    async def _apply(self, plan: GroupPlan) -> None:
        """Make one round of writes: expired rules, additions, other changes, and rule tags last."""
        if not self._forms_in_doubt:  # nothing holds an expired rule, so no addition delays it
            await self._remove([live for live in plan.rules.remove if plan.has_expired(live)])
        self._may_remove_early = True
        added = await self._additions.add(plan.rules.add, self._must_pause)
        self._may_remove_early = False
        self._was_paused = not added
        plan = self._note_dangling()
        await self._edits.mark(plan.rules.mark)
        await self._edits.hand_over(plan.handovers)
        await self._change_and_remove(plan)
        if added and plan.snapshot.may_retag:
            self._was_paused = not await self._edits.retag(plan.retags, self._must_pause)

    async def _remove_early(self) -> None:
        """Make the removals that depend on no addition. This is done once in a round."""
        is_due, self._may_remove_early = self._may_remove_early, False
        if is_due and self._plan.rules.remove and not self._forms_in_doubt:
            misread = self._misread()
            removals = [live for live in early_removals(self._plan) if live not in misread]
            held = self._held(removals)
            await self._remove([live for live in removals if live not in held])

    async def _remove(self, rules: Sequence[LiveRule]) -> bool:
        """Revoke these rules, and return whether that made any room."""
        if made_room := await self._edits.remove(self._still_unwanted(rules)):
            self._additions.room_was_made(live for live in rules if self._is_gone(live))
        return made_room

    def _still_unwanted(self, rules: Iterable[LiveRule]) -> list[LiveRule]:
        wanted = wanted_again(self._plan, self._scope.context.store.find(self._scope.key))
        return [live for live in rules if live not in wanted]

    def _is_gone(self, live: LiveRule) -> bool:
        return live.id in self._edits.removed_ids

    def _must_pause(self, calls: int) -> bool:
        """Whether a run of `calls` additions or retags should pause, so that rules can be removed.

        Each expiry time and each set of tags takes a call, and no removal may wait for hundreds. It
        pauses once for the plan's removals, and whenever another rule has expired meanwhile.
        """
        plan, now = self._plan, self._scope.context.clock.now()
        if (
            calls >= _CALLS_BEFORE_REMOVALS
            and not self._has_paused_for_removals
            and not all(map(self._is_gone, plan.rules.remove))
        ):
            self._has_paused_for_removals = True
            return True
        return plan.next_expiry is not None and plan.next_expiry <= now

    async def _change_and_remove(self, plan: GroupPlan) -> None:
        """Update descriptions, and remove the rules that wait for no replacement.

        If nothing could be removed and additions are over the quota, held rules are modified into
        them. While reads may hide such a modification, only undeclared rules are removed.
        """
        if self._forms_in_doubt:
            undeclared = (live for live in plan.rules.remove if not plan.was_declared(live))
            await self._edits.remove([live for live in undeclared if not live.managed])
            return
        await self._edits.describe(plan.rules.describe)

        misread = self._misread()
        removals = [
            live for live in plan.removals() if not (live in misread or self._is_gone(live))
        ]
        await self._confirm_replacements(removals)
        held = self._held(removals)
        made_room = await self._remove([live for live in removals if live not in held])
        if self._additions.over_quota and not made_room:
            await self._rewrite_held({live.rule: live for live in self._still_unwanted(held)})

    def _note_dangling(self) -> GroupPlan:
        """Note in the plan the additions whose peer ID EC2 does not know, and return the plan.

        Such an ID counts as a source that fails to resolve. The group of an object in this cluster
        is the exception, since it may only be too new for EC2.
        """
        plan, store = self._plan, self._scope.context.store
        dangling = frozenset(
            rule
            for rule in self._additions.without_peer
            if rule.fingerprint in plan.desired.sources and not store.owner_of(rule.peer.value)
        )
        self._plan = plan if dangling == plan.dangling else replace(plan, dangling=dangling)
        return self._plan

    async def _confirm_replacements(self, removals: Sequence[LiveRule]) -> None:
        """Authorize again each rule that a removal relies on, if the read of it may be stale.

        A Duplicate proves that it exists. A success shows that the read was stale.
        """
        if not (removals and self._may_be_stale):
            return
        self._index_rules()
        plan = self._plan
        not_to_send = plan.desired.barred | {wanted.rule for wanted in plan.rules.add}
        shown = {
            wanted.rule: wanted for wanted in plan.desired.rules if wanted.rule not in not_to_send
        }
        for removal in removals:
            if any(plan.blocking_additions(removal, self._outstanding)):
                continue  # it stays anyway
            for rule in plan.blocking_additions(removal, self._unconfirmed):
                if rule in shown and rule not in self._journal.confirmed:
                    if self._is_covered(removal):
                        break
                    await self._additions.add([shown[rule]])

    async def _rewrite_held(self, held: dict[Rule, LiveRule]) -> None:
        """Modify held rules into their replacements, where the quota has no room for both."""
        index, over_quota = RuleIndex(held), self._additions.over_quota
        for addition in [wanted for wanted in self._plan.rules.add if wanted in over_quota]:
            for rule in filter(held.__contains__, index.overlapping(addition.rule)):
                if not can_become(rule, addition.rule, self._blocking_rules(held[rule])):
                    continue
                if self._forms_in_doubt:  # the rewrite before this one went unanswered
                    return
                inherited = self._writer.status.rule_tag_keys.get(rule.fingerprint, ())
                await self._writer.record_rule_tag_keys({addition.rule: inherited})
                last_rewrite_time = await self._writer.record_rewrite(self._journal.known_rewrite)
                if await self._edits.rewrite(held[rule], addition, last_rewrite_time):
                    del held[rule], over_quota[addition]
                    self._rewritten.add(addition.rule)
                break

    def _index_rules(self) -> None:
        """Rebuild the indexes of the desired rules: all, those missing, and those unconfirmed.

        A rule is confirmed once EC2's answer to a write has shown that it exists.
        """
        desired, confirmed = self._plan.desired, self._journal.confirmed
        missing = [
            wanted.rule for wanted in self._plan.rules.add if not self._was_made(wanted.rule)
        ]
        self._outstanding = self._plan.outstanding(missing)
        self._wanted = RuleIndex(wanted.rule for wanted in desired.rules)
        doubtful = (wanted.rule for wanted in desired.rules if wanted.rule not in confirmed)
        self._unconfirmed = RuleIndex(rule for rule in doubtful if rule not in self._plan.dangling)

    def _held(self, removals: Sequence[LiveRule]) -> dict[LiveRule, Rule]:
        """The removals that must wait, each with one rule that it waits for."""
        self._index_rules()
        waiting = ((live, next(self._blocking_rules(live), None)) for live in removals)
        return {live: blocker for live, blocker in waiting if blocker}

    def _blocking_rules(self, removal: LiveRule) -> Iterator[Rule]:
        """The desired rules that a removal must wait for.

        Those are missing or, if the last read may be stale, not confirmed by the answer to a write.
        """
        blockers = self._plan.blocking_additions(removal, self._outstanding)
        yield from (rule for rule in blockers if not self._was_made(rule))
        if self._may_be_stale and not self._is_covered(removal):
            blockers = self._plan.blocking_additions(removal, self._unconfirmed)
            yield from (rule for rule in blockers if rule not in self._journal.confirmed)

    def _is_covered(self, removal: LiveRule) -> bool:
        """Whether one desired rule that is known to exist allows all the traffic of a removal."""
        return any(rule in self._journal.confirmed for rule in self._wanted.covering(removal.rule))

    def _was_made(self, rule: Rule) -> bool:
        """Whether this reconcile has made the rule, and EC2 has told its ID."""
        made = rule in self._additions.made or rule in self._rewritten
        return made and not self._journal.awaits(rule)

    def _misread(self) -> dict[LiveRule, list[Rule]]:
        """The removals that may be EC2's own spelling of a missing rule, each with those rules."""
        missing, journal = {wanted.rule for wanted in self._plan.rules.add}, self._journal
        asked = ((live, journal.misread_as(live.id) & missing) for live in self._plan.removals())
        return {live: sorted(rules) for live, rules in asked if rules}

    async def _finish(self, problems: list[Problem]) -> tuple[GroupPlan, Outcome]:
        """Return the plan with its final holds, and an outcome that explains what is left."""
        misread, done = self._misread(), self._additions.outcome + self._edits.outcome
        plan = self._plan.with_held(
            self._held([live for live in self._plan.removals() if live not in misread])
        )
        missing = set(plan.rules.add)
        no_room = {
            wanted: error
            for wanted, error in self._additions.over_quota.items()
            if wanted in missing
        }
        problems += await quota_problems(
            self._scope.ec2.read,
            no_room,
            plan.desired.rules,
            plan.snapshot.rules,
            plan.snapshot.choice.max_rules,
        )
        for live, asked in misread.items():
            message = f"EC2 was asked for {some_of(asked)}, but reports {live.rule}."
            problems.append(
                Problem(Reason.NOT_CONVERGING, f"{message} Write the rule as EC2 reports it.")
            )
        # The plan's own problems never explain a removal that is free to go and is still there.
        is_left = plan.rules.remove or (plan.touches_rules and not problems_of(plan))
        if is_left and not (problems or done.problems):
            changes = some_of(plan.rules.changes()) or "a rule's tags"
            message = f"Waiting for EC2's reads to show: {changes}."
            if self._forms_in_doubt and (plan.rules.remove or plan.rules.describe):
                message = (
                    "A rule was modified in place that EC2's reads may not show yet, so declared"
                    " rules are not removed or changed until --consistency-window has passed."
                )
            problems.append(inconclusive_problem(message))
        return plan, done + Outcome(problems=tuple(problems))
