"""An event loop on which waiting takes no time."""

import asyncio
from contextvars import ContextVar

LATENCY = 0.01  # each way, for every call to EC2 or Kubernetes
has_waited = ContextVar("has_waited", default=False)


class WouldBlock(BaseException):
    """A call that would block its thread. The loop awaits `until()`, and then calls it again."""

    def __init__(self, until):
        self.until = until


class VirtualLoop(asyncio.BaseEventLoop):
    """When nothing is ready to run, its clock jumps to the next timer."""

    def __init__(self):
        super().__init__()
        self._now = self._deadline = 0.0
        self._condition = None
        self._selector = self

    def time(self):
        return self._now

    def advance(self, seconds, until=None):
        """Run for that long, or to the first idle moment at which `until()` is true."""
        self._deadline, self._condition = self._now + seconds, until
        self.run_forever()

    def select(self, timeout):
        if timeout == 0:
            return []
        if self._condition and self._condition():
            self.stop()
        elif timeout is None or self._now + timeout > self._deadline:
            self._now = self._deadline
            self.stop()
        else:
            self._now += timeout
        return []

    def run_in_executor(self, executor, function, *args):
        """On this thread, but other tasks run before the call and before its result arrives."""

        async def call():
            await asyncio.sleep(LATENCY)
            try:
                return function(*args)
            except WouldBlock as blocked:
                await blocked.until()
                has_waited.set(True)
                return function(*args)
            finally:
                await asyncio.sleep(LATENCY)

        return self.create_task(call())

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass
