"""Drift that the event queue reports, in a fleet whose sweep is not due."""

import math
import time

from bench.fleet import names
from bench.rig import wait_for
from tests.support.fake_sqs import FakeSQS, record
from tests.support.server import EC2Server
from tests.support.strict_ec2 import Rule

_DRIFTS = 20
_MESSAGES_EACH = 10
_LOOKING_SECONDS = 70  # the consistency window below, and the last look at its end
_BY_HAND = Rule("ingress", "tcp", 22, 22, "0.0.0.0/0")


def events(rig, scale):
    rig.seed(names("live", max(_DRIFTS, round(100 * scale))))
    ids, queue = [each.id for each in rig.groups()], FakeSQS()

    def message(group_id):
        return record(group_id, recipientAccountId=rig.account)

    with EC2Server(queue) as server:
        values = {"eventQueueUrl": f"{server.url}/{rig.account}/events", "driftInterval": 3600}
        env = {"AWS_ENDPOINT_URL_SQS": server.url}
        with rig.operator(env, consistencyWindow=60, **values) as operator:
            wait_for(lambda: operator.metric("sg_operator_sweeps_total"))
            with rig.meter() as burst:
                queue.send(*map(message, ids * _MESSAGES_EACH))
                wait_for(lambda: not len(queue))
                time.sleep(_LOOKING_SECONDS)
            seconds = []
            with rig.noting_revokes() as revoked:
                for each in ids[:_DRIFTS]:
                    rig.backend.add_rules(each, [_BY_HAND], account=rig.account)
                    sent = time.time()
                    queue.send(message(each))
                    wait_for(lambda each=each: each in revoked)
                    seconds.append(revoked[each] - sent)
    p95 = sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    burst |= {"groups": len(ids), "messages": len(ids) * _MESSAGES_EACH}
    return {"p95": p95, "samples": seconds, "burst": burst}
