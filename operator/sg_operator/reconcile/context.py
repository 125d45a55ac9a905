"""What every reconcile shares, for as long as this process leads."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from cachetools import TTLCache

from sg_operator.ec2.audit import Part
from sg_operator.ec2.cloud import Cloud, Ec2
from sg_operator.ec2.journal import monotonic
from sg_operator.ec2.urgency import Rank, at_most_as_patient_as, urgency
from sg_operator.kube.client import KubeClient
from sg_operator.kube.lease import Lease
from sg_operator.kube.objects import Objects
from sg_operator.kube.outputs import Outputs
from sg_operator.kube.store import Store
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem
from sg_operator.model.base.settings import Settings
from sg_operator.model.live import Owner
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.backoffs import FailedDeletes, Recurrences, RefusedIntents
from sg_operator.reconcile.brake import Brake
from sg_operator.reconcile.clock import Clock
from sg_operator.reconcile.crd_deletion import CrdDeletions
from sg_operator.reconcile.referrers import Referrers
from sg_operator.reconcile.spent_budget import SpentBudget
from sg_operator.reconcile.vacating import Vacating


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

    async def give_way(self) -> None:
        """Call it before planning: one shared read can wake a thousand tasks at once.

        Those of each rank then go on one at a time, so that probes and edits get in between.
        """
        async with self._planning[urgency.get().rank]:
            await asyncio.sleep(0)

    def sees(self, namespace: str) -> bool:
        """False if the store may lack objects of that namespace."""
        return self.settings.watches(namespace) and namespace not in self.store.unlisted

    def is_handled_as_before(self, before: RuleHolder) -> bool:
        """False once the store shows that the object has gone, or that its handling has changed.

        A pause, Observe, a protection and a deletion policy are all part of its handling.
        """
        now: RuleHolder | None = self.store.find(before.key)
        return now is not None and (now.uid, now.handling) == (before.uid, before.handling)

    def is_empty(self, group_id: str) -> bool:
        """True for a group that can send and receive nothing."""
        return group_id in self.vacating or self.journals.of(group_id).absent

    def claimant_of(self, group_id: str) -> Owner | None:
        """The object here whose ownership tags are too new for every read to show them."""
        journal, holder = self.journals.of(group_id), self.store.owner_of(group_id)
        if holder and journal.is_incomplete and not self.settled(holder.status.owned_since):
            return journal.claimant or Owner(self.settings.cluster_name, *holder.key[:2])
        return journal.claimant

    def settled(self, written: datetime | None, margin: timedelta = timedelta()) -> bool:
        """True once every read shows what was written at that time."""
        window = self.settings.consistency_window + margin
        return written is None or self.clock.age_of(written) > window
