import asyncio

from sg_operator.ec2.coalescer import Coalescer
from sg_operator.ec2.urgency import Urgency, urgency
from tests.support.virtual_time import in_virtual_time, now, start


class Source:
    """A read takes a second, and gives what was there when it began."""

    def __init__(self, **values):
        self.values, self.reads, self.failure = values, [], None
        self.get = Coalescer(self._fetch).get

    async def get_patiently(self, key):
        urgency.set(Urgency(batch_delay=10))
        return await self.get(key)

    async def _fetch(self, keys):
        self.reads.append(keys)
        seen = dict(self.values)
        await asyncio.sleep(1)
        if self.failure:
            raise self.failure
        return seen


@in_virtual_time
async def test_concurrent_questions_share_one_read():
    source = Source(a=1, b=2)
    assert await asyncio.gather(*map(source.get, "abac")) == [1, 2, 1, None]
    assert source.reads == [["a", "b", "c"]]


@in_virtual_time
async def test_an_answer_is_never_older_than_its_question():
    source = Source(a="before")
    earlier = await start(source.get("a"))
    await asyncio.sleep(0.5)
    source.values["a"] = "after"
    assert (await source.get("a"), await earlier) == ("after", "before")


@in_virtual_time
async def test_a_patient_question_waits_for_company_and_an_urgent_one_takes_it_along():
    source = Source(a=1, b=2, c=3)
    await source.get("a")
    patient = await start(source.get_patiently("b"))
    await asyncio.sleep(2)
    assert (await source.get("c"), await patient, now()) == (3, 2, 4)
    assert source.reads == [["a"], ["b", "c"]]


@in_virtual_time
async def test_a_cancelled_asker_does_not_disturb_the_others():
    source = Source(a=1)
    leaving, staying = await start(source.get("a")), await start(source.get("a"))
    await asyncio.sleep(0.5)
    leaving.cancel()
    assert await staying == 1


@in_virtual_time
async def test_a_failed_read_reaches_each_asker_and_is_not_remembered():
    source = Source(a=1, b=2)
    source.failure = failure = OSError()
    assert await asyncio.gather(*map(source.get, "ab"), return_exceptions=True) == [failure] * 2
    source.failure = None
    assert await source.get("a") == 1
