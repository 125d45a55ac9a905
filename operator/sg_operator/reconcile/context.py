"""What every reconcile shares, for as long as this process leads."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from weakref import WeakValueDictionary

from cachetools import TTLCache

from sg_operator.ec2.audit import Part
from sg_operator.ec2.cloud import Cloud, Ec2
from sg_operator.ec2.journal import monotonic
from sg_operator.ec2.urgency import Rank, at_most_as_patient_as, urgency
from sg_operator.gather.views import Views
from sg_operator.kube.client import KubeClient
from sg_operator.kube.lease import Lease
from sg_operator.kube.objects import Objects
from sg_operator.kube.outputs import Outputs
from sg_operator.kube.store import Store
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem
from sg_operator.model.base.settings import Settings
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.backoffs import FailedDeletes, Recurrences, RefusedIntents
from sg_operator.reconcile.brake import Brake
from sg_operator.reconcile.clock import Clock
from sg_operator.reconcile.crd_deletion import CrdDeletions
from sg_operator.reconcile.referrers import Referrers
from sg_operator.reconcile.spent_budget import SpentBudget
from sg_operator.reconcile.vacating import Vacating
from sg_operator.reconcile.views import ClusterView, RecentWrites


@dataclass
class Context:
    settings: Settings
    client: KubeClient
    store: Store
    cloud: Cloud
    clock: Clock
    lease: Lease

    def __post_init__(self) -> None:
        self.objects = Objects(self.client, self.store)
        self.outputs = Outputs(self.client)
        self.journals = self.cloud.journals
        self.sweep_problems: dict[Ec2, Problem] = {}
        self.vacating = Vacating()
        self.crd_deletions = CrdDeletions(self.client, self.store)
        self.referrers = Referrers()
        self.spent_budget = SpentBudget(self.lease, self.clock)
        self.brake = Brake(self.settings, self.clock, self.spent_budget)
        self.recurrences = Recurrences()
        self.failed_deletes = FailedDeletes()
        # Who last changed each object's group, if the event queue is to be believed.
        self.changed_by: TTLCache[tuple[Key, Part], str | None] = TTLCache(
            math.inf, self.settings.consistency_window.total_seconds(), monotonic
        )
        self.refused_intents = RefusedIntents()
        self.recent = RecentWrites(
            self.settings,
            self.clock,
            self.store,
            self.journals,
            self.vacating,
            self.refused_intents,
        )
        self.views = Views(
            self.settings,
            ClusterView(self.store, self.client, self.settings),
            lambda region, role: self.cloud.ec2(region, role).find,
            self.recent,
            self.clock.now,
            self._give_way,
        )
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._planning = {rank: asyncio.Lock() for rank in Rank}

    @asynccontextmanager
    async def turn_on(self, group_id: str | None) -> AsyncIterator[None]:
        """The objects that have rules in one group plan and change it one at a time."""
        lock = self._turns.setdefault(group_id, asyncio.Lock()) if group_id else asyncio.Lock()
        # Whoever had to queue has others behind it, and so does not wait for reads to be shared.
        with at_most_as_patient_as(0 if lock.locked() else math.inf):
            async with lock:
                yield

    async def _give_way(self) -> None:
        """Wait before planning: one shared read can wake a thousand tasks at once.

        Those of each rank then go on one at a time, so that probes and edits get in between.
        """
        async with self._planning[urgency.get().rank]:
            await asyncio.sleep(0)

    def is_handled_as_before(self, before: RuleHolder) -> bool:
        """False once the store shows that the object has gone, or that its handling has changed.

        A pause, Observe, a protection and a deletion policy are all part of its handling.
        """
        now: RuleHolder | None = self.store.find(before.key)
        return now is not None and (now.uid, now.handling) == (before.uid, before.handling)
