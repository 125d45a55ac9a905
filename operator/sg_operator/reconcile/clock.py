"""Status records wall-clock times, but waits are timed on the monotonic clock."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from sg_operator.ec2.journal import monotonic

_REMEMBERED = 20_000


class Clock:
    def __init__(self, wall: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self.now = wall
        self._monotonic_at: LRUCache[datetime, float] = LRUCache(_REMEMBERED)

    def stamp(self) -> datetime:
        """Return the wall-clock time, and remember it so that `age_of` can measure from it."""
        self._monotonic_at[now := self.now()] = monotonic()
        return now

    def age_of(self, stamp: datetime) -> timedelta:
        """The time since `stamp`, on the monotonic clock.

        A stamp from another process is compared with the wall clock once, when it is first seen.
        """
        if stamp not in self._monotonic_at:
            self._monotonic_at[stamp] = monotonic() - max(0, (self.now() - stamp).total_seconds())
        return timedelta(seconds=monotonic() - self._monotonic_at[stamp])
