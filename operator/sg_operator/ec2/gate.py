"""The last check before a write leaves the process."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class WritesStoppedError(Exception):
    """This process is stopping, or can no longer be sure that it leads."""


class WriteGate:
    def __init__(self, leads: Callable[[], bool] = lambda: True) -> None:
        self._leads = leads
        self._closed = False
        self._in_flight = 0
        self._idle = asyncio.Event()
        self._idle.set()

    def check(self) -> None:
        """Called on the thread that sends, so that no wait lies between this and the write."""
        if self._closed or not self._leads():
            raise WritesStoppedError("not sent, since this process no longer leads")

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        self._in_flight += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._idle.set()

    async def close(self) -> None:
        """Let no more writes through, and wait for the answers to those that are on their way."""
        self._closed = True
        await self._idle.wait()
