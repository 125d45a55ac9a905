"""Turn hints into reconciles: in batches, so that they share reads, and again while reads lag."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress

from sg_operator.controller.sources.events.concerns import concerned, may_recheck
from sg_operator.controller.sources.events.records import Hint, Subject
from sg_operator.ec2.audit import Part
from sg_operator.ec2.journal import monotonic
from sg_operator.model.base.key import Key
from sg_operator.reconcile.context import Context

# In seconds. Each may be half as long again, to join others.
_RECHECK_AFTER = (1.0, 4.0, 15.0, 60.0)
# A lone hint goes at once. The more a batch held, the longer the next one gathers.
_PAUSE_PER_HINT = 0.05
_MAX_PAUSE = 1.0


class EventRechecks:
    def __init__(self, context: Context, enqueue: Callable[[Key], None]) -> None:
        self._context = context
        self._enqueue = enqueue
        window = context.settings.consistency_window.total_seconds()
        self._delays = [delay for delay in _RECHECK_AFTER if delay * 1.5 <= window] or [window / 2]
        self._heard: dict[Part | None, dict[Subject, str | None]] = {}
        self._hints = 0
        self._news = asyncio.Event()
        self._due: dict[Key, list[float]] = {}  # as of each object's last hint

    def take(self, hint: Hint) -> None:
        self._heard.setdefault(hint.part, {}).update(dict.fromkeys(hint.subjects, hint.caller))
        self._hints += 1
        self._news.set()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                first = min((times[0] for times in self._due.values()), default=None)
                async with asyncio.timeout_at(first):
                    await self._news.wait()
            pause = min(self._hints * _PAUSE_PER_HINT, _MAX_PAUSE)
            self._schedule()
            self._enqueue_due()
            await asyncio.sleep(pause)

    def _schedule(self) -> None:
        heard, self._heard, self._hints, now = self._heard, {}, 0, monotonic()
        self._news.clear()
        again = [math.ceil((now + delay) / (delay / 2)) * delay / 2 for delay in self._delays]
        for part, callers in heard.items():
            for key, caller in concerned(self._context.store.with_rules, callers).items():
                self._due[key] = [now, *again]
                if part:
                    self._context.changed_by[key, part] = caller

    def _enqueue_due(self) -> None:
        now = monotonic() + 0.001  # a timer may go off a tick early
        for key in [key for key, times in self._due.items() if times[0] <= now]:
            if left := [due for due in self._due.pop(key) if due > now]:
                self._due[key] = left
            if (resource := self._context.store.find(key)) and may_recheck(resource):
                self._enqueue(key)
