"""Reads that concurrent reconciles share."""

import asyncio
from unittest import mock

from sg_operator.ec2.journal import Journals
from sg_operator.ec2.lookups import Lookups
from sg_operator.model.rule import Peer, PeerKind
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
