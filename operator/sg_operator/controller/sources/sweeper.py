"""One sweep loop for each account and region, so that a slow one delays no other."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sg_operator.controller.health import Health
from sg_operator.controller.metrics import Metrics
from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.key import Key
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.kind import FollowUp, KindReconciler

log = logging.getLogger(__name__)


@dataclass
class Sweeper:
    _context: Context
    _reconcilers: Mapping[str, KindReconciler[Any]]
    _enqueue: Callable[[Key], None]
    _metrics: Metrics
    _health: Health

    def __post_init__(self) -> None:
        self._interval = self._context.settings.drift_interval.total_seconds()
        self._loops: dict[Ec2, asyncio.Task[None]] = {}
        self._orphans: dict[Ec2, set[str]] = {}  # as of each place's last good sweep
        self._failing: set[Ec2] = set()
        self._round: set[Ec2] = set()  # the places tried since all last were

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self._context.journals.forget_old()
                places = self._places()
                for ec2 in places - self._loops.keys():
                    self._loops[ec2] = group.create_task(self._loop(ec2))
                for ec2 in self._loops.keys() - places:
                    self._loops.pop(ec2).cancel()
                    self._orphans.pop(ec2, None)
                    self._failing.discard(ec2)
                    for reconciler in self._reconcilers.values():
                        reconciler.stop_sweeping(ec2)
                self._report()
                await asyncio.sleep(self._interval)

    def _places(self) -> set[Ec2]:
        context, kinds = self._context, self._reconcilers.items()
        places = {
            reconciler.ec2_of(resource)
            for kind, reconciler in kinds
            for resource in context.store.caches[kind]
        }
        return {*filter(None, places), *([] if context.settings.classes else [context.cloud.ec2()])}

    async def _loop(self, ec2: Ec2) -> None:
        following: asyncio.Task[None] | None = None
        async with asyncio.TaskGroup() as background:
            while True:
                with self._health.working_on(f"the sweep of {ec2}"):
                    succeeded, follow_ups = await self._sweep(ec2)
                if following is None or following.done():
                    following = background.create_task(_follow_up(ec2, follow_ups))
                self._failing = self._failing - {ec2} if succeeded else self._failing | {ec2}
                self._round.add(ec2)
                self._report()
                await asyncio.sleep(self._interval)

    async def _sweep(self, ec2: Ec2) -> tuple[bool, list[FollowUp]]:
        context, succeeded = self._context, True
        orphans: set[str] = set()
        follow_ups: list[FollowUp] = []
        # Classes come last, since their status says whether the sweep of their groups worked.
        for kind, reconciler in reversed(list(self._reconcilers.items())):
            try:
                resources = [
                    resource
                    for resource in context.store.caches[kind]
                    if reconciler.ec2_of(resource) is ec2
                ]
                swept = await reconciler.sweep(ec2, resources, self._enqueue)
                orphans |= swept.orphans
                if swept.follow_up:
                    follow_ups.append(swept.follow_up)
            except AwsError as error:
                log.warning("the sweep of %s failed: %s", ec2, error)
                context.sweep_problems[ec2], succeeded = error.problem("read the groups"), False
            except Exception:  # a bug that one group meets must not stop edits to the others
                log.exception("the sweep of %s failed", ec2)
                succeeded = False
        if succeeded:
            context.sweep_problems.pop(ec2, None)
            self._orphans[ec2] = orphans
        return succeeded, follow_ups

    def _report(self) -> None:
        """Update the sweeps' metrics. A failing account or region holds up no other's figures."""
        self._metrics.sweeps_found(
            orphans=set().union(*self._orphans.values()),
            targets=set(map(str, self._loops)),
            failing=set(map(str, self._failing)),
        )
        working = self._loops.keys() - self._failing
        nothing_to_sweep = not self._loops
        if nothing_to_sweep or (working and working <= self._round):
            self._metrics.swept()
            self._round.clear()


async def _follow_up(ec2: Ec2, checks: list[FollowUp]) -> None:
    for check in checks:
        try:
            await check()
        except Exception:  # a bug here must not end the sweeps
            log.exception("a check after the sweep of %s failed", ec2)
