"""The operator in the tests' world, where time is virtual, with a meter of its own CPU time."""

import gc
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import wraps
from inspect import unwrap
from unittest import mock

from tests.support.builders.outputs import serve_outputs
from tests.support.faults import FaultLayer
from tests.support.world import NAMESPACE, World
from tests.support.world.api_server import ApiServer

NO_SWEEP = 7 * 86400  # a sweep costs the same whatever the work, so it is measured apart
_QUIET_SECONDS = 65  # longer than the longest backoff


class _MockTime:
    """The CPU time that this process has spent in the mocks of EC2 and Kubernetes."""

    seconds = 0

    @classmethod
    def counting(cls, method):
        @wraps(method)
        def counted(*arguments):
            began = time.thread_time()
            try:
                return method(*arguments)
            finally:
                cls.seconds += time.thread_time() - began

        return counted


@contextmanager
def collecting_only_new_objects():
    """Or the operator would pay for collections of the mocks' earlier logs."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


class Simulation(ExitStack):
    def __init__(self, **options):
        super().__init__()
        self._cpu_seconds = 0
        for owner, name in (FaultLayer, "__call__"), (ApiServer, "handle"):
            counted = _MockTime.counting(unwrap(getattr(owner, name)))
            self.enter_context(mock.patch.object(owner, name, counted))
        options = {"drift_interval": NO_SWEEP, "ec2": {"group_quota": 20_000}} | options
        self.world = self.enter_context(World(**options))
        self.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(150_000)  # as sg-operator does

    @contextmanager
    def meter(self):
        """Yield a dictionary, which holds the block's costs afterwards."""
        costs, mark, self._cpu_seconds = {}, self.world.faults.mark(), 0
        yield costs
        costs["cpu_seconds"] = self._cpu_seconds
        costs["actions"] = Counter(each.action for each in self.world.faults.calls(since=mark))

    def run(self, seconds):
        began = time.thread_time() - _MockTime.seconds
        self.world.run(seconds)
        self._cpu_seconds += time.thread_time() - _MockTime.seconds - began

    def settle(self):
        """Run until the operator has stopped writing, and check that every object is Ready."""
        while True:
            before = self.world.changes()
            self.run(_QUIET_SECONDS)
            if self.world.changes() == before:
                break
        bodies = (*self.world.api.objects.values(), *self.world.api.rule_sets.values())
        conditions = (each for body in bodies for each in body["status"]["conditions"])
        unready = [e for e in conditions if (e["type"], e["status"]) == ("Ready", "False")]
        assert not unready, unready[:3]

    def apply(self, manifests):
        serve_outputs(self.world)
        for body in manifests:
            labels = body["metadata"].get("labels")
            self.world.api.apply(key_of(body), body["spec"], labels, kind=body["kind"])

    def delete(self, manifests):
        for body in manifests:
            self.world.api.delete(key_of(body), body["kind"])


def key_of(body):
    is_class = body["kind"] == "SecurityGroupClass"
    return "" if is_class else body["metadata"].get("namespace", NAMESPACE), body["metadata"][
        "name"
    ]
