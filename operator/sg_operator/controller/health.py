"""Whether a restart would help. An outage of AWS or of the API server is no reason for one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Every call has a timeout, so work that takes this long is not just waiting for AWS.
_STUCK_SECONDS = 900


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic, rate_share: float = 1) -> None:
        self._stuck_seconds = _STUCK_SECONDS / rate_share  # a small share makes calls queue
        self.ready = False
        self._clock = clock
        self._began: dict[object, tuple[str, float]] = {}

    @contextmanager
    def working_on(self, job: str) -> Iterator[None]:
        ticket = object()  # two jobs can have one name
        self._began[ticket] = job, self._clock()
        try:
            yield
        finally:
            del self._began[ticket]

    def faults(self) -> list[str]:
        now = self._clock()
        return [
            f"{job} is stuck"
            for job, since in self._began.values()
            if now > since + self._stuck_seconds
        ]
