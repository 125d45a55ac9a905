"""One log of the operators' calls to EC2 and Kubernetes, and mishaps that strike any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class Mishap(Enum):
    ERROR = "error"  # a 500, and the call has no effect
    LOST_REPLY = "lost reply"
    CRASH_BEFORE = "crash before"
    CRASH_AFTER = "crash after"


class Call(NamedTuple):
    name: str  # an AWS action, or "PATCH status", "PATCH securitygroups", "POST events" and so on
    time: float


@dataclass
class Trap:
    """In force until it is used up or lifted. As a context manager, it is lifted on exit."""

    mishap: Mishap
    name: str | None
    skip: int
    times: int | None
    then: Callable[[], object] | None
    hits: int = 0

    def springs_on(self, name):
        if self.hits == self.times or self.name not in (None, name):
            return False
        self.skip -= 1
        return self.skip < 0

    def lift(self):
        self.times = self.hits

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lift()


class Calls:
    def __init__(self, loop):
        self.log = []
        self.traps = []
        self._loop = loop

    def begin(self, name):
        """Log a call, and return the mishap that strikes it, if any."""
        self.log.append(Call(name, self._loop.time()))
        trap = next((each for each in self.traps if each.springs_on(name)), None)
        if trap is None:
            return None
        trap.hits += 1
        if trap.then:
            self._loop.call_soon(trap.then)
        return trap.mishap
