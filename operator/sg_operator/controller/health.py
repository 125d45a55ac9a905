"""Whether a restart would help. An outage of AWS or of the API server is no reason for one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Every call has a timeout, so work that takes this long is not just waiting for AWS.
_STUCK_SECONDS = 900
_WATCH_GRACE_SECONDS = 120


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic, rate_share: float = 1) -> None:
        self._stuck_seconds = _STUCK_SECONDS / rate_share  # a small share makes calls queue
        self.ready = False
        self._clock = clock
        self._began: dict[object, tuple[str, float]] = {}
        self._watch_events = 0
        self._watch_behind_since: float | None = None

    @contextmanager
    def working_on(self, job: str) -> Iterator[None]:
        ticket = object()  # two jobs can have one name
        self._began[ticket] = job, self._clock()
        try:
            yield
        finally:
            del self._began[ticket]

    @property
    def watch_events(self) -> int:
        return self._watch_events

    def watch_delivered(self) -> None:
        self._watch_events += 1
        self._watch_behind_since = None

    def list_found_news(self, watch_events_before: int) -> None:
        """A silent watch may only be idle. Changes that it did not deliver show otherwise."""
        if self._watch_events == watch_events_before and self._watch_behind_since is None:
            self._watch_behind_since = self._clock()

    def faults(self) -> list[str]:
        now = self._clock()
        faults = [
            f"{job} is stuck" for job, t in self._began.values() if now > t + self._stuck_seconds
        ]
        behind = self._watch_behind_since
        if behind is not None and now > behind + _WATCH_GRACE_SECONDS:
            faults.append("the watch is stuck")
        return faults
