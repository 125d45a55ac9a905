"""What the flags of `sg-operator run` decide about a reconcile."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from sg_operator.model.base.queue_url import QueueUrl


class DeletionPolicy(StrEnum):
    DELETE = "Delete"
    RETAIN = "Retain"


@dataclass(frozen=True, slots=True)
class Settings:
    cluster_name: str
    drift_interval: timedelta = timedelta(seconds=30)
    consistency_window: timedelta = timedelta(seconds=300)
    default_vpc_id: str | None = None
    default_tags: Mapping[str, str] = field(default_factory=dict)
    default_deletion_policy: DeletionPolicy = DeletionPolicy.DELETE
    paused: bool = False
    namespaces: tuple[str, ...] = ()  # none means all
    ec2_rate_share: float = 1
    classes: bool = False
    removal_budget: int = 0  # 0 turns the brake off
    removal_delay: timedelta = timedelta(seconds=15)
    event_queue_url: QueueUrl | None = None

    def watches(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces
