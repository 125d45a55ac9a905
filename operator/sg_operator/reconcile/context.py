"""What every reconcile shares."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from sg_operator.ec2.cloud import Cloud, Ec2
from sg_operator.kube.classes import Classes
from sg_operator.kube.client import KubeClient
from sg_operator.kube.objects import Objects
from sg_operator.kube.outputs import Outputs
from sg_operator.kube.store import Store
from sg_operator.kube.vpcs import Vpcs
from sg_operator.model.base.problem import Problem
from sg_operator.model.base.settings import Settings
from sg_operator.model.live import Owner
from sg_operator.model.plan import Change
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.clock import Clock
from sg_operator.reconcile.journal import Journal, Journals

REWRITE_RECORD_LASTS = timedelta(seconds=15)  # one write of status serves the rewrites within it
_LONGEST_WRITE = timedelta(minutes=1)  # from its record in status until EC2 has it


class FailedDelete(NamedTuple):
    """One that failed even though rules in other groups had been dropped for it."""

    problem: Problem
    at: float
    pause: float


@dataclass(slots=True)
class Memory:
    """Notes on one object between reconciles. Losing them costs time, and never safety."""

    intent_in_doubt_at: float | None = None
    lost_group: str | None = None  # absent, and not yet replaced
    spec_digest: bytes = b""  # what the fields below are about
    was_synced: bool = False  # if so, a later difference is drift
    peers_changed: bool = False  # unless it is due to this
    ids_by_name: dict[str, str] = field(default_factory=dict)  # for groupName, in lower case
    times_changed: Counter[Change] = field(default_factory=Counter)  # since the last clean sweep
    turned_away_by: str | None = None  # the UID of a class that is being deleted
    swept: bool = False  # since the last change that keeps coming back was tried
    failed_delete: FailedDelete | None = None


class Context:
    def __init__(
        self,
        settings: Settings,
        client: KubeClient,
        store: Store,
        cloud: Cloud,
        clock: Callable[[], datetime],
    ) -> None:
        self.settings = settings
        self.store = store
        self.objects = Objects(client, store)
        self.vpcs = Vpcs(client)
        self.classes = Classes(client, store)
        self.outputs = Outputs(client)
        self.cloud = cloud
        self.sweep_problems: dict[Ec2, Problem] = {}
        self.clock = Clock(clock)
        self.journals = Journals(settings.consistency_window.total_seconds())
        self._memories: dict[str, Memory] = {}

    def owner(self, resource: Resource) -> Owner:
        return Owner(self.settings.cluster_name, *resource.key)

    def memory(self, resource: Resource) -> Memory:
        memory = self._memories.setdefault(resource.uid, Memory())
        if memory.spec_digest != resource.spec_digest and self.store.get(resource.key) is resource:
            memory = Memory(memory.intent_in_doubt_at, memory.lost_group, resource.spec_digest)
            self._memories[resource.uid] = memory
        memory.was_synced |= resource.is_ready and memory.spec_digest == resource.spec_digest
        return memory

    def forget_old(self) -> None:
        present = {resource.uid for resource in self.store}
        self._memories = {uid: each for uid, each in self._memories.items() if uid in present}
        self.journals.forget_old()

    def settled(self, written: datetime | None, margin: timedelta = timedelta()) -> bool:
        """True once every read shows what was written at that time."""
        window = self.settings.consistency_window + margin
        return written is None or self.clock.age_of(written) > window

    def unknown_rewrite(self, status: Status, journal: Journal) -> bool:
        """True if reads may predate a rule's rewrite that is in status and not in the journal."""
        recorded = status.last_rewrite_time
        if recorded is None or recorded == journal.own_rewrite:
            return False
        return not self.settled(recorded, REWRITE_RECORD_LASTS + _LONGEST_WRITE)
