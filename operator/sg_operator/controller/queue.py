"""A queue of objects: each is handled by one task at a time, and again if it changed meanwhile."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from sg_operator.model.key import Key

_FIRST_RETRY_SECONDS = 0.5
_LAST_RETRY_SECONDS = 60.0


class Queue:
    def __init__(self, handle: Callable[[Key], Awaitable[bool]], workers: int) -> None:
        """`handle` returns whether to retry, and does not raise."""
        self._handle = handle
        self._workers = workers
        self._dirty: dict[Key, None] = {}  # an ordered set
        self._active: dict[Key, asyncio.Task[None]] = {}
        self._retries: dict[Key, asyncio.TimerHandle] = {}
        self._delays: dict[Key, float] = {}
        self._running = False

    def add(self, key: Key) -> None:
        self._dirty[key] = None
        self._dispatch()

    def add_afresh(self, key: Key) -> None:
        """For an edit, which earlier failures should not slow down."""
        self._delays.pop(key, None)
        self.add(key)

    def start(self) -> None:
        self._running = True
        self._dispatch()

    async def drain(self) -> None:
        """Start nothing more, and wait for what has started."""
        self._running = False
        await asyncio.gather(*self._active.values())

    def _dispatch(self) -> None:
        while self._running and len(self._active) < self._workers:
            key = next((each for each in self._dirty if each not in self._active), None)
            if key is None:
                return
            del self._dirty[key]
            if timer := self._retries.pop(key, None):
                timer.cancel()
            self._active[key] = asyncio.create_task(self._work(key))

    async def _work(self, key: Key) -> None:
        retry = await self._handle(key)
        del self._active[key]
        delay = self._delays.pop(key, _FIRST_RETRY_SECONDS)
        if retry:
            self._delays[key] = min(2 * delay, _LAST_RETRY_SECONDS)
            jittered = delay * random.uniform(0.5, 1)
            self._retries[key] = asyncio.get_running_loop().call_later(jittered, self.add, key)
        self._dispatch()
