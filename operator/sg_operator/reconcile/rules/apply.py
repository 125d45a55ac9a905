"""Bring a group's rules to the desired ones, never cutting traffic that is still wanted."""

from collections.abc import Iterator, Sequence

from sg_operator.model.base.problem import Problem, ProblemError, Reason, lagging, some_of
from sg_operator.model.declared import KeepRule
from sg_operator.model.desired import Desired, DesiredRule
from sg_operator.model.group.holds import can_become
from sg_operator.model.group.status import with_rules
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.plan import Plan, plan_rules
from sg_operator.model.policy.permit import violation
from sg_operator.model.rule import Rule
from sg_operator.model.rule_index import RuleIndex
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.context import REWRITE_RECORD_LASTS
from sg_operator.reconcile.rules.additions import Additions
from sg_operator.reconcile.rules.edits import Edits
from sg_operator.reconcile.rules.peers import Peers
from sg_operator.reconcile.rules.quota import quota_problems

# A round is a plan, its writes and a read. Reading again after a Duplicate and making room
# under the quota each take one more.
_MAX_ROUNDS = 4


async def read_rules(attempt: Attempt, group_id: str, expect_some: bool) -> list[LiveRule]:
    read = await attempt.ec2.find.rules(group_id)
    if expect_some and not read:
        # Trusting this read would report Ready with the default egress still open.
        raise ProblemError(lagging(f"EC2's answers about the rules of {group_id} disagree."))
    return attempt.context.journals.of(group_id).rules(read)


class RuleSync:
    def __init__(
        self,
        attempt: Attempt,
        group: LiveGroup,
        peers: Peers,
        keep: Sequence[KeepRule],
    ) -> None:
        self._attempt = attempt
        self._group = group
        self._peers = peers
        self._keep = keep
        self._desired = Desired(())
        self._wanted = self._outstanding = self._unconfirmed = RuleIndex(())
        self._journal = attempt.context.journals.of(group.id)
        self._additions = Additions(attempt, self._journal)
        self._edits = Edits(attempt, attempt.ec2, self._journal)
        self._live: list[LiveRule] = []
        self._declared_ids: set[str] = set()
        self._read_was_blind = False
        self._rewritten: set[Rule] = set()

    async def converge(self) -> None:
        plan = await self._read(expect_some=self._group.has_rules)
        for _ in range(_MAX_ROUNDS):
            if not plan:
                break
            await self._apply(plan)
            if not (self._additions.learnt or self._edits.learnt):
                break
            self._additions.have_read_again()
            self._edits.learnt = False
            plan = await self._read()
        await self._report(plan)

    async def _read(self, expect_some: bool = False) -> Plan:
        attempt = self._attempt
        self._read_was_blind = self._journal.blind
        self._live = await read_rules(attempt, self._group.id, expect_some)
        desired = await self._peers.look_up(self._live)
        self._desired = desired
        self._wanted = RuleIndex(each.rule for each in desired.rules)
        plan = plan_rules(desired.rules, self._live, self._keep)
        self._declared_ids = attempt.status.declared_rule_ids
        size = attempt.resource.size
        attempt.status = with_rules(attempt.status, self._live, desired, plan.keep, size)
        return plan

    @property
    def _blind(self) -> bool:
        return self._read_was_blind or self._journal.blind

    @property
    def _forms_in_doubt(self) -> bool:
        attempt = self._attempt
        return self._blind and attempt.context.unknown_rewrite(attempt.status, self._journal)

    async def _apply(self, plan: Plan) -> None:
        await self._additions.add(plan.add)
        await self._edits.mark(plan.mark)
        # A rewritten rule keeps its ID, so a stale read may show any ID in a form it has left.
        if self._forms_in_doubt:
            await self._edits.remove([e for e in plan.remove if not self._was_declared(e)])
            return
        await self._edits.describe(plan.describe)

        missing = {each.rule for each in plan.add}
        removals = [each for each in plan.remove if not self._misread(each, missing)]
        await self._confirm_what_takes_over(removals, plan)
        self._index_what_holds(plan)
        held = {each for each in removals if any(self._holders(each))}
        if await self._edits.remove([each for each in removals if each not in held]):
            self._additions.room_was_made()
        elif self._additions.over_quota:
            await self._rewrite_held({each.rule: each for each in sorted(held)}, plan)

    async def _confirm_what_takes_over(self, removals: Sequence[LiveRule], plan: Plan) -> None:
        """Ask for each rule that a removal relies on, if the read that showed it may be stale.

        A Duplicate proves that it exists. A success shows that the read was stale.
        """
        if not self._blind:
            return
        self._index_what_holds(plan)
        missing = {each.rule for each in plan.add}
        shown = {each.rule: each for each in self._desired.rules if each.rule not in missing}
        for removal in filter(self._is_protected, removals):
            if any(self._outstanding.overlapping(removal.rule)):
                continue  # it stays anyway
            for rule in self._unconfirmed.overlapping(removal.rule):
                if rule in shown and rule not in self._journal.confirmed:
                    if self._is_covered(removal):
                        break
                    await self._confirm(shown[rule])

    async def _confirm(self, desired: DesiredRule) -> None:
        if desired.rule in self._desired.barred:
            return
        await self._additions.add([desired])
        if desired.rule in self._additions.made:
            self._journal.superseded(each for each in self._live if each.rule == desired.rule)

    async def _rewrite_held(self, held: dict[Rule, LiveRule], plan: Plan) -> None:
        """With no room for old and new together, turn the one into the other."""
        index = RuleIndex(held)
        for addition in [each for each in plan.add if each in self._additions.over_quota]:
            for rule in filter(held.__contains__, index.overlapping(addition.rule)):
                if can_become(rule, addition.rule, self._holders(held[rule])):
                    if await self._rewrite(held[rule], addition):
                        del held[rule]
                        self._rewritten.add(addition.rule)
                        del self._additions.over_quota[addition]
                    break

    async def _rewrite(self, live: LiveRule, into: DesiredRule) -> bool:
        attempt = self._attempt
        if self._forms_in_doubt:  # the one before it may have gone unanswered
            return False
        clock, recorded = attempt.context.clock, self._journal.own_rewrite
        if recorded is None or clock.age_of(recorded) > REWRITE_RECORD_LASTS:
            now = clock.stamp()
            attempt.status = attempt.status.but(last_rewrite_time=now)
            await attempt.save()  # first, so that a successor knows of it
            self._journal.own_rewrite = now
        return await self._edits.rewrite(live, into)

    def _is_protected(self, live: LiveRule) -> bool:
        idle = self._attempt.context.journals.carries_no_traffic(live.rule.peer.value)
        return self._was_declared(live) and not idle

    def _was_declared(self, live: LiveRule) -> bool:
        adopting = self._attempt.status.adoption == "Pending"
        return live.managed or adopting or live.id in self._declared_ids

    def _is_covered(self, removal: LiveRule) -> bool:
        return any(each in self._journal.confirmed for each in self._wanted.covering(removal.rule))

    def _index_what_holds(self, plan: Plan) -> None:
        missing = [each.rule for each in plan.add if not self._has_landed(each.rule)]
        self._outstanding = RuleIndex(missing + [each.rule for each in self._desired.unresolved])
        confirmed = self._journal.confirmed
        self._unconfirmed = RuleIndex(
            e.rule for e in self._desired.rules if e.rule not in confirmed
        )

    def _holders(self, removal: LiveRule) -> Iterator[Rule]:
        if not self._is_protected(removal):
            return
        holders = self._outstanding.overlapping(removal.rule)
        yield from (each for each in holders if not self._has_landed(each))
        if self._blind and not self._is_covered(removal):
            holders = self._unconfirmed.overlapping(removal.rule)
            yield from (each for each in holders if each not in self._journal.confirmed)

    def _has_landed(self, rule: Rule) -> bool:
        made = rule in self._additions.made or rule in self._rewritten
        return made and not self._journal.awaits(rule)

    def _misread(self, live: LiveRule, missing: set[Rule]) -> list[Rule]:
        """The missing rules of which `live` may be EC2's own spelling."""
        return sorted(self._journal.misread_as(live.id) & missing)

    async def _report(self, plan: Plan) -> None:
        problems = self._attempt.problems
        problems += self._desired.problems
        missing = {each.rule for each in plan.add}
        no_room = {
            each: e for each, e in self._additions.over_quota.items() if each.rule in missing
        }
        problems += await quota_problems(
            self._attempt.ec2.read, no_room, self._desired.rules, self._live
        )
        held = []
        self._index_what_holds(plan)
        for each in plan.remove:
            if asked := self._misread(each, missing):
                message = (
                    f"EC2 was asked for {some_of(asked)}, but reports {each.rule}."
                    " Write the rule as EC2 reports it."
                )
                problems.append(Problem(Reason.NOT_CONVERGING, message))
            elif any(self._holders(each)):
                held.append(each.rule)
        for rule in held:
            if objection := self._attempt.permit.objection(rule):
                problems.append(violation(f"{objection}, but {rule} is held"))
        if self._forms_in_doubt and (plan.remove or plan.describe) and not (problems or held):
            problems.append(
                lagging(
                    "A rule was modified in place that EC2's reads may not show yet, so declared"
                    " rules are not removed or changed until --consistency-window has passed."
                )
            )
        self._attempt.held = len(held)
        if held:
            problems.append(
                lagging(
                    f"Held until the additions that overlap them exist: {some_of(held)}."
                    " To release them, correct those additions or take them out of the spec."
                )
            )
        if plan and not problems:
            changes = some_of(plan.changes()) or "the managed tag"
            problems.append(lagging(f"Waiting for EC2's reads to show: {changes}."))
