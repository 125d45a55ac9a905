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
from sg_operator.model.stored.with_rules import ResourceWithRules

_LONGEST_WAIT = 20  # seconds; enough for a full lane's dry runs to get their tokens
_POLL_SECONDS = 0.05


@dataclass(slots=True)
class PendingDeletion:
    """One group's deletion, and the referring rules that must go first.

    Any other deletion may remove these rules for it, along with its own.
    """

    resource: ResourceWithRules  # as it was when its deletion began
    group: LiveGroup
    pending: dict[str, Droppable] = field(default_factory=dict)  # by the referrer's ID
    referrers: set[Key] = field(default_factory=set)  # to be woken at the end
    dropped: list[Change] = field(default_factory=list)
    is_deleted: bool = False  # EC2 has deleted the group

    def add_rules_to_drop(self, droppable: Sequence[Droppable]) -> None:
        """Add rules to remove, and note their objects, which are reconciled at the end."""
        self.pending |= {part.referrer.id: part for part in droppable}
        self.referrers.update(key for part in droppable for key in part.keys)


class PendingDeletions:
    """The unused groups whose referring rules are being removed. Each passed its own checks."""

    def __init__(self) -> None:
        self._deletions: dict[str, PendingDeletion] = {}
        self._undecided: set[Key] = set()

    def __contains__(self, group_id: str) -> bool:
        return group_id in self._deletions

    def __len__(self) -> int:
        return len(self._deletions)

    @contextmanager
    def deciding(self, key: Key) -> Iterator[None]:
        """Mark an object, for the length of the block, as checking whether it can be deleted."""
        self._undecided.add(key)
        try:
            yield
        finally:
            self._undecided.discard(key)

    async def wait_for(self, key: Key, others: Collection[Key]) -> None:
        """Mark this deletion as decided, and wait a while for `others` to finish their checks."""
        self._undecided.discard(key)
        deadline = monotonic() + _LONGEST_WAIT
        while monotonic() < deadline and not self._undecided.isdisjoint(others):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)

    @contextmanager
    def register(self, resource: ResourceWithRules, group: LiveGroup) -> Iterator[PendingDeletion]:
        """Register a group's deletion as pending, for the length of the block."""
        self._deletions[group.id] = PendingDeletion(resource, group)
        try:
            yield self._deletions[group.id]
        finally:
            self._deletions.pop(group.id, None)

    def among(self, group_ids: Iterable[str]) -> list[PendingDeletion]:
        """The pending deletions of any of these groups."""
        return list(filter(None, map(self._deletions.get, set(group_ids))))

    def group_has_gone(self, group_id: str) -> None:
        """Note that EC2 has deleted a group, so that no deletion tries to remove rules from it.

        Its turn as a referrer may come after the journal has forgotten its deletion.
        """
        if own := self._deletions.get(group_id):
            own.is_deleted = True
        for deletion in self._deletions.values():
            deletion.pending.pop(group_id, None)

    def parts_in(self, referrer_id: str) -> list[tuple[PendingDeletion, Droppable]]:
        """The rules that each deletion has to drop in one group."""
        parts = (
            (deletion, deletion.pending.get(referrer_id)) for deletion in self._deletions.values()
        )
        return [(deletion, part) for deletion, part in parts if part]
