"""What a sweep costs at rest.

A shared machine's speed can halve within a minute, so both sides of a ratio are measured at once.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import mean

from bench import machine
from bench.rig import groups_with, wait_for
from sg_operator.model.base.names import KIND

_SWEEPS = 3
_COMPARED_SWEEPS = 8
_SHORT_INTERVAL = 2


def alone(rig):
    with _at_rest(rig) as operator:
        return _summary(operator, [_one_sweep(rig, operator) for _ in range(_SWEEPS)])


def beside_plain_boto3(rig):
    """Each sweep is followed by one read of the same groups."""
    with _at_rest(rig) as operator:
        samples = [
            _one_sweep(rig, operator) | {"plain_cpu_seconds": rig.plain_read_seconds()}
            for _ in range(_COMPARED_SWEEPS)
        ]
        plain = mean(each["plain_cpu_seconds"] for each in samples)
        return _summary(operator, samples) | {"plain_cpu_seconds": plain}


def side_by_side(small_rig, large_rig, **values):
    """The small fleet is swept for as long as the large one."""
    with (
        _at_rest(small_rig, **values) as small,
        _at_rest(large_rig, **values) as large,
        ThreadPoolExecutor(1) as pool,
    ):
        of_large = pool.submit(
            lambda: [_one_sweep(large_rig, large) for _ in range(_COMPARED_SWEEPS)]
        )
        of_small = [_one_sweep(small_rig, small)]
        while not of_large.done():
            of_small.append(_one_sweep(small_rig, small))
        return {"small": _summary(small, of_small), "large": _summary(large, of_large.result())}


def wait_for_sweeps(operator, count):
    wait_for(lambda: operator.metric("sg_operator_sweeps_total") >= count)


@contextmanager
def _at_rest(rig, **values):
    """A new operator, after its first sweep."""
    with rig.operator(driftInterval=_SHORT_INTERVAL, **values) as operator:
        wait_for_sweeps(operator, 1)
        wait_for(lambda: operator.metric("sg_operator_watch_up", kind=KIND))  # its lists are over
        yield operator
        reconciles = operator.metric("sg_operator_reconciles_total")
        assert not reconciles, f"the fleet is not at rest:\n{operator.log[-2000:]}"


def _one_sweep(rig, operator):
    rig.wait_for_a_sweep_to_begin()
    with rig.meter(operator) as costs:
        rig.wait_for_a_sweep_to_begin()
    return costs


def _summary(operator, samples):
    """The mean CPU time, and the most of each count."""
    return {
        "groups": groups_with(operator, "Synced"),
        "cpu_seconds": mean(each["cpu_seconds"] for each in samples),
        "calls": max(each["calls"] for each in samples),
        "kubernetes_requests": max(each["kubernetes_requests"] for each in samples),
        "writes": max(each["ec2_writes"] + each["kubernetes_writes"] for each in samples),
        "peak_mib": machine.peak_mib(operator.process.pid),
        "samples": samples,
    }
