"""Decide when each object is reconciled: on a change, on a retry, or when a sweep says so."""

import asyncio
import logging
from collections.abc import Hashable, Iterable

from sg_operator.controller.health import Health
from sg_operator.controller.metrics import Metrics
from sg_operator.controller.queue import Lane, Queue
from sg_operator.controller.referrers import Referrers
from sg_operator.controller.sources.sweeper import Sweeper
from sg_operator.kube.client import KubeError
from sg_operator.kube.events import Events
from sg_operator.model.base.key import Key
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.group_class import GroupClass, Namespace
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.group.reconciler import Outcome, Result, reconcile
from sg_operator.reconcile.group_class import reconcile_class
from sg_operator.reconcile.placement import class_name_of, place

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
        with (
            store.listening(self._changed),
            store.classes.listening(self._class_changed),
            store.namespaces.listening(self._namespace_changed),
        ):
            for group_class in store.classes:
                self._queue.add_afresh(group_class.key)
            for resource in store:
                self._referrers.update(None, resource)
                self._queue_if_asked(None, resource)
            self._queue.start()
            await Sweeper(self._context, self._queue.add_if_idle, self._metrics, self._health).run()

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
        self._recount_classes(before, after)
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

    def _class_changed(self, before: GroupClass | None, after: GroupClass | None) -> None:
        if (changed := after or before) is None:
            return
        same_terms = (
            before and after and (before.policy, before.deleting) == (after.policy, after.deleting)
        )
        if before and before.warnings != changed.warnings:
            self._queue.add_afresh(changed.key)
        if same_terms and before and before.held_for == changed.held_for:
            return
        self._queue.add_afresh(changed.key)
        # Otherwise only the finalizers changed, and a create may be waiting for its namespace's.
        newly_held = changed.held_for - (before.held_for if before else set())
        self._wake(
            each.key
            for each in self._context.store
            if class_name_of(each) == changed.key.name
            and (not same_terms or each.key.namespace in newly_held)
        )

    def _namespace_changed(self, before: Namespace | None, after: Namespace | None) -> None:
        if after and (before is None or before.labels != after.labels):
            members = self._context.store.in_namespace(after.key.name)
            self._wake(each.key for each in members)
            for name in {class_name_of(each) for each in members}:
                self._queue.add_afresh(Key("", name))

    def _recount_classes(self, before: Resource | None, after: Resource | None) -> None:
        names = [class_name_of(each) if each else None for each in (before, after)]
        if self._context.settings.classes and names[0] != names[1]:
            for name in filter(None, names):
                self._queue.add_afresh(Key("", name))

    def _lane_of(self, key: Key) -> tuple[Hashable, Lane]:
        if (resource := self._context.store.get(key)) is None:
            return None, Lane.LIVE
        live = resource.status.id and not resource.deleting
        return place(self._context, resource).ec2, Lane.LIVE if live else Lane.BULK

    async def _reconcile(self, key: Key) -> Result:
        if not key.namespace:
            return await self._reconcile_class(key)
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

    async def _reconcile_class(self, key: Key) -> Result:
        if group_class := self._context.store.classes.get(key):
            try:
                for event in await reconcile_class(self._context, group_class):
                    await self._events.post(group_class, event)
            except KubeError as error:
                log.info("class %s is tried again: %s", key.name, error)
                return Result.ERROR
        return Result.SYNCED


def _log(resource: Resource, outcome: Outcome) -> None:
    fields = {
        "object": str(resource.key),
        "generation": resource.generation,
        "result": outcome.result.value,
        "changes": len(outcome.changes),
    }
    log.info("reconciled %s: %s", resource.key, outcome.detail or outcome.result, extra=fields)
