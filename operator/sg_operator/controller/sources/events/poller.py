"""Empty the queue. Whatever goes wrong here is reported, and stops nothing else."""

import asyncio
import logging
from collections.abc import Callable

from sg_operator.controller.metrics import Metrics
from sg_operator.controller.sources.events.records import Hint, Skip, read_message
from sg_operator.ec2.caller import OWN_AGENT
from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.event_queue import EventQueue

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 30.0


class Poller:
    def __init__(self, queue: EventQueue, take: Callable[[Hint], None], metrics: Metrics) -> None:
        self._queue = queue
        self._take = take
        self._metrics = metrics
        self._cannot_delete = False  # an empty poll says nothing about that

    async def run(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while True:
            try:
                await self._poll()
            except Exception as error:
                is_bug = not isinstance(error, AwsError)
                log.warning("the event queue failed: %s", error, exc_info=is_bug)
                self._metrics.event_queue_failing.set(1)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LAST_RETRY_SECONDS)
            else:
                self._metrics.event_queue_failing.set(self._cannot_delete)
                pause = _FIRST_RETRY_SECONDS

    async def _poll(self) -> None:
        messages = await self._queue.receive()
        for message in messages:
            read = read_message(message.body, OWN_AGENT)
            self._metrics.event_messages.labels(read if isinstance(read, Skip) else "hint").inc()
            if isinstance(read, Hint):
                self._take(read)
        if messages:  # before the reconciles end, since the sweep makes up for a lost hint
            self._cannot_delete = True
            await self._queue.delete(messages)
            self._cannot_delete = False
