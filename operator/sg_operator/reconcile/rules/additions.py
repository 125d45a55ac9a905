"""Authorize rules in as few calls as possible, so that one bad peer blocks only its own rule."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from itertools import filterfalse

from more_itertools import divide

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.model.base.problem import Problem, Reason, inconclusive_problem, some_of
from sg_operator.model.desired import DesiredRule
from sg_operator.model.group.snapshot import Snapshot
from sg_operator.model.live import LiveRule
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.model.rule import Rule
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.rules.edits import addition_batches
from sg_operator.reconcile.rules.room import Room
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter

Batch = Sequence[DesiredRule]


class Additions:
    """Adds rules to one group. It remembers what EC2 refused, so a reconcile asks only once.

    `make_way` is awaited whenever additions fail, or are about to fail or to wait, so that the
    removals which do not depend on them can go first.
    """

    def __init__(
        self,
        scope: Scope,
        writer: StatusWriter,
        group_id: str,
        snapshot: Snapshot,
        make_way: Callable[[], Awaitable[None]],
    ) -> None:
        self._scope = scope
        self._writer = writer
        self._group_id = group_id
        self._shown = snapshot.rules
        self._room = Room(scope.ec2, group_id, snapshot)
        self._make_way = make_way
        self.outcome = Outcome()
        self._read_again_first = True
        self._may_omit_tags = True
        self.refused: set[Rule] = set()
        self.without_peer: set[Rule] = set()  # among those: EC2 does not know the peer's ID
        self.over_quota: dict[DesiredRule, AwsError] = {}
        self.made: set[Rule] = set()  # since the last read
        self.needs_reading = False  # there is something that a new read should show

    async def add(
        self,
        rules: Sequence[DesiredRule],
        must_pause: Callable[[int], bool] = lambda _: False,
    ) -> bool:
        """Authorize in batches those rules that were not refused or sent already.

        Between batches, `must_pause` is told how many were sent. Return False if it asked for a
        pause before all were.
        """
        journal = self._scope.context.journals.of(self._group_id)
        new = [
            wanted
            for wanted in rules
            if wanted.rule not in self.refused
            and wanted not in self.over_quota
            and not journal.awaits(wanted.rule)
        ]
        await self._writer.record_rule_tag_keys(
            {wanted.rule: dict(wanted.tags_at_creation) for wanted in new}
        )
        batches, sent = deque(addition_batches(new)), 0
        while batches:
            if sent and must_pause(sent):
                return False
            again = await self._authorize(batches.popleft())
            batches.extendleft(filter(None, reversed(again)))
            sent += 1
        return True

    def room_was_made(self, removed: Iterable[LiveRule]) -> None:
        """Let the rules that did not fit under the quota be tried again, after a removal."""
        self._room.removed(live.rule for live in removed)
        self.over_quota.clear()

    def have_read_again(self, snapshot: Snapshot) -> None:
        """Note that the group was read again. The rules made so far are not sent a second time."""
        self._shown = snapshot.rules
        self._read_again_first = self.needs_reading = False
        self.refused |= self.made  # if one is missing again, another writer is at work
        self.made.clear()

    def count_room_again(self) -> None:
        """Count the rules of the last read, for another round of additions."""
        self._room.count(self._shown)

    async def _authorize(self, batch: Batch) -> list[Batch]:
        """Send as much of a batch as there is room for.

        If EC2 refuses it for another cause, return the parts that are to be sent again.
        """
        async with AsyncExitStack() as held:
            is_seeking = False
            while batch := await self._with_room(batch):
                if self._room.seeks_quota and not is_seeking:  # one group finds it for all
                    await held.enter_async_context(self._scope.ec2.rule_quota.seeking)
                    is_seeking = True
                if is_seeking and not self._room.seeks_quota:  # so the others go on side by side
                    await held.aclose()
                    is_seeking = False
                part = self._room.next_call(batch)
                unsent = list(filterfalse(set(part).__contains__, batch))
                if not (error := await self._try(part)):
                    batch = unsent
                    continue
                # EC2 may have kept the part of a call that came before the bad rule.
                self.needs_reading |= error.about_content and len(part) > 1
                if error.fault is not Fault.QUOTA:
                    await self._make_way()
                    return self._isolate(part, unsent, error)
                await self._room.weigh(batch)
                self._room.refused(part, error)
                await self._make_way()
        return []

    async def _with_room(self, batch: Batch) -> Batch:
        """The rules of a batch that may still fit under the quota. The others join `over_quota`.

        While calls have to wait, none is spent on asking whether a full group is still full.
        """
        if not batch:
            return batch
        action = f"AuthorizeSecurityGroup{batch[0].rule.traffic.direction.title()}"
        would_wait = self._scope.ec2.would_wait(action)
        if is_tight := self._room.was_full or len(self._room.next_call(batch)) < len(batch):
            await self._room.weigh(batch)
        if is_tight or would_wait:
            await self._make_way()
        if would_wait:
            self._room.assume_no_change(batch)
        refusals = {wanted: self._room.refusal_of(wanted.rule) for wanted in batch}
        self.over_quota |= {wanted: error for wanted, error in refusals.items() if error}
        return [wanted for wanted, error in refusals.items() if not error]

    async def _try(self, rules: Batch) -> AwsError | None:
        """Send one call, and note its success or return its error."""
        if self._scope.request.rule_owner:
            await self._writer.record_addition()
        try:
            await self._send(rules)
        except AwsError as error:
            if error.fault in (Fault.DUPLICATE, Fault.IN_DOUBT):
                self._room.lost_count()
            return error.again()
        self._room.accepted(rules)
        self.outcome += Outcome(tuple(Change(ChangeKind.ADD, str(wanted.rule)) for wanted in rules))
        self.made.update(wanted.rule for wanted in rules)
        self.needs_reading = True
        return None

    async def _send(self, batch: Sequence[DesiredRule]) -> None:
        """Authorize with the entries' tags or, if IAM allows the rules only so, without them.

        The tags are then set like any that are missing, and a denial of that is reported.
        """
        write, owner = self._scope.ec2.write, self._scope.request.rule_owner
        try:
            await write.authorize(self._group_id, batch, self._shown, owner)
        except AwsError as error:
            if not (error.fault is Fault.DENIED and batch[0].tags and self._may_omit_tags):
                raise
            untagged = [wanted._replace(tags=()) for wanted in batch]
            try:
                await write.authorize(self._group_id, untagged, self._shown, owner)
            except AwsError as second:
                self._may_omit_tags = second.fault is not Fault.DENIED
                raise second if self._may_omit_tags else error from None

    def _isolate(self, batch: Batch, unsent: Batch, error: AwsError) -> list[Batch]:
        """Narrow a refused call down to the rules at fault, and return what is to be sent next.

        The error may name the missing peer. Otherwise the batch is halved until the bad rule stands
        alone. The first Duplicate leads to a new read instead.
        """
        if not error.about_content:
            rules = [*batch, *unsent]
            self._refuse(rules, error.problem(f"add {some_of(wanted.rule for wanted in rules)}"))
            return []
        named = error.named_ids if error.fault is Fault.NOT_FOUND else set()
        culprits = [wanted for wanted in batch if wanted.rule.peer.value in named]
        if self._group_id in named:
            if owner := self._scope.request.rule_owner:  # so nothing tells which part EC2 kept
                unsure = {wanted.rule for wanted in batch} - {live.rule for live in self._shown}
                self._scope.context.journals.record(self._group_id).suspect(owner, unsure)
            problem = inconclusive_problem(f"EC2 does not find {self._group_id} just now.")
            self._refuse([*batch, *unsent], problem)
            return []
        if culprits and len(named) == 1:
            self._refuse_each(culprits, error)
            return [[*(wanted for wanted in batch if wanted not in culprits), *unsent]]
        if error.fault is Fault.DUPLICATE:
            self.needs_reading = True
            if self._read_again_first:
                return []
        if len(batch) > 1:
            return [*map(list, divide(2, batch)), unsent]
        if error.fault is not Fault.DUPLICATE:
            self._refuse_each(batch, error)
        return [unsent]

    def _refuse_each(self, rules: Sequence[DesiredRule], error: AwsError) -> None:
        """Mark these rules as refused, each with a problem that names its place in the spec."""
        for wanted in rules:
            doing = f"add {wanted.rule} ({wanted.path})"
            problem = error.problem(doing)
            if error.fault is Fault.NOT_FOUND:
                self.without_peer.add(wanted.rule)
                remedy = "The peer must exist, and a group must be in this VPC or a connected one."
                problem = Problem(Reason.REFERENCE_NOT_FOUND, f"Cannot {doing}: {error} {remedy}")
            self._refuse([wanted], problem)

    def _refuse(self, rules: Sequence[DesiredRule], problem: Problem) -> None:
        """Mark these rules as refused, with one problem for them all."""
        self.refused.update(wanted.rule for wanted in rules)
        self.outcome += Outcome(problems=(problem,))
