"""Fleets whose cost could grow faster than their work: a mesh, and creates that keep failing."""

import time
from concurrent.futures import ThreadPoolExecutor

from bench.api import CONNECTIONS
from bench.fleet import manifest, names
from bench.report import Row
from bench.rig import groups_with, wait_for

_LABELS = {"mesh": "yes"}
_NO_VPC = "vpc-0dead000000000000"
_CREATES_A_SECOND = 5  # the account's bucket
_SETTLING_SECONDS = 30
_STEADY_SECONDS = 120


def mesh(rig, scale):
    """Delete groups that all select each other."""
    groups = names("node", max(3, round(60 * scale)))
    with rig.operator() as operator:
        _create(rig, map(_node, groups))
        wait_for(lambda: sum(len(_ingress(each)) for each in rig.groups()) == len(groups) ** 2)
        wait_for(lambda: groups_with(operator, "Synced") == len(groups))
        with rig.meter(operator) as costs:
            rig.delete(groups)
            wait_for(rig.api.is_empty)
    assert not rig.groups()
    return costs | {"groups": len(groups)}


def failing(rig, scale):
    """The steady cost of creates in a VPC that does not exist."""
    groups, share = names("bad", round(1000 * scale)), min(1, max(scale, 0.25))
    with rig.operator() as operator:
        _create(rig, (manifest(name) | {"spec": {"vpcID": _NO_VPC}} for name in groups))
        wait_for(lambda: groups_with(operator, "AWSError") == len(groups))
        time.sleep(_SETTLING_SECONDS * share)
        with rig.meter(operator) as costs:
            time.sleep(_STEADY_SECONDS * share)
    return costs | {"groups": len(groups)}


def mesh_rows(result, _tofu):
    label = f"Delete {result['groups']} groups that all select each other"
    writes, seconds = result["ec2_writes"] / result["groups"], result["seconds"]
    yield Row(f"{label}, writes per group", "4", f"{writes:.2f}", met=writes <= 4)
    yield Row(label, "40 s", f"{seconds:.1f} s", met=seconds <= 40)


def failing_rows(result, _tofu):
    label = f"{result['groups']:,} creates that keep failing"
    share = result["ec2_writes"] / result["seconds"] / _CREATES_A_SECOND
    writes = result["kubernetes_writes"]
    yield Row(f"{label}, share of the bucket", "10%", f"{share:.1%}", met=share <= 0.1)
    yield Row(f"{label}, Kubernetes writes", "0", str(writes), met=not writes)


def _node(name):
    peers = [{"groupSelector": {"matchLabels": _LABELS}}]
    rule = {"ipProtocol": "tcp", "fromPort": 443, "toPort": 443, "userIDGroupPairs": peers}
    body = manifest(name) | {"spec": {"ingressRules": [rule]}}
    body["metadata"]["labels"] = _LABELS
    return body


def _ingress(group):
    return [each for each in group.rules if each.direction == "ingress"]


def _create(rig, manifests):
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(rig.api.create, manifests))
