"""The event queue in virtual time, and the trail that fills it."""

import asyncio
from contextlib import suppress

from tests.support.fake_sqs import FakeSQS, record
from tests.support.world.loop import WouldBlock, has_waited


class VirtualSQS(FakeSQS):
    def __init__(self, clock):
        super().__init__(clock)
        self._arrival = asyncio.Event()

    def send(self, *bodies):
        super().send(*bodies)
        self._arrival.set()

    def _wait(self, seconds):
        async def arrival():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), seconds)

        if not has_waited.get():
            self._arrival.clear()
            raise WouldBlock(arrival)


def record_of(request):
    """What CloudTrail says of a write that the strict EC2 took."""
    params = request.params
    subject = params.get("GroupId") or next(iter(params.get("Resources", ())), None)
    caller = f"arn:aws:iam::{request.account}:user/{request.access_key}"
    return record(subject, request.action, caller, userAgent=request.user_agent)
