"""Two operators under one Lease, and a steady load for them."""

import itertools
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import urlsplit

from e2e.stack.operator import Operator
from e2e.stack.relay import Relay
from e2e.stack.wait import eventually
from tests.support.account import NAME_TAG, NAMESPACE_TAG
from tests.support.builders.specs import ingress, ranges, tcp
from tests.support.strict_ec2 import Rule

_CLIENT = ip_address("10.1.0.5")


class Replica(Operator):
    """It signs its calls with its name, and reaches the API server through a relay of its own."""

    def __init__(self, cluster, ec2, name):
        self.name = name
        self.relay = Relay(urlsplit(cluster.url).port)
        values = {"leaderElect": True, "replicaCount": 2}
        super().__init__(cluster, ec2, values=values, env={"AWS_ACCESS_KEY_ID": name})

    def _deploy(self):
        super()._deploy()
        direct = Path(self._environment["KUBECONFIG"]).read_text()
        path = self.cluster.folder / f"{self.name}.kubeconfig"
        path.write_text(direct.replace(self.cluster.url, f"https://127.0.0.1:{self.relay.port}"))
        self._environment["KUBECONFIG"] = str(path)

    @property
    def leads(self):
        return self.metric("sg_operator_leader") == 1

    def writes(self, since):
        return [c for c in self.ec2.faults.writes(since=since) if c.access_key == self.name]

    def close(self):
        super().close()
        self.relay.server_close()


class Replicas(ExitStack):
    def __init__(self, cluster, ec2):
        super().__init__()
        if cluster.operator:
            cluster.operator.stop()
        self._both = [Replica(cluster, ec2, name) for name in ("first", "second")]
        for each in self._both:
            self.callback(each.close)

    def elected(self):
        """Start whichever is down, and return the leader and the standby."""
        for each in self._both:
            each.start(beside=True)
        eventually(lambda: sum(each.leads for each in self._both) == 1)
        return sorted(self._both, key=lambda each: not each.leads)


class Load:
    """Edits and drift on a few groups. After every write, it checks that none has a gap or a twin.

    Every spec lets one client reach port 443, each through a rule of another width.
    """

    def __init__(self, objects, backend, count=5):
        self._objects, self._backend = objects, backend
        self._names = [f"web-{index}" for index in range(count)]
        self.breaches = []
        self.wanted = self._edit(24)
        objects.wait_for("Synced")

    @contextmanager
    def running(self):
        stop = threading.Event()
        thread = threading.Thread(target=self._churn, args=(stop,))
        self._backend.observers.append(self._check)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self._objects.wait_for("Synced")
            self._backend.observers.remove(self._check)

    def _churn(self, stop):
        for turn in itertools.count():
            self.wanted = self._edit(22 + turn % 3)
            drift = Rule("ingress", "tcp", 2000 + turn, 2000 + turn, "0.0.0.0/0")
            self._backend.add_rules(self._groups()[turn % len(self._names)].id, [drift])
            if stop.wait(1):
                return

    def _edit(self, mask):
        rule = tcp(443, **ranges(f"10.1.0.0/{mask}"))
        self._objects.apply(dict.fromkeys(self._names, ingress(rule)))
        return {name: {f"in tcp 443 10.1.0.0/{mask}"} for name in self._names}

    def _groups(self):
        groups = self._backend.groups().values()
        return [each for each in groups if each.tags.get(NAMESPACE_TAG) == self._objects.namespace]

    def _check(self, request):
        groups = self._groups()
        if Counter(each.tags[NAME_TAG] for each in groups) != Counter(self._names):
            self.breaches.append(f"not one group each after {request.action}")
        for group in groups:
            if not any(r.from_port == 443 and _CLIENT in ip_network(r.peer) for r in group.rules):
                self.breaches.append(f"a gap in {group.id} after {request.action}")
