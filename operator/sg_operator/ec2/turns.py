"""Objects with rules in one group take turns at it, and those that wait together share a read.

If each read the group before and after its writes, the cost would be the objects times the rules.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from sg_operator.ec2.urgency import max_batch_delay


@dataclass
class Line:
    """The tasks that have or want a turn at one group. They are numbered as they arrive."""

    group_id: str | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    last: int = 0
    current: int = 0
    last_at_read: int = 0  # what `last` was when the shared read began

    @property
    def may_share_read(self) -> bool:
        """Whether the read began after the task in turn arrived, and so shows what it came for."""
        return self.current <= self.last_at_read

    def forget_read(self) -> None:
        self.last_at_read = 0


_line: ContextVar[Line | None] = ContextVar("line", default=None)


def line_at(group_id: str | None) -> Line | None:
    """The line at a group, if it is the running task's turn there."""
    line = _line.get()
    return line if line and line.group_id == group_id else None


class Turns:
    def __init__(self) -> None:
        self._lines: WeakValueDictionary[str, Line] = WeakValueDictionary()

    @asynccontextmanager
    async def at(self, group_id: str | None) -> AsyncIterator[None]:
        """Wait until no other task is planning or changing the group, and keep them out meanwhile.

        With no ID, there is no group to share yet, and nothing is waited for.
        """
        line = self._lines.setdefault(group_id, Line(group_id)) if group_id else Line()
        number = line.last = line.last + 1
        # Whoever had to queue has others behind it, and so does not wait for reads to be batched.
        with max_batch_delay(0 if line.lock.locked() else math.inf):
            async with line.lock:
                line.current, token = number, _line.set(line)
                try:
                    yield
                finally:
                    _line.reset(token)

    async def wait_for_line(self, group_id: str | None) -> None:
        """Wait for the tasks that are now in line at a group, without joining them.

        Those that come meanwhile then set out together, and share the reads that precede a turn.
        """
        if group_id and (line := self._lines.get(group_id)):
            async with line.lock:
                pass
