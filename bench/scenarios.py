"""The measurements. A scenario shares one fleet among several of them."""

import math
import time
from collections import Counter
from statistics import median

from bench import machine, sweeps
from bench.fleet import names, with_ranges
from bench.rig import groups_with, wait_for
from bench.sweeps import wait_for_sweeps
from e2e.support.conditions import ready
from sg_operator.model.base.names import PLURAL

SMALLEST_SCALE = 0.025  # the fleet must outnumber the edits
_EDITS = 20
_REPLACEMENTS = 3
_FIRST_NEW_PORT = 9000


def lifecycle(rig, scale):
    groups = names("new", round(500 * scale))
    with rig.operator() as operator:
        wait_for_sweeps(operator, 1)
        return {"create": create(rig, operator, groups), "delete": delete(rig, operator, groups)}


def backlog(rig, scale):
    live, queued = names("live", _EDITS), names("new", round(500 * scale))
    rig.seed(live)
    with rig.operator() as operator:
        wait_for_sweeps(operator, 1)
        rig.move_a_rule(live[0], _FIRST_NEW_PORT - 1)  # fills kubectl's cache of the schema
        before = edit_latency(rig, live)
        rig.submit(queued)
        return edit_latency(rig, live, _FIRST_NEW_PORT + _EDITS) | {
            "before": before,
            "queued": len(queued),
            "left": len(queued + live) - groups_with(operator, "Synced"),
        }


def fleet(rig, scale):
    small, medium, large = (round(size * scale) for size in (500, 1000, 5000))
    results = {}
    rig.seed(names("live", medium))
    operator = rig.operator()
    try:
        results["restart"] = restart(rig, operator)
        # The first also asks STS for the account, and fills kubectl's cache of the schema.
        results["first_edit"] = one_edit(rig, operator, f"live-{_EDITS}")
        results["edit"] = one_edit(rig, operator, f"live-{_EDITS + 1}")
        results["idle"] = edit_latency(rig, names("live", _EDITS))
        wait_for(lambda: _reconciles(operator) >= _EDITS + 2)
        results["edit"]["peak_mib"] = machine.peak_mib(operator.process.pid)
    finally:
        operator.close()
    results["medium"] = sweeps.beside_plain_boto3(rig)

    rig.seed_foreign(names("foreign", medium))
    results["foreign"] = sweeps.beside_plain_boto3(rig)

    rig.seed(names("live", large, medium))
    with rig.another() as small_rig:
        small_rig.seed(names("live", small))
        return results | sweeps.side_by_side(small_rig, rig)


def large_edit(rig, scale):
    share = min(scale, 1)  # a group holds no more than 2,000
    small, large = (replace_ranges(rig, round(count * share)) for count in (200, 2000))
    return {"small": small, "large": large}


def replace_ranges(rig, count):
    """Each sample is a new operator's first edit, when it cannot yet trust its reads."""
    name, samples = f"ranges-{count}", []

    def is_synced():
        return ready(rig.api.get(name)).get("reason") == "Synced"

    rig.api.create(with_ranges(name, count, network=0))
    with rig.operator():
        wait_for(is_synced)
    for network in range(1, 1 + _REPLACEMENTS):
        with rig.operator() as operator:
            wait_for_sweeps(operator, 1)
            with rig.meter(operator) as costs:
                rig.api.set_spec(name, with_ranges(name, count, network)["spec"])
                wait_for(is_synced)
        (group,) = rig.groups()
        assert [each.peer.split(".")[1] for each in group.rules] == [str(network)] * count
        samples.append(costs)
    with rig.operator():
        rig.delete([name])
        wait_for(rig.api.is_empty)
    cpu_seconds = median(each["cpu_seconds"] for each in samples)
    return {"ranges": count, "cpu_seconds": cpu_seconds, "samples": samples}


def create(rig, operator, groups):
    """From the first POST until every object is Ready."""
    writes, mark = rig.api.writes([PLURAL]), rig.mark()
    with rig.meter(operator) as costs:
        rig.submit(groups)
        wait_for(lambda: groups_with(operator, "Synced") == len(groups))
    assert [len(each.rules) for each in rig.groups()] == [11] * len(groups)
    return costs | {
        "groups": len(groups),
        "object_writes": rig.api.writes([PLURAL]) - writes - len(groups),  # less our own POSTs
        "actions": Counter(each.action for each in rig.calls(mark)),
    }


def delete(rig, operator, groups):
    mark = rig.mark()
    with rig.meter(operator) as costs:
        rig.delete(groups)
        wait_for(rig.api.is_empty)
    assert not rig.groups()
    return costs | {"actions": Counter(each.action for each in rig.calls(mark))}


def restart(rig, operator):
    """The costs run to the end of the first sweep, when every group has been checked."""
    with rig.meter() as costs:
        began = time.monotonic()
        operator.start()
        costs["ready_seconds"] = time.monotonic() - began
        wait_for_sweeps(operator, 1)
    return costs


def one_edit(rig, operator, name):
    before = _reconciles(operator)
    with rig.meter() as costs:
        rig.move_a_rule(name, _FIRST_NEW_PORT)
        wait_for(lambda: _reconciles(operator) > before)
    return costs


def edit_latency(rig, groups, first_port=_FIRST_NEW_PORT):
    samples = [rig.move_a_rule(name, port) for port, name in enumerate(groups, first_port)]
    seconds = sorted(each["seconds"] for each in samples)
    return {"p95": seconds[math.ceil(0.95 * len(seconds)) - 1], "samples": samples}


def _reconciles(operator):
    return operator.metric("sg_operator_reconciles_total", result="synced")
