"""Decide when each object is reconciled: on a change, on a retry, or when a sweep says so."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable

from sg_operator.controller.health import Health
from sg_operator.controller.metrics import Metrics
from sg_operator.controller.queue import Lane, Queue
from sg_operator.controller.referrers import Referrers
from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.errors import AwsError
from sg_operator.kube.events import Events
from sg_operator.model.key import Key
from sg_operator.model.resource import Resource
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.reconciler import Outcome, Result, reconcile
from sg_operator.reconcile.sweep import Findings, sweep

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, context: Context, events: Events, metrics: Metrics, health: Health) -> None:
        self._context = context
        self._events = events
        self._metrics = metrics
        self._health = health
        self._unready_since: dict[Key, float] = {}
        self._referrers = Referrers()
        self._queue = Queue(self._reconcile, self._lane_of, metrics)

    async def run(self) -> None:
        """Run until cancelled. The store must already hold every object."""
        store = self._context.store
        with store.listening(self._changed):
            for resource in store:
                self._referrers.update(None, resource)
                self._queue_if_asked(None, resource)
            self._queue.start()
            while True:
                with self._health.working_on("the sweep"):
                    await self._sweep()
                await asyncio.sleep(self._context.settings.drift_interval.total_seconds())

    def pause(self) -> None:
        self._queue.pause()

    async def stop(self, grace: float) -> None:
        await self._queue.stop(grace)

    def vpc_changed(self, vpc: Key) -> None:
        for key in self._referrers.of_vpc(vpc):
            self._queue.add_afresh(key)

    def _changed(self, before: Resource | None, after: Resource | None) -> None:
        self._referrers.update(before, after)
        self._wake(self._referrers.affected_by(before, after))
        self._time_until_ready(before, after)
        if after:
            self._queue_if_asked(before, after)
        elif before:
            self._queue.forget(before.key)

    def _time_until_ready(self, before: Resource | None, after: Resource | None) -> None:
        now = asyncio.get_running_loop().time()
        if after is None:
            if before:
                self._unready_since.pop(before.key, None)
        elif after.is_ready:
            if (since := self._unready_since.pop(after.key, None)) is not None:
                self._metrics.time_to_ready.observe(now - since)
        elif before is None or before.generation != after.generation:
            self._unready_since[after.key] = now

    def _wake(self, referrers: Iterable[Key]) -> None:
        for key in referrers:
            if resource := self._context.store.get(key):
                memory = self._context.memory(resource)
                memory.peers_changed = True
                memory.times_changed.clear()  # as with an edit, the goal has moved
                self._queue.add_afresh(key)

    def _queue_if_asked(self, before: Resource | None, after: Resource) -> None:
        # One that arrives at rest is left to the sweep, which checks a thousand in a few calls.
        if after.asks_more_than(before) if before else not after.is_at_rest:
            self._queue.add_afresh(after.key)

    def _lane_of(self, key: Key) -> Lane:
        resource = self._context.store.get(key)
        return Lane.LIVE if resource and resource.status.id and not resource.deleting else Lane.BULK

    async def _reconcile(self, key: Key) -> Result:
        if (resource := self._context.store.get(key)) is None:
            return Result.DELETED
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            with self._health.working_on(f"the reconcile of {key}"):
                outcome = await reconcile(self._context, resource)
        except Exception as error:  # a bug that one object meets must not stop the others
            log.exception("reconcile failed", extra={"object": str(key)})
            outcome = Outcome(Result.ERROR, f"{type(error).__name__}: {error}")
        self._metrics.reconciled(resource, outcome, loop.time() - began)
        self._wake(outcome.disturbed)
        _log(resource, outcome)
        for event in outcome.events:
            await self._events.post(resource, event)
        return outcome.result

    async def _sweep(self) -> None:
        self._context.forget_old()
        places: defaultdict[Ec2, list[Resource]] = defaultdict(list)
        places[self._context.cloud.ec2()] = []
        for resource in self._context.store:
            places[self._context.cloud.ec2(resource.status.region)].append(resource)
        found = await asyncio.gather(*(self._sweep_one(*each) for each in places.items()))
        if None not in found:
            self._metrics.swept(orphans=sum(each.orphans for each in found if each))

    async def _sweep_one(self, ec2: Ec2, resources: list[Resource]) -> Findings | None:
        try:
            findings = await sweep(self._context, ec2, resources)
        except AwsError as error:
            log.warning("sweep failed: %s", error, extra={"region": ec2.region})
            return None
        for key in findings.due:
            self._queue.add_if_idle(key)
        return findings


def _log(resource: Resource, outcome: Outcome) -> None:
    fields = {
        "object": str(resource.key),
        "generation": resource.generation,
        "result": outcome.result.value,
        "changes": len(outcome.changes),
    }
    log.info("reconciled %s: %s", resource.key, outcome.detail or outcome.result, extra=fields)
