"""The last check before a write leaves the process."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from sg_operator.model.base.problem import ProblemError, inconclusive_problem

# By task. A context variable would pass on to the reconciles that this one's status wakes.
_conditions = WeakKeyDictionary[object, tuple[Callable[[], bool], ...]]()


class WritesStoppedError(Exception):
    """This process is stopping, or can no longer be sure that it leads."""


class WriteWithdrawnError(ProblemError):
    """A write was not sent, because the object that it was for has changed since it was planned."""

    def __init__(self) -> None:
        super().__init__(
            inconclusive_problem(
                "An object changed while a write to EC2 waited, so it was not sent."
            )
        )


@contextmanager
def writing_only_while(condition: Callable[[], bool]) -> Iterator[None]:
    """Make each write of the running task depend on `condition`, besides any outer ones.

    The condition is called on the thread that sends, after the write has waited for its token.
    """
    task = asyncio.current_task()
    outer = _conditions.get(task, ())
    _conditions[task] = (*outer, condition)
    try:
        yield
    finally:
        _conditions[task] = outer


class WriteGate:
    def __init__(self, leads: Callable[[], bool] = lambda: True) -> None:
        self._leads = leads
        self._closed = False
        self._in_flight = 0
        self._idle = asyncio.Event()
        self._idle.set()

    def last_check(self) -> Callable[[], None]:
        """The check for a write of the running task.

        The thread that sends calls it, so that no wait lies between the check and the write.
        """
        conditions = _conditions.get(asyncio.current_task(), ())

        def check() -> None:
            if self._closed or not self._leads():
                raise WritesStoppedError("not sent, since this process no longer leads")
            if not all(holds() for holds in conditions):
                raise WriteWithdrawnError

        return check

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
