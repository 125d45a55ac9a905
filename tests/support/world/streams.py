"""Stands in for kopf under the operator's real `Watch`."""

import asyncio

from sg_operator.model.base.key import Key
from tests.support.world.api_server import copy_of


class Streams:
    def __init__(self):
        self.refusal = None  # while set, no stream opens
        self.mute = False  # while set, open streams lose their events
        self._open = set()

    def interrupt(self):
        for ended in self._open:
            ended.set_result("the connection ended")
        self._open.clear()

    async def stream(self, api, kind, scopes, deliver, opened):
        if self.refusal:
            return self.refusal
        loop = asyncio.get_running_loop()
        ended = loop.create_future()

        def notice(event_type, body):
            wanted = body["kind"] == kind.name and {"", Key.of(body).namespace} & set(scopes)
            if wanted and not (self.mute or ended.done()):
                loop.call_soon(deliver, {"type": event_type, "object": copy_of(body)})

        api.watchers.append(notice)
        self._open.add(ended)
        opened()
        try:
            return await ended
        finally:
            api.watchers.remove(notice)
            self._open.discard(ended)
