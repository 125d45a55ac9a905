"""The deletions under way, so that those made together share each referrer's revoke."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sg_operator.ec2.journal import monotonic
from sg_operator.model.base.key import Key
from sg_operator.model.group.deletion import Droppable
from sg_operator.model.live import LiveGroup
from sg_operator.model.plan import Change
from sg_operator.model.stored.holder import RuleHolder

_LONGEST_WAIT = 20  # seconds; enough for a full lane's dry runs to get their tokens
_POLL_SECONDS = 0.05


@dataclass(slots=True)
class Vacancy:
    """One group's part. Any deletion may drop these rules for it."""

    resource: RuleHolder  # as it was when its deletion began
    group: LiveGroup
    pending: dict[str, Droppable] = field(default_factory=dict)  # by the referrer's ID
    referrers: set[Key] = field(default_factory=set)  # to be woken at the end
    dropped: list[Change] = field(default_factory=list)
    is_deleted: bool = False  # EC2 has deleted the group

    def take_on(self, droppable: Sequence[Droppable]) -> None:
        self.pending |= {each.referrer.id: each for each in droppable}
        self.referrers.update(key for each in droppable for key in each.keys)


class Vacating:
    """The unused groups whose referrers' rules are being dropped. Each passed its own checks."""

    def __init__(self) -> None:
        self._vacancies: dict[str, Vacancy] = {}
        self._undecided: set[Key] = set()

    def __contains__(self, group_id: str) -> bool:
        return group_id in self._vacancies

    def __len__(self) -> int:
        return len(self._vacancies)

    @contextmanager
    def deciding(self, key: Key) -> Iterator[None]:
        """While a deletion checks whether it may go ahead."""
        self._undecided.add(key)
        try:
            yield
        finally:
            self._undecided.discard(key)

    async def wait_for(self, key: Key, others: Collection[Key]) -> None:
        """This deletion may go ahead. Let those of the others that are still checking catch up."""
        self._undecided.discard(key)
        deadline = monotonic() + _LONGEST_WAIT
        while monotonic() < deadline and not self._undecided.isdisjoint(others):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)

    @contextmanager
    def vacate(self, resource: RuleHolder, group: LiveGroup) -> Iterator[Vacancy]:
        self._vacancies[group.id] = Vacancy(resource, group)
        try:
            yield self._vacancies[group.id]
        finally:
            self._vacancies.pop(group.id, None)

    def among(self, group_ids: Iterable[str]) -> list[Vacancy]:
        return list(filter(None, map(self._vacancies.get, set(group_ids))))

    def group_has_gone(self, group_id: str) -> None:
        """Its turn as a referrer may come after the journal has forgotten its deletion."""
        if own := self._vacancies.get(group_id):
            own.is_deleted = True
        for each in self._vacancies.values():
            each.pending.pop(group_id, None)

    def parts_in(self, referrer_id: str) -> list[tuple[Vacancy, Droppable]]:
        """The rules that each deletion has to drop in one group."""
        parts = ((each, each.pending.get(referrer_id)) for each in self._vacancies.values())
        return [(each, part) for each, part in parts if part]
