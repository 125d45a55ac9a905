"""How the running task's calls rank among the others'. The queue sets it for each reconcile."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum
from typing import NamedTuple


class Rank(IntEnum):
    """The order in which waiting calls get tokens."""

    FIRST = 0
    NORMAL = 1
    LAST = 2


class Urgency(NamedTuple):
    """The rank of a task's calls, and how long its reads may wait to be batched with others."""

    rank: Rank = Rank.NORMAL
    batch_delay: float = 0  # seconds that it allows between shared reads, so that each serves more
    unhurried_batch_delay: float = 0  # the same, if it turns out to have no deadline


urgency = ContextVar("urgency", default=Urgency())  # noqa: B039  (it is immutable)


def stop_hurrying() -> None:
    """Let the task's reads wait for others, although a timer has started it."""
    hurried = urgency.get()
    urgency.set(hurried._replace(batch_delay=hurried.unhurried_batch_delay))


@contextmanager
def max_batch_delay(seconds: float) -> Iterator[None]:
    """Within the block, let the task's reads wait at most this long to be batched."""
    usual = urgency.get()
    token = urgency.set(usual._replace(batch_delay=min(usual.batch_delay, seconds)))
    try:
        yield
    finally:
        urgency.reset(token)
