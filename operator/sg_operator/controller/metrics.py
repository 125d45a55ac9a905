"""What /metrics serves."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sg_operator.ec2.caller import Call
from sg_operator.kube.store import Store
from sg_operator.model.plan import ChangeKind
from sg_operator.model.problem import Reason
from sg_operator.reconcile.reconciler import Outcome, Result


class Metrics:
    def __init__(self, store: Store) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(_Groups(store))
        self._reconciles = self._counter("reconciles", "Reconciles, by result.", "result")
        self._duration = Histogram(
            "sg_operator_reconcile_duration_seconds",
            "How long a reconcile takes.",
            buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120),
            registry=self.registry,
        )
        self._calls = self._counter(
            "ec2_calls",
            "Calls to AWS, by action and result code (OK for success).",
            "action",
            "code",
        )
        self._rule_changes = self._counter("rule_changes", "Rules changed in EC2.", "change")
        self._drift_repairs = self._counter(
            "drift_repairs", "Reconciles that undid a change made outside Kubernetes."
        )
        self._sweeps = self._counter("sweeps", "Sweeps that read every group.")
        for result in Result:
            self._reconciles.labels(result)
        for kind in ChangeKind:
            if kind.is_to_a_rule:
                self._rule_changes.labels(kind)

    def called(self, call: Call) -> None:
        self._calls.labels(call.action, call.code).inc()

    def reconciled(self, outcome: Outcome, seconds: float) -> None:
        self._reconciles.labels(outcome.result).inc()
        self._duration.observe(seconds)
        self._drift_repairs.inc(outcome.repaired_drift)
        for change in outcome.changes:
            if change.kind.is_to_a_rule:
                self._rule_changes.labels(change.kind).inc()

    def swept(self) -> None:
        self._sweeps.inc()

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"sg_operator_{name}", text, labels, registry=self.registry)


class _Groups(Collector):
    """Counted at each scrape, so that no series outlives its objects."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        readies = (resource.status.ready for resource in self._store)
        tally = Tally(ready.reason if ready else Reason.PROGRESSING.value for ready in readies)
        groups = GaugeMetricFamily(
            "sg_operator_groups", "SecurityGroup objects, by Ready reason.", labels=["reason"]
        )
        for reason in Reason:
            groups.add_metric([reason.value], tally[reason.value])
        yield groups
