"""What every reconcile shares, for as long as this process leads."""

import asyncio
import math
from dataclasses import dataclass

from cachetools import TTLCache

from sg_operator.ec2.audit import Part
from sg_operator.ec2.cloud import Cloud, Ec2
from sg_operator.ec2.journal import monotonic
from sg_operator.ec2.turns import Turns
from sg_operator.ec2.urgency import Rank, urgency
from sg_operator.gather.views import Views
from sg_operator.kube.client import KubeClient
from sg_operator.kube.lease import Lease
from sg_operator.kube.objects import Objects
from sg_operator.kube.outputs import Outputs
from sg_operator.kube.store import Store
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem
from sg_operator.model.base.settings import Settings
from sg_operator.model.stored.with_rules import ResourceWithRules
from sg_operator.reconcile.backoffs import FailedDeletes, Recurrences, RefusedIntents
from sg_operator.reconcile.brake import Brake
from sg_operator.reconcile.clock import Clock
from sg_operator.reconcile.crd_deletion import CrdDeletions
from sg_operator.reconcile.pending_deletions import PendingDeletions
from sg_operator.reconcile.referrers import Referrers
from sg_operator.reconcile.spent_budget import SpentBudget
from sg_operator.reconcile.views import ClusterView, RecentWrites


@dataclass
class Context:
    """The clients, caches and in-memory records that all reconciles use."""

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
        self.pending_deletions = PendingDeletions()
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
            self.pending_deletions,
            self.refused_intents,
        )
        self.views = Views(
            self.settings,
            ClusterView(self.store, self.client, self.settings),
            lambda region, role: self.cloud.ec2(region, role).find,
            self.recent,
            self.clock.now,
            self._yield_before_planning,
        )
        self.turns = Turns()
        self._planning = {rank: asyncio.Lock() for rank in Rank}

    async def _yield_before_planning(self) -> None:
        """Yield to the event loop before planning: one shared read can wake a thousand tasks.

        Those of each rank then go on one at a time, so that probes and edits get in between.
        """
        async with self._planning[urgency.get().rank]:
            await asyncio.sleep(0)

    def has_same_lifecycle(self, before: ResourceWithRules) -> bool:
        """False once the store shows that the object has gone, or that its lifecycle has changed.

        Its lifecycle is its pause, its mode, its protection and its deletion policy.
        """
        now: ResourceWithRules | None = self.store.find(before.key)
        return now is not None and (now.uid, now.lifecycle) == (before.uid, before.lifecycle)
