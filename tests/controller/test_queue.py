import asyncio
from itertools import pairwise

from sg_operator.controller.metrics import Metrics
from sg_operator.controller.queue import Lane, Queue
from sg_operator.kube.store import Store
from sg_operator.reconcile.outcome import Result, Trigger
from tests.support.virtual_time import in_virtual_time, now


class Work:
    """Handling a key takes a second. The key "live" is in that lane."""

    def __init__(self, result=Result.SYNCED):
        self.result, self.started = result, []
        self.triggers = []
        self.queue = Queue(
            self._handle,
            lambda key: (None, Lane.LIVE if key == "live" else Lane.BULK),
            Metrics(Store()),
        )
        self.queue.start()

    def times(self, key):
        return [time for each, time in self.started if each == key]

    async def _handle(self, key, triggers):
        self.triggers.append(triggers)
        self.started.append((key, now()))
        await asyncio.sleep(1)
        return self.result


@in_virtual_time
async def test_a_key_has_one_task_and_its_changes_meanwhile_cause_one_more():
    work = Work()
    for _ in range(3):
        work.queue.add_afresh("web", Trigger.EDIT)
        await asyncio.sleep(0.25)
    await asyncio.sleep(100)
    assert work.times("web") == [0, 1]


@in_virtual_time
async def test_a_sweep_does_not_repeat_a_key_that_is_being_handled():
    work = Work()
    work.queue.add_afresh("web", Trigger.EDIT)
    await asyncio.sleep(0.5)
    work.queue.add_if_idle("web")
    await asyncio.sleep(100)
    assert work.times("web") == [0]


@in_virtual_time
async def test_a_full_lane_does_not_hold_up_another():
    work = Work()
    for key in [*(f"new-{n}" for n in range(500)), "live", "new-499"]:
        work.queue.add_afresh(key, Trigger.EDIT)
    await asyncio.sleep(100)
    assert work.times("live") == [0]
    assert work.times("new-499") > [1]
    assert len(work.started) == 501


@in_virtual_time
async def test_retries_slow_down_to_a_minute_and_an_edit_starts_them_afresh():
    work = Work(Result.RETRY)
    work.queue.add_afresh("web", Trigger.EDIT)
    await asyncio.sleep(600)
    delays = [later - earlier - 1 for earlier, later in pairwise(work.times("web"))]
    assert delays[0] <= 0.5
    assert all(30 <= each <= 60 for each in delays[7:])

    work.started.clear()
    work.queue.add_afresh("web", Trigger.EDIT)
    await asyncio.sleep(2.6)
    assert len(work.started) >= 2
    await work.queue.stop(grace=5)


@in_virtual_time
async def test_stopping_finishes_what_has_started_and_starts_nothing():
    work = Work(Result.RETRY)
    for n in range(500):
        work.queue.add_afresh(f"new-{n}", Trigger.EDIT)
    await work.queue.stop(grace=5)
    assert now() == 1
    await asyncio.sleep(100)
    assert {time for _, time in work.started} == {0}


@in_virtual_time
async def test_an_entry_carries_all_that_put_it_there():
    work = Work(Result.RETRY)
    work.queue.add_if_idle("web")
    await asyncio.sleep(0.5)
    work.queue.add_afresh("web", Trigger.EDIT)
    work.queue.add_afresh("web", Trigger.DEPENDENCY)
    await asyncio.sleep(2.1)
    assert work.triggers == [{Trigger.SWEEP}, {Trigger.EDIT, Trigger.DEPENDENCY}, {Trigger.RETRY}]
    await work.queue.stop(grace=5)


@in_virtual_time
async def test_a_hint_repeats_a_key_that_is_being_handled_but_skips_no_backoff():
    synced, failing = Work(), Work(Result.RETRY)
    for work in (synced, failing):
        work.queue.add_afresh("web", Trigger.EDIT)
        work.queue.add_hinted("web")
    await asyncio.sleep(2)
    assert synced.times("web") == [0, 1]
    assert failing.times("web")[1] >= 1.25
    await failing.queue.stop(0)
