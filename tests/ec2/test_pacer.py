import asyncio

import pytest

from sg_operator.ec2.pacing import Bucket, Pacer, bucket_of
from sg_operator.ec2.urgency import Rank
from tests.support.faults import Call
from tests.support.token_buckets import TokenBuckets
from tests.support.virtual_time import in_virtual_time, now, start

BUCKET = Bucket(burst=10, refill=2)


async def spend_the_burst(pacer):
    began = now()
    while now() == began:
        await pacer.take(Rank.NORMAL)


async def interval(pacer):
    await pacer.take(Rank.NORMAL)
    began = now()
    await pacer.take(Rank.NORMAL)
    return pytest.approx(now() - began, abs=0.01)


@pytest.mark.parametrize(
    "action", ["CreateSecurityGroup", "CreateTags", "DeleteTags", "DescribeSecurityGroupRules"]
)
@in_virtual_time
async def test_a_pacer_never_outruns_the_documented_bucket(action):
    pacer, buckets = Pacer(bucket_of(action), 1), TokenBuckets({})
    for _ in range(2):
        for _ in range(300):
            await pacer.take(Rank.NORMAL)
            assert not buckets.refuses(Call(action, {}, "key", now()))
        await asyncio.sleep(3600)  # idle time earns one burst and no more


@in_virtual_time
async def test_the_smallest_share_still_lets_calls_through():
    assert await interval(Pacer(BUCKET, 0.01)) == 50


@in_virtual_time
async def test_an_overtaking_call_goes_first_and_the_rest_keep_their_order():
    pacer, served = Pacer(BUCKET, 1), []
    await spend_the_burst(pacer)

    async def call(name):
        await pacer.take(Rank.FIRST if name == "urgent" else Rank.NORMAL)
        served.append(name)

    await asyncio.gather(*map(call, ["first", "second", "urgent"]))
    assert served == ["urgent", "first", "second"]


@in_virtual_time
async def test_a_cancelled_call_uses_no_token():
    pacer = Pacer(BUCKET, 1)
    await spend_the_burst(pacer)
    began = now()
    (await start(pacer.take(Rank.NORMAL))).cancel()
    await pacer.take(Rank.NORMAL)
    assert now() - began == pytest.approx(0.5, abs=0.01)


@in_virtual_time
async def test_throttling_halves_the_rate_once_for_calls_in_flight_together_and_it_recovers():
    pacer = Pacer(BUCKET, 1)
    for _ in range(5):
        pacer.answered(throttled=True)
    assert await interval(pacer) == 1
    for _ in range(100):
        pacer.answered(throttled=False)
    assert await interval(pacer) == 0.5


@in_virtual_time
async def test_endless_throttling_does_not_stop_the_calls():
    pacer = Pacer(BUCKET, 1)
    for _ in range(50):
        await asyncio.sleep(1)
        pacer.answered(throttled=True)
    assert await interval(pacer) == 5


@in_virtual_time
async def test_the_last_rank_gets_every_tenth_token_while_others_wait():
    pacer, served = Pacer(BUCKET, 1), []
    await spend_the_burst(pacer)

    async def call(rank):
        await pacer.take(rank)
        served.append(rank)

    await asyncio.gather(*map(call, [Rank.LAST] * 10 + [Rank.NORMAL] * 30))
    assert served[:30].count(Rank.LAST) == 3
