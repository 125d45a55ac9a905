"""Churn a fleet, and see whether the operator's memory and metric series level off.

`python -m bench.soak [--minutes 15]` prints the samples and their summary as JSON.
"""

import argparse
import itertools
import json
import random
import re
import statistics
import time
import urllib.request
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from e2e.stack import authority
from e2e.stack.cluster import Cluster
from e2e.stack.operator import Operator
from e2e.stack.wait import eventually
from e2e.support.conditions import ready
from tests.support.account import NAME_TAG
from tests.support.builders.specs import MISSING_GROUP, from_groups, ref, tcp
from tests.support.faults import FaultLayer
from tests.support.server import EC2Server
from tests.support.strict_ec2 import Rule, StrictEC2

GROUPS = 200
FAILING = 5
SAMPLE_SECONDS = 10
_DEFAULTS = {"driftInterval": 30, "consistencyWindow": 300}  # the chart's, not the tests'
_CONVERGE_SECONDS = sum(_DEFAULTS.values()) + 60
_API_VERSION = "ec2.sg-operator.dev/v1alpha1"
_EGRESS_PORT = 443


def run(minutes=15, groups=GROUPS):
    backend = StrictEC2()
    faults = FaultLayer(backend, log_limit=1000)
    faults.latency(0.05)
    faults.throttle()
    with (
        TemporaryDirectory(prefix="sg-operator-soak-") as folder,
        Cluster(Path(folder)) as cluster,
        EC2Server(faults) as ec2,
        Operator(cluster, ec2, values=_DEFAULTS) as operator,
    ):
        fleet = Fleet(Api(cluster), backend)
        for _ in range(groups):
            fleet.create()
        eventually(fleet.check_converged, timeout=_CONVERGE_SECONDS, interval=2)

        samples, actions = _churn(fleet, operator, minutes * 60)

        fleet.delete_failing()
        try:
            eventually(fleet.check_converged, timeout=_CONVERGE_SECONDS, interval=2)
            unconverged = None
        except AssertionError as error:
            unconverged = str(error)
    summary = _trend(samples) | {
        "minutes": minutes,
        "groups": groups,
        "actions": dict(actions),
        "ec2_calls": faults.counts.total(),
        "converged": unconverged is None,
        "unconverged": unconverged,
    }
    return {"summary": summary, "samples": samples}


class Api:
    """The objects of one namespace over HTTP, as kubectl would cost more than the operator."""

    def __init__(self, cluster):
        self._url = f"{cluster.url}/apis/{_API_VERSION}/namespaces/default/securitygroups"
        self._token = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
        tls = authority.trusting(cluster.folder)
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )

    def apply(self, name, spec):
        kind = {"apiVersion": _API_VERSION, "kind": "SecurityGroup"}
        body = kind | {"metadata": {"name": name}, "spec": spec}
        self._send("PATCH", f"/{name}?fieldManager=soak", json.dumps(body).encode())

    def delete(self, name):
        self._send("DELETE", f"/{name}")

    def all(self):
        return {each["metadata"]["name"]: each for each in self._send("GET")["items"]}

    def _send(self, method, path="", body=None):
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/apply-patch+yaml",
        }
        request = urllib.request.Request(self._url + path, body, headers, method=method)
        with self._opener.open(request, timeout=30) as response:
            return json.load(response)


class Fleet:
    """No name is used twice, so whatever the operator keeps for each object shows as growth."""

    def __init__(self, api, ec2):
        self._api, self._ec2 = api, ec2
        self._chance = random.Random(0)
        self._serials = itertools.count()
        self._ports = {}  # of each healthy object's ingress rules
        self._failing = []

    def create(self):
        self._apply(f"group-{next(self._serials)}", self._chance.sample(range(1024, 30000), 10))

    def edit(self):
        name = self._chance.choice(list(self._ports))
        self._apply(name, [*self._ports[name][1:], 30000 + next(self._serials) % 30000])

    def delete(self):
        name = self._chance.choice(list(self._ports))
        del self._ports[name]
        self._api.delete(name)

    def drift(self):
        group = self._chance.choice([each for each in self._groups() if each.rules])
        if self._chance.random() < 0.5:
            self._ec2.remove_rules(group.id, [self._chance.choice(group.rules).id])
        else:
            port = 1 + next(self._serials) % 1000
            self._ec2.add_rules(group.id, [Rule("ingress", "tcp", port, port, "0.0.0.0/0")])

    def fail(self):
        """Add an object that cannot become Ready, in place of the oldest such."""
        name = f"failing-{next(self._serials)}"
        peer = self._chance.choice([{"groupID": MISSING_GROUP}, ref(f"no-{name}")])
        self._api.apply(name, {"ingressRules": [tcp(80), from_groups(81, peer)]})
        self._failing.append(name)
        if len(self._failing) > FAILING:
            self._api.delete(self._failing.pop(0))

    def delete_failing(self):
        while self._failing:
            self._api.delete(self._failing.pop())

    def check_converged(self):
        """The healthy objects, and no others, are Ready and have one group as declared."""
        objects = self._api.all()
        assert objects.keys() == self._ports.keys(), f"left: {objects.keys() - self._ports.keys()}"
        waiting = [name for name, each in objects.items() if ready(each).get("status") != "True"]
        assert not waiting, f"not Ready: {waiting}"
        declared = Counter(
            (name, *sorted([*ports, _EGRESS_PORT])) for name, ports in self._ports.items()
        )
        found = Counter(
            (group.tags[NAME_TAG], *sorted(rule.from_port for rule in group.rules))
            for group in self._groups()
        )
        assert found == declared, f"extra: {found - declared}; missing: {declared - found}"
        return True

    def _apply(self, name, ports):
        self._ports[name] = ports
        rules = {"ingressRules": [tcp(each) for each in ports], "egressRules": [tcp(_EGRESS_PORT)]}
        self._api.apply(name, rules)

    def _groups(self):
        return [each for each in self._ec2.groups().values() if NAME_TAG in each.tags]


def _churn(fleet, operator, seconds):
    """One action a second. Creates and deletes alternate, so the fleet keeps its size."""
    usual = [fleet.create, fleet.edit, fleet.delete, fleet.drift]
    script = itertools.cycle([*usual * 3, fleet.fail])
    samples, actions = [], Counter()
    began = time.monotonic()
    for second in range(round(seconds)):
        if second % SAMPLE_SECONDS == 0:
            samples.append(_sample(operator, time.monotonic() - began))
        action = next(script)
        action()
        actions[action.__name__] += 1
        time.sleep(max(0, began + second + 1 - time.monotonic()))
    return [*samples, _sample(operator, time.monotonic() - began)], actions


def _sample(operator, seconds):
    status = Path(f"/proc/{operator.process.pid}/status").read_text()
    lines = operator.get("/metrics").splitlines()
    return {
        "seconds": round(seconds, 1),
        "rss_mib": round(int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) / 1024, 2),
        "series": sum(not line.startswith("#") for line in lines),
    }


def _trend(samples):
    """Each measure at the start and after each third, and its slope over the last third."""
    marks = [(len(samples) - 1) * third // 3 for third in range(4)]
    last_third = samples[marks[2] :]
    minutes = [each["seconds"] / 60 for each in last_third]
    trend = {}
    for measure in ("rss_mib", "series"):
        line = statistics.linear_regression(minutes, [each[measure] for each in last_third])
        trend[f"{measure}_by_third"] = [samples[mark][measure] for mark in marks]
        trend[f"{measure}_per_minute_in_last_third"] = round(line.slope, 3)
    return trend


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--groups", type=int, default=GROUPS)
    print(json.dumps(run(**vars(parser.parse_args())), indent=1))
