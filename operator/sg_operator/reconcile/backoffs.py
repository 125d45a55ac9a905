"""What keeps the operator from repeating itself. Losing it costs writes, and never safety."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.journal import monotonic
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import RULE_SET_KIND
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.plan import Change
from sg_operator.model.stored.status import Intent

_MAX_RECURRENCES = 3
_FIRST_PAUSE_SECONDS = 1.0
_LAST_PAUSE_SECONDS = 300.0
_UNDONE = "Find what else writes to this group, in CloudTrail, and stop it."
_UNDONE_BY_OWNER = (
    "Most likely the tool that owns the group removes undeclared rules, as Terraform does with"
    " inline rules: give it standalone rule resources, or declare the rule there."
)


class Recurrences:
    """How often each change was made to an object's group since a sweep last saw it hold."""

    def __init__(self) -> None:
        self._counts: dict[Key, Counter[Change]] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._counts

    def count(self, key: Key, changes: Collection[Change]) -> None:
        if changes:
            self._counts.setdefault(key, Counter()).update(changes)

    def forget(self, key: Key, but: Collection[Change] = ()) -> None:
        counts = self._counts.pop(key, Counter())
        self.count(key, [each for each in counts.elements() if each in but])

    def problems(self, key: Key) -> tuple[Problem, ...]:
        cause = _UNDONE_BY_OWNER if key.kind == RULE_SET_KIND else _UNDONE
        return tuple(
            Problem(
                Reason.NOT_CONVERGING,
                f'The change "{change}" keeps coming back, so it is tried once a sweep. {cause}',
            )
            for change, times in self._counts.get(key, {}).items()
            if times >= _MAX_RECURRENCES
        )


class _Failure(NamedTuple):
    problem: Problem
    at: float
    pause: float


class FailedDeletes:
    """Each try drops other groups' rules and puts them back, so failures make tries ever rarer."""

    def __init__(self) -> None:
        self._last: dict[Key, _Failure] = {}

    def reason_to_wait(self, key: Key) -> Problem | None:
        last = self._last.get(key)
        return last.problem if last and monotonic() < last.at + last.pause else None

    def count(self, key: Key, problem: Problem) -> None:
        last = self._last.get(key)
        pause = min(2 * last.pause, _LAST_PAUSE_SECONDS) if last else _FIRST_PAUSE_SECONDS
        self._last[key] = _Failure(problem, monotonic(), pause)

    def forget(self, key: Key) -> None:
        self._last.pop(key, None)


class Refusal(NamedTuple):
    intent: Intent
    error: AwsError


class RefusedIntents:
    """Intents that came to nothing, but stay in status so that the next try needs no write.

    Only this process knows that no try is in flight. To a successor they are in doubt.
    """

    def __init__(self) -> None:
        self._last: dict[Key, Refusal] = {}

    def of(self, key: Key, intent: Intent | None) -> Refusal | None:
        last = self._last.get(key)
        return last if last and last.intent == intent else None

    def record(self, key: Key, intent: Intent, error: AwsError) -> None:
        self._last[key] = Refusal(intent, error.again())

    def forget(self, key: Key) -> None:
        self._last.pop(key, None)
