"""Answer many tasks' questions of one kind with one read."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Generic, TypeVar

from sg_operator.ec2.urgency import urgency

K = TypeVar("K")
V = TypeVar("V")

_Waiting = dict[K, list[asyncio.Future[V | None]]]


class Coalescer(Generic[K, V]):
    """Batches concurrent questions into one `fetch`.

    An answer always comes from a read that began after the question, so it is never older.
    """

    def __init__(self, fetch: Callable[[list[K]], Awaitable[Mapping[K, V]]]) -> None:
        self._fetch = fetch
        self._waiting: _Waiting[K, V] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._last_sent = -float("inf")
        self._reads: set[asyncio.Task[None]] = set()

    async def get(self, key: K) -> V | None:
        return await self._ask(key)

    async def get_all(self, keys: Iterable[K]) -> list[V | None]:
        """Answer all the keys from one read, without a task for each."""
        return await asyncio.gather(*map(self._ask, keys))

    def _ask(self, key: K) -> Awaitable[V | None]:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[V | None] = loop.create_future()
        self._waiting.setdefault(key, []).append(answer)
        due = max(loop.time(), self._last_sent + urgency.get().batch_delay)
        if self._timer is None or due < self._timer.when():
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_at(due, self._send)
        return answer

    def _send(self) -> None:
        waiting, self._waiting, self._timer = self._waiting, {}, None
        self._last_sent = asyncio.get_running_loop().time()
        read = asyncio.create_task(self._read(waiting))
        self._reads.add(read)
        read.add_done_callback(self._reads.discard)

    async def _read(self, waiting: _Waiting[K, V]) -> None:
        try:
            found, failure = await self._fetch(list(waiting)), None
        except Exception as error:  # it is each asker's to handle; single calls would multiply it
            found, failure = {}, error
        for key, answers in waiting.items():
            for answer in (future for future in answers if not future.cancelled()):
                if failure:
                    answer.set_exception(failure)
                else:
                    answer.set_result(found.get(key))

    def remembering(self) -> "Coalescer[K, V]":
        """A view that asks each question only once, for a sweep or a command."""
        return _Remembering(self)


class _Remembering(Coalescer[K, V]):
    def __init__(self, source: Coalescer[K, V]) -> None:
        self._source = source
        self._answers: dict[K, asyncio.Task[V | None]] = {}

    def _ask(self, key: K) -> Awaitable[V | None]:
        if key not in self._answers:
            self._answers[key] = asyncio.create_task(self._source.get(key))
        return self._answers[key]
