"""Writes to rules that exist. A rule that EC2 refuses does not hold up the others."""

from collections.abc import Awaitable, Callable, Sequence

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.model.base.problem import Problem, some_of
from sg_operator.model.desired import DesiredRule
from sg_operator.model.live import LiveRule
from sg_operator.model.plan import Change, ChangeKind, Redescription
from sg_operator.model.rule import ALL_PROTOCOLS, PeerKind, Rule
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.journal import Journal
from sg_operator.reconcile.rules.batches import batches, halves

Send = Callable[[Sequence[LiveRule]], Awaitable[None]]


class Edits:
    """One reconcile asks for each change only once, even if it is refused or undone."""

    def __init__(self, attempt: Attempt, ec2: Ec2, journal: Journal) -> None:
        self._attempt = attempt
        self._write = ec2.write
        self._journal = journal
        self._asked: set[tuple[str, Rule]] = set()
        self.learnt = False  # something that a new read should show

    async def mark(self, rules: Sequence[LiveRule]) -> None:
        async def send(batch: Sequence[LiveRule]) -> None:
            await self._write.mark_managed(self._journal.group_id, batch)
            self._journal.marked(batch)

        await self._apply("mark as managed", rules, send)

    async def describe(self, changes: Sequence[Redescription]) -> None:
        async def send(batch: Sequence[LiveRule]) -> None:
            try:
                await self._modify(batch)
            except AwsError as error:
                # IAM checks Modify against the peer group too, and this other call only against
                # the rule's own. Modify goes first, since a policy need not allow the other.
                if not (error.fault is Fault.DENIED and _has_group_peer(batch[0])):
                    raise
                await self._write.describe(self._journal.group_id, batch)
            for each in batch:
                self._journal.modified(each, each)
                self._attempt.changes.append(Redescription(each, each.description).change)

        targets = [live._replace(description=text) for live, text in changes]
        await self._apply("describe", [e for e in targets if not _has_group_peer(e)], send)
        await self._apply("describe", [e for e in targets if _has_group_peer(e)], send)

    async def remove(self, rules: Sequence[LiveRule]) -> bool:
        async def send(batch: Sequence[LiveRule]) -> None:
            await self._write.revoke(self._journal.group_id, batch)
            self._journal.revoked(batch)
            self._attempt.changes += [Change(ChangeKind.REMOVE, str(each.rule)) for each in batch]

        return await self._apply("remove", rules, send, can_cut_traffic=True)

    async def rewrite(self, live: LiveRule, into: DesiredRule) -> bool:
        async def send(_: Sequence[LiveRule]) -> None:
            target = live._replace(rule=into.rule, description=into.description)
            await self._modify([target])
            self._journal.modified(live, target)
            self._attempt.changes.append(Change(ChangeKind.MODIFY, f"{live.rule} to {into.rule}"))

        return await self._apply("modify", [live], send, can_cut_traffic=True)

    async def _modify(self, targets: Sequence[LiveRule]) -> None:
        try:
            await self._write.modify(self._journal.group_id, targets)
        except AwsError as error:
            # AWS documents no ports for protocol -1, but moto insists on a range of -1 to -1.
            portless = any(each.rule.traffic.protocol == ALL_PROTOCOLS for each in targets)
            if not (portless and error.fault is Fault.REFUSED):
                raise
            await self._write.modify(self._journal.group_id, targets, always_ports=True)

    async def _apply(
        self, verb: str, rules: Sequence[LiveRule], send: Send, can_cut_traffic: bool = False
    ) -> bool:
        """True if any call succeeded."""
        pending = list(batches([each for each in rules if (verb, each.rule) not in self._asked]))
        self._asked.update((verb, each.rule) for each in rules)
        succeeded = False
        while pending:
            batch = pending.pop(0)
            try:
                await send(batch)
                succeeded = self.learnt = True
            except AwsError as error:
                # EC2 may have applied part of a batch, or may not know a rule that reads show.
                if can_cut_traffic and (error.about_content or error.fault is Fault.IN_DOUBT):
                    self._journal.in_doubt()
                if error.about_content and len(batch) > 1:
                    pending[:0] = halves(batch)
                else:
                    self._refuse(verb, batch, error)
        return succeeded

    def _refuse(self, verb: str, batch: Sequence[LiveRule], error: AwsError) -> None:
        if error.fault is Fault.NOT_FOUND:
            self.learnt = True  # if it is gone, a new read leaves nothing to report
            return
        subjects = some_of(each.rule for each in batch)
        problem = error.problem(f"{verb} {subjects}")
        if verb == "modify" and error.fault is Fault.DENIED and _has_group_peer(batch[0]):
            hint = (
                "IAM checks it against the new peer group too, which may not be this cluster's."
                " With room for one more rule in this group, the call is not needed."
            )
            problem = Problem(problem.reason, f"{problem.message} {hint}")
        self._attempt.problems.append(problem)


def _has_group_peer(live: LiveRule) -> bool:
    return live.rule.peer.kind is PeerKind.GROUP
