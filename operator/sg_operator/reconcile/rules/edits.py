"""Writes to rules that exist. A rule that EC2 refuses does not hold up the others."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from functools import partial

from more_itertools import divide, map_reduce

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.model.base.problem import Problem, some_of
from sg_operator.model.desired import DesiredRule
from sg_operator.model.group.plan import handover
from sg_operator.model.group.rule_tags import Retag
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.plan import Change, ChangeKind, Redescription
from sg_operator.model.rule import PeerKind, Rule
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.rules.batches import batches

Send = Callable[[str, Sequence[LiveRule]], Awaitable[None]]


class Edits:
    """One reconcile asks for each change only once, even if it is refused or undone."""

    def __init__(self, ec2: Ec2, group_id: str, *, seeks_missing: bool = True) -> None:
        """Without `seeks_missing`, a batch in which EC2 misses a rule is given up whole."""
        self._seeks_missing = seeks_missing
        self._write = ec2.write
        self._group_id = group_id
        self._asked: set[tuple[str, Rule]] = set()
        self._is_retag_denied = False
        self.outcome = Outcome()
        self.needs_reading = False  # there is something that a new read should show

    async def mark(self, rules: Sequence[LiveRule]) -> None:
        await self._apply("mark as managed", rules, self._write.mark_managed)

    async def describe(self, changes: Sequence[Redescription]) -> None:
        targets = [live._replace(description=text) for live, text in changes]
        done = await self._apply("describe", targets, self._write.describe)
        self.outcome += Outcome(tuple(Redescription(r, r.description).change for r in done))

    async def remove(self, rules: Sequence[LiveRule]) -> bool:
        done = await self._apply("remove", rules, self._write.revoke)
        self.outcome += Outcome(tuple(Change(ChangeKind.REMOVE, str(each.rule)) for each in done))
        return bool(done)

    async def hand_over(self, heirs: Mapping[LiveRule, Owner | None]) -> None:
        for heir, rules in map_reduce(heirs, heirs.__getitem__).items():
            done = await self._apply("hand over", rules, partial(self._write.hand_over, heir=heir))
            self.outcome += Outcome(tuple(handover(each, heir) for each in done))
            if done and heir:
                self.outcome += Outcome(disturbed=(heir.rule_set_key,))

    async def retag(self, retags: Sequence[Retag], must_pause: Callable[[int], bool]) -> bool:
        """Return False if it left off early. A denial ends it, since the rest would get one too."""
        by_tag = map_reduce(retags, lambda retag: retag[1:], lambda retag: retag.live)
        calls = 0
        for (key, value), rules in by_tag.items():
            if self._is_retag_denied:
                break
            if calls and must_pause(calls):
                return False
            verb, asked = f"update the tag {key} of", len(self._asked)
            await self._apply(verb, rules, partial(self._retag, key, value))
            calls += len(self._asked) > asked
        return True

    async def _retag(
        self, key: str, value: str | None, group_id: str, rules: Sequence[LiveRule]
    ) -> None:
        """A denial is no failure. The journal notes it, and the next plan warns of it."""
        try:
            await self._write.retag(group_id, rules, key, value)
        except AwsError as error:
            if error.fault is not Fault.DENIED:
                raise
            self._is_retag_denied = True

    async def retain(self, rules: Sequence[LiveRule]) -> None:
        await self._apply("let go of", rules, self._write.retain)

    async def rewrite(self, live: LiveRule, into: DesiredRule, recorded: datetime) -> bool:
        target = live._replace(rule=into.rule, description=into.description)
        done = await self._apply(
            "modify", [live], lambda group, _: self._write.rewrite(group, live, target, recorded)
        )
        if done:
            self.outcome += Outcome((Change(ChangeKind.MODIFY, f"{live.rule} to {into.rule}"),))
        return bool(done)

    async def _apply(self, verb: str, rules: Sequence[LiveRule], send: Send) -> list[LiveRule]:
        """Return the rules for which it succeeded."""
        pending = list(batches([each for each in rules if (verb, each.rule) not in self._asked]))
        self._asked.update((verb, each.rule) for each in rules)
        done: list[LiveRule] = []
        while pending:
            batch = pending.pop(0)
            try:
                await send(self._group_id, batch)
                done += batch
                self.needs_reading = True
            except AwsError as error:
                is_given_up = error.fault is Fault.NOT_FOUND and not self._seeks_missing
                if error.about_content and len(batch) > 1 and not is_given_up:
                    pending[:0] = map(list, divide(2, batch))
                else:
                    self._refuse(verb, batch, error)
        return done

    def _refuse(self, verb: str, batch: Sequence[LiveRule], error: AwsError) -> None:
        if error.fault is Fault.NOT_FOUND:
            self.needs_reading = True  # if it is gone, a new read leaves nothing to report
            return
        subjects = some_of(each.rule for each in batch)
        problem = error.problem(f"{verb} {subjects}")
        if verb == "modify" and error.fault is Fault.DENIED and _has_group_peer(batch[0]):
            hint = (
                "IAM checks it against the new peer group too, which may not be this cluster's."
                " With room for one more rule in this group, the call is not needed."
            )
            problem = Problem(problem.reason, f"{problem.message} {hint}")
        self.outcome += Outcome(problems=(problem,))


def _has_group_peer(live: LiveRule) -> bool:
    return live.rule.peer.kind is PeerKind.GROUP
