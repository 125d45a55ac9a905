"""A new cluster and a new AWS account on the benchmark's EC2 server, with meters on both."""

import gc
import itertools
import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from bench import fleet, machine
from bench.api import CONNECTIONS, Api
from e2e.stack.cluster import Cluster
from e2e.stack.operator import VALUES, Operator
from e2e.stack.wait import eventually
from sg_operator.model.base.names import CLUSTER_TAG

# The chart's own, in place of the short ones that tests use.
_DEFAULTS = {"driftInterval": 30, "consistencyWindow": 300}
_accounts = map(str, itertools.count(500_000_000_001))


@contextmanager
def new_rig(server, folder):
    with Cluster(folder) as cluster:
        cluster.install_chart({"clusterName": "local"})
        yield Rig(server, cluster)


class Rig:
    def __init__(self, server, cluster):
        self.api = Api(cluster)
        self._server = server
        self.cluster = cluster
        self._faults = server.faults
        self.backend = server.faults.backend
        self.account = next(_accounts)  # also the access key, so the buckets start full

    def operator(self, env=None, **values):
        """Not started until it is entered."""
        env = {"AWS_ACCESS_KEY_ID": self.account} | (env or {})
        return Operator(self.cluster, self._server, values=_DEFAULTS | values, env=env)

    def another(self):
        """A context with a second cluster and account, for a fleet that runs beside this one."""
        folder = self.cluster.folder / "another"
        folder.mkdir()
        return new_rig(self._server, folder)

    def seed(self, names):
        for_each(partial(fleet.seed, self.backend, self.account, self.api), names)

    def seed_foreign(self, names):
        for name in names:
            fleet.seed_foreign(self.backend, self.account, name)

    def submit(self, names):
        for_each(self.api.create, map(fleet.manifest, names))

    def delete(self, names):
        for_each(self.api.delete, names)

    def wait_for_a_sweep_to_begin(self):
        """By EC2's log, since asking the operator would add to its CPU time."""
        mark = self.mark()

        def is_first_page(call):
            is_ours = call.mentions(f"tag:{CLUSTER_TAG}") and "NextToken" not in call.params
            return call.action == "DescribeSecurityGroups" and is_ours

        eventually(lambda: any(map(is_first_page, self.calls(mark))), timeout=600, interval=0.01)

    def plain_read_seconds(self):
        """The CPU time of boto3 alone reading the operator's groups."""
        client = self._server.client(access_key=self.account)
        filters = [{"Name": f"tag:{CLUSTER_TAG}", "Values": [VALUES["clusterName"]]}]
        pages = client.get_paginator("describe_security_groups").paginate(
            Filters=filters, PaginationConfig={"PageSize": 500}
        )
        gc.freeze()  # or it would pay for collections of the server's data
        began = time.thread_time()
        assert sum(len(page["SecurityGroups"]) for page in pages)
        return time.thread_time() - began

    def groups(self):
        """The operator's groups, as EC2 holds them."""
        return [each for each in self.backend.groups(account=self.account).values() if each.tags]

    def calls(self, since):
        return [each for each in self._faults.calls(since=since) if each.access_key == self.account]

    def mark(self):
        return self._faults.mark()

    @contextmanager
    def meter(self, operator=None):
        """Yield a dictionary, which holds the block's costs afterwards."""
        costs, mark = {}, self.mark()
        cpu = machine.cpu_seconds(operator.process.pid) if operator else None
        writes, requests = self.api.writes(), self.api.requests()
        began = time.monotonic()
        yield costs
        costs["seconds"] = time.monotonic() - began
        if operator:
            costs["cpu_seconds"] = machine.cpu_seconds(operator.process.pid) - cpu
        calls = self.calls(mark)
        costs["calls"] = len(calls)
        costs["ec2_writes"] = sum(each.is_write for each in calls)
        costs["throttled"] = sum(each.code == "RequestLimitExceeded" for each in calls)
        costs["kubernetes_writes"] = self.api.writes() - writes
        costs["kubernetes_requests"] = self.api.requests() - requests

    def move_a_rule(self, name, port):
        """Time from the start of `kubectl apply` until EC2 holds the new rule."""
        arrivals = queue.SimpleQueue()

        def note_arrival(request):
            ports = [each.get("FromPort") for each in request.params.get("IpPermissions", ())]
            if request.action == "AuthorizeSecurityGroupIngress" and port in ports:
                arrivals.put(time.monotonic())

        self.backend.observers.append(note_arrival)
        began = time.monotonic()
        self.cluster.kubectl("apply", "--filename=-", stdin=json.dumps(fleet.manifest(name, port)))
        applied = time.monotonic()
        arrived = arrivals.get(timeout=120)
        with self._faults.lock:
            self.backend.observers.remove(note_arrival)
        return {"seconds": arrived - began, "kubectl_seconds": applied - began}

    @contextmanager
    def noting_revokes(self):
        """Yield a dictionary, which gains the time of each group's first revoke."""
        times = {}

        def note(request):
            if request.action == "RevokeSecurityGroupIngress":
                times.setdefault(request.params["GroupId"], time.time())

        self.backend.observers.append(note)
        yield times
        with self._faults.lock:
            self.backend.observers.remove(note)


def wait_for(check):
    """Seldom enough that the asking adds little to the operator's CPU time."""
    return eventually(check, timeout=600, interval=0.25)


def groups_with(operator, reason):
    return int(operator.metric("sg_operator_groups", reason=reason))


def for_each(act, items):
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(act, items))
