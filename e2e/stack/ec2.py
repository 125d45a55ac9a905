"""An EC2 server that can leave the network and come back."""

from contextlib import contextmanager

from e2e.stack.loopback import ReservedPort
from tests.support.faults import ReplyDropped
from tests.support.server import EC2Server


class InterruptibleEC2(EC2Server):
    def __init__(self, faults):
        self._port = ReservedPort()
        super().__init__(faults, self._port.number)

    @contextmanager
    def cut_off(self):
        """Refuse new connections, and hang up on open ones before the backend sees the call."""

        def hang_up(call):
            raise ReplyDropped(call.action)

        super().close()
        try:
            with self.faults.drop_reply("*", when=hang_up):
                yield
        finally:
            super().__init__(self.faults, self._port.number)

    def close(self):
        super().close()
        self._port.release()
