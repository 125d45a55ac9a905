"""Wake an object at a time of day that it names, whatever the drift interval."""

import asyncio
from collections.abc import Callable
from datetime import datetime

from sg_operator.model.base.key import Key

# The wall clock can step, so one long sleep would end at the wrong time of day.
_LONGEST_SLEEP_SECONDS = 0.5


class Timers:
    def __init__(self, now: Callable[[], datetime], wake: Callable[[Key], None]) -> None:
        self._now = now
        self._wake = wake
        self._due: dict[Key, datetime] = {}
        self._first: datetime | None = None  # none is due before this
        self._in_use = asyncio.Event()

    def set(self, key: Key, due: datetime | None) -> None:
        """Replace the object's timer. A time that is past goes off at once, and None clears it."""
        self._due.pop(key, None)
        if due:
            self._due[key], self._first = due, min(due, self._first or due)
            self._in_use.set()

    async def run(self) -> None:
        while await self._in_use.wait():
            now = self._now()
            if self._first and self._first <= now:
                for key in [key for key, due in self._due.items() if due <= now]:
                    del self._due[key]
                    self._wake(key)
                self._first = min(self._due.values(), default=None)
            if self._due and self._first:
                left = (self._first - now).total_seconds()
                await asyncio.sleep(min(left, _LONGEST_SLEEP_SECONDS))
            else:
                self._in_use.clear()
