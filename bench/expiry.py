"""How long after its time a rule goes, in a fleet whose sweep is not due."""

import signal
import time
from contextlib import closing
from functools import partial

from bench.fleet import names, with_visitor
from bench.rig import wait_for
from bench.sweeps import wait_for_sweeps
from e2e.stack.wait import eventually

_DATED = 20
_LIFETIME = 20  # seconds: enough to put every dated rule in force, and then to stop the operator
_LAST_MOMENT = 0.1  # seconds before the rules' time, at which the leader gets its signal


def expiry(rig, scale):
    groups = names("live", max(_DATED, round(200 * scale)))
    rig.seed(groups)
    dated, new_operator = groups[:_DATED], partial(rig.operator, driftInterval=3600)
    return {
        "late": _under_one_leader(rig, new_operator, dated),
        "after_start": _after_a_start(rig, new_operator, dated),
        "sigterm": _in_a_failover(rig, new_operator, dated, signal.SIGTERM),
        "sigkill": _in_a_failover(rig, new_operator, dated, signal.SIGKILL),
    }


def _under_one_leader(rig, new_operator, groups):
    with new_operator() as operator, rig.noting_revokes() as revoked:
        wait_for_sweeps(operator, 1)
        ends = _date_rules(rig, groups, apart=0.25)
        wait_for(lambda: len(revoked) == len(ends))
    return sorted(revoked[each] - end for each, end in ends.items())


def _after_a_start(rig, new_operator, groups):
    """From when the operator is ready until its last revoke."""
    with new_operator() as operator:
        wait_for_sweeps(operator, 1)
        end = max(_date_rules(rig, groups).values())
    time.sleep(max(0, end - time.time()))
    with rig.noting_revokes() as revoked, new_operator():
        ready_at = time.time()
        wait_for(lambda: len(revoked) == len(groups))
    return max(revoked.values()) - ready_at


def _in_a_failover(rig, new_operator, groups, number):
    replica = partial(new_operator, leaderElect=True, replicaCount=2)
    with replica() as leader, closing(replica()) as standby, rig.noting_revokes() as revoked:
        wait_for_sweeps(leader, 1)
        standby.start(beside=True)
        end = max(_date_rules(rig, groups).values())
        time.sleep(max(0, end - _LAST_MOMENT - time.time()))
        leader.process.send_signal(number)
        eventually(lambda: standby.metric("sg_operator_leader"), timeout=60, interval=0.05)
        led_at = time.time()
        wait_for(lambda: len(revoked) == len(groups))
        standby.stop()  # which frees the Lease
    first, last = min(revoked.values()), max(revoked.values())
    return {"late": [first - end, last - end], "after_lead": last - led_at}


def _date_rules(rig, groups, apart=0):
    """Give each group a rule that expires, and return its time by the group's ID."""
    first = time.time() + _LIFETIME
    ends = {name: first + number * apart for number, name in enumerate(groups)}
    for name, end in ends.items():
        rig.api.set_spec(name, with_visitor(name, end)["spec"])

    def are_in_force():
        bodies = map(rig.api.get, groups)
        waiting = [each["metadata"]["name"] for each in bodies if not _shows_its_date(each)]
        if waiting and time.time() >= first:  # an expired rule would be awaited in vain
            raise RuntimeError(f"not in force within {_LIFETIME} s: {waiting}")
        return not waiting

    wait_for(are_in_force)
    return {rig.api.get(name)["status"]["id"]: end for name, end in ends.items()}


def _shows_its_date(body):
    status = body["status"]
    return "nextExpiry" in status and status["observedGeneration"] == body["metadata"]["generation"]
