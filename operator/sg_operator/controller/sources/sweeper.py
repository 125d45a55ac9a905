"""One sweep loop for each account and region, so that a slow one delays no other."""

import asyncio
import logging
from collections.abc import Callable

from sg_operator.controller.health import Health
from sg_operator.controller.metrics import Metrics
from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.key import Key
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.group.sweep import sweep
from sg_operator.reconcile.placement import place

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(
        self, context: Context, enqueue: Callable[[Key], None], metrics: Metrics, health: Health
    ) -> None:
        self._context = context
        self._enqueue = enqueue
        self._metrics = metrics
        self._health = health
        self._interval = context.settings.drift_interval.total_seconds()
        self._loops: dict[Ec2, asyncio.Task[None]] = {}
        self._orphans: dict[Ec2, set[str]] = {}  # as of each place's last good sweep
        self._failing: set[Ec2] = set()
        self._round: set[Ec2] = set()  # the places tried since all last were

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self._context.forget_old()
                places = self._places()
                for ec2 in places - self._loops.keys():
                    self._loops[ec2] = group.create_task(self._loop(ec2))
                for ec2 in self._loops.keys() - places:
                    self._loops.pop(ec2).cancel()
                    self._orphans.pop(ec2, None)
                    self._failing.discard(ec2)
                self._report()
                await asyncio.sleep(self._interval)

    def _places(self) -> set[Ec2]:
        context = self._context
        return {
            *([] if context.settings.classes else [context.cloud.ec2()]),
            *(context.cloud.of_class(each.policy) for each in context.store.classes),
            *(place(context, each).ec2 for each in context.store),
        }

    async def _loop(self, ec2: Ec2) -> None:
        while True:
            with self._health.working_on(f"the sweep of {ec2}"):
                succeeded = await self._sweep(ec2)
            self._failing = self._failing - {ec2} if succeeded else self._failing | {ec2}
            self._round.add(ec2)
            self._report()
            for group_class in self._context.store.classes:
                if self._context.cloud.of_class(group_class.policy) is ec2:
                    self._enqueue(group_class.key)
            await asyncio.sleep(self._interval)

    async def _sweep(self, ec2: Ec2) -> bool:
        context = self._context
        resources = [each for each in context.store if place(context, each).ec2 is ec2]
        try:
            findings = await sweep(context, ec2, resources)
        except AwsError as error:
            log.warning("the sweep of %s failed: %s", ec2, error)
            context.sweep_problems[ec2] = error.problem("read the groups")
            return False
        except Exception:  # a bug that one group meets must not stop edits to the others
            log.exception("the sweep of %s failed", ec2)
            return False
        context.sweep_problems.pop(ec2, None)
        for key in findings.due:
            self._enqueue(key)
        self._orphans[ec2] = findings.orphans
        return True

    def _report(self) -> None:
        """A place that fails has a gauge of its own, and holds up nobody else's figures."""
        self._metrics.sweeps_found(
            orphans=len(set().union(*self._orphans.values())),
            targets=set(map(str, self._loops)),
            failing=set(map(str, self._failing)),
        )
        working = self._loops.keys() - self._failing
        nothing_to_sweep = not self._loops
        if nothing_to_sweep or (working and working <= self._round):
            self._metrics.swept()
            self._round.clear()
