"""Objects with rules in one group take turns at it, and those that wait together share a read.

If each read the group before and after its writes, the cost would be the objects times the rules.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

from sg_operator.ec2.urgency import max_batch_delay

# When the running task was last given a reason to read EC2, on the event loop's clock.
called_at: ContextVar[float] = ContextVar("called_at")


@dataclass
class _Line:
    """The tasks that have or want a turn at one group."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0


class Turn(NamedTuple):
    group_id: str | None
    line: _Line
    called_at: float  # a read that began later shows whatever the task came for

    @property
    def others_wait(self) -> bool:
        return self.line.length > 1


_turn: ContextVar[Turn | None] = ContextVar("turn", default=None)


def turn_at(group_id: str) -> Turn | None:
    """The running task's turn at a group, if it has one."""
    turn = _turn.get()
    return turn if turn and turn.group_id == group_id else None


class Turns:
    def __init__(self) -> None:
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()

    @asynccontextmanager
    async def at(self, group_id: str | None) -> AsyncIterator[None]:
        """Wait until no other task is planning or changing the group, and keep them out meanwhile.

        With no ID, there is no group to share yet, and nothing is waited for.
        """
        line = self._lines.setdefault(group_id, _Line()) if group_id else _Line()
        token = _turn.set(Turn(group_id, line, called_at.get(asyncio.get_running_loop().time())))
        line.length += 1
        try:
            # Whoever had to queue has others behind it, so it does not wait for batches of reads.
            with max_batch_delay(0 if line.lock.locked() else math.inf):
                async with line.lock:
                    yield
        finally:
            line.length -= 1
            _turn.reset(token)

    async def wait_for_line(self, group_id: str | None) -> None:
        """Wait for the tasks that are now in line at a group, without joining them.

        Those that come meanwhile then set out together, and share the reads that precede a turn.
        """
        if group_id and (line := self._lines.get(group_id)):
            async with line.lock:
                pass
