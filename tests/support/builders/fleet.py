"""Many objects at once, and what they cost."""

from collections import Counter

from tests.support.builders.specs import tcp
from tests.support.world import NAMESPACE

THROTTLED = "RequestLimitExceeded"


def spec(ingress=10):
    return {"ingressRules": [tcp(1000 + n) for n in range(ingress)], "egressRules": [tcp(443)]}


def apply(world, count, body=None, *, prefix="group", namespace=NAMESPACE):
    """Return the names."""
    names = [f"{prefix}-{n}" for n in range(count)]
    for name in names:
        world.apply(name, body or spec(), namespace=namespace)
    return names


def throttle(world, **limits):
    """Apply EC2's buckets, refilled in virtual time."""
    world.faults.clock = world.loop.time
    return world.faults.throttle(**limits)


def actions(world, since=0):
    return Counter(each.action for each in world.faults.calls(since=since))


def synced(world, names):
    return sum(world.reason(name) == "Synced" for name in names)
