"""The operator fills EC2's request buckets, or its share of them, and does not overrun them."""

import pytest

from tests.support.builders import fleet
from tests.support.faults import Call
from tests.support.server import OPERATOR_KEY, REGION
from tests.support.token_buckets import TokenBuckets

BURST, REFILL = 50, 5  # of each action that writes
CREATE = "CreateSecurityGroup"


@pytest.mark.parametrize(("share", "groups"), [(1, 120), (0.2, 50)])
def test_calls_keep_to_a_share_of_the_buckets_and_use_it(make_world, share, groups):
    world = make_world(ec2_rate_share=share)
    writes = (CREATE, "AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress")
    limits = dict.fromkeys((*writes, "RevokeSecurityGroupEgress"), (BURST * share, REFILL * share))
    reads = ("DescribeSecurityGroups", "DescribeSecurityGroupRules")
    throttling = fleet.throttle(world, **limits | dict.fromkeys(reads, (100 * share, 20 * share)))
    fleet.apply(world, groups, fleet.spec(1))
    world.converge()
    assert throttling.hits == 0

    # Once the burst is spent, no token goes unused.
    times = [each.time for each in world.faults.calls(CREATE)]
    floor = (groups - BURST * share) / (REFILL * share)
    assert floor <= times[-1] - times[0] <= 1.15 * floor


def test_it_backs_off_while_another_client_drains_a_bucket_and_then_recovers(world):
    world.faults.clock = world.loop.time
    buckets, busy_until = TokenBuckets({}), 30
    throttling = world.faults.fail(CREATE, fleet.THROTTLED, when=buckets.refuses)

    def other_client(calls):
        """It takes the burst, and then 4 of the 5 tokens of each second."""
        for _ in range(calls):
            buckets.refuses(Call(CREATE, {}, OPERATOR_KEY, world.now, region=REGION))
        if world.now < busy_until:
            world.loop.call_later(0.25, other_client, 1)

    def creates(start, end):
        return [each for each in world.faults.calls(CREATE) if start <= each.time < end]

    other_client(BURST)
    names = fleet.apply(world, 130, fleet.spec(1))
    world.converge()
    assert throttling.hits
    assert len(creates(10, busy_until)) <= 2 * (busy_until - 10)
    assert len([each for each in creates(0, world.now) if each.code == "OK"]) == len(names)
    last = creates(0, world.now)[-1].time
    assert len(creates(last - 4, last)) >= 4 * REFILL - 1


def test_a_throttled_call_is_repeated_without_troubling_the_object(world):
    throttling = world.faults.fail(CREATE, fleet.THROTTLED, times=2)
    reasons = set()
    world.api.watchers.append(lambda *_: reasons.add(world.reason("web")))
    world.apply("web")
    world.converge()
    assert throttling.hits == 2
    assert "Throttled" not in reasons
