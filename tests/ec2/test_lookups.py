"""Reads that concurrent reconciles share."""

import asyncio
from unittest import mock

from sg_operator.ec2.journal import Journals
from sg_operator.ec2.lookups import Lookups
from sg_operator.ec2.turns import Turns, called_at
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import DEFAULT_EGRESS, Peer, PeerKind
from tests.support.virtual_time import in_virtual_time, now, start


@in_virtual_time
async def test_those_who_ask_during_a_read_of_many_referrers_share_the_next():
    began = []

    async def rules_by_group(_):
        began.append(now())
        await asyncio.sleep(10)
        return {}

    find = Lookups(mock.Mock(rules_by_group=rules_by_group), Journals(300), mock.Mock())
    peer, referrers = Peer(PeerKind.GROUP, "sg-0a"), [f"sg-{n}" for n in range(60)]
    asked = []
    for _ in range(5):
        asked.append(await start(find.rules_to(peer, referrers)))
        await asyncio.sleep(1)
    await asyncio.gather(*asked)
    assert began == [0, 10]


async def read_in_turns(*, after, arrivals=(0,) * 10):
    """When EC2 is read, if tasks wait for a group and each asks for its rules 2 s into its turn."""
    began, turns = [], Turns()

    async def rules_by_group(_):
        began.append(now() - after)
        return {"sg-0a": [LiveRule("sgr-0a", DEFAULT_EGRESS[0])]}

    async def take_turn(arrival):
        await asyncio.sleep(arrival)
        async with turns.at("sg-0a"):
            await asyncio.sleep(2)
            view = find.with_shared_read("sg-0a") or find
            assert [live.id for live in await view.rules("sg-0a")] == ["sgr-0a"]

    find = Lookups(mock.Mock(rules_by_group=rules_by_group), Journals(300), mock.Mock())
    await asyncio.sleep(after)
    await asyncio.gather(*map(take_turn, arrivals))
    return began


@in_virtual_time
async def test_of_those_who_wait_for_a_group_only_the_first_reads_it():
    assert await read_in_turns(after=400) == [2]


@in_virtual_time
async def test_a_read_from_just_after_a_start_is_not_used_once_reads_are_trusted():
    assert await read_in_turns(after=291) == [2, 10]


@in_virtual_time
async def test_one_that_came_after_the_shared_read_began_reads_again():
    assert await read_in_turns(after=400, arrivals=(0, 0, 0, 3, 3)) == [2, 8]


@in_virtual_time
async def test_one_that_was_called_before_the_shared_read_began_uses_it():
    called_at.set(400)
    assert await read_in_turns(after=400, arrivals=(0, 0, 0, 3, 30)) == [2]


@in_virtual_time
async def test_a_read_is_shared_for_a_minute_at_most():
    assert await read_in_turns(after=400, arrivals=(0,) * 40) == [2, 62]
