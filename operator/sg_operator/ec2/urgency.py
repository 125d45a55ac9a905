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
    rank: Rank = Rank.NORMAL
    patience: float = 0  # seconds that it allows between shared reads, so that each serves more


urgency = ContextVar("urgency", default=Urgency())  # noqa: B039  (it is immutable)


@contextmanager
def max_batch_delay(seconds: float) -> Iterator[None]:
    usual = urgency.get()
    earlier = urgency.set(usual._replace(patience=min(usual.patience, seconds)))
    try:
        yield
    finally:
        urgency.reset(earlier)
