"""A queue of objects: each is handled by one task at a time, and again if it changed meanwhile.

Each lane has workers of its own, for each account and region, so that no kind of work and no
account can starve another.
"""

import asyncio
import logging
import random
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from contextvars import copy_context
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from sg_operator.controller.metrics import Metrics
from sg_operator.ec2.repeats import is_hinted, is_retry, on_turn
from sg_operator.ec2.turns import called_at
from sg_operator.ec2.urgency import Rank, Urgency, urgency
from sg_operator.model.base.key import Key
from sg_operator.reconcile.outcome import Result, Trigger, Triggers

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.5
_LAST_RETRY_SECONDS = 60.0
_WAITS_BEFORE_DEMOTION = 3
_LONGEST_FOLLOWING_SECONDS = 20.0
_TIMER_SLACK = 0.001  # a timer may go off a tick early
_ONLY_A_HINT = {Trigger.EVENT}

# A lone object's reads go at once. The longer its lane, the longer they wait to be shared.
_BATCH_DELAY_PER_OBJECT = 0.04
_MAX_BATCH_DELAY = 1.25
_MAX_HINTED_BATCH_DELAY = 0.2  # they come in batches, and a port may be open
_MAX_TIMED_BATCH_DELAY = 0.05  # those that are due together start together
_TIMED_BATCH_DELAY_PER_WAIT = 0.1  # unless too many are: they then wait for EC2's bucket anyway


class Lane(StrEnum):
    LIVE = "live"  # edits and repairs of groups that exist
    BULK = "bulk"  # creating, adopting and deleting
    HINTED = "hinted"  # rechecks that only a message asks for, so that a flood holds up no edit
    FAILING = "failing"


# Live has one for each write of EC2's burst, so that rules that expire together go together.
# Bulk needs enough to keep EC2's buckets drained while its other members wait for shared reads.
_WORKERS = {Lane.LIVE: 50, Lane.BULK: 64, Lane.HINTED: 64, Lane.FAILING: 24}
_RANKS = {
    Lane.LIVE: Rank.FIRST,
    Lane.BULK: Rank.NORMAL,
    Lane.HINTED: Rank.FIRST,
    Lane.FAILING: Rank.LAST,
}


@dataclass(slots=True)
class _LaneQueue:
    lane: Lane
    waiting: OrderedDict[Key, float] = field(default_factory=OrderedDict)  # with times of arrival
    active: int = 0
    followers: dict[Key, None] = field(default_factory=dict)  # to be queued once it has emptied
    patience: asyncio.TimerHandle | None = None  # or when this goes off


class _Run(NamedTuple):
    task: asyncio.Task[None]
    triggers: set[Trigger]
    queue: _LaneQueue


@dataclass
class Queue:
    _handle: Callable[[Key, Triggers], Awaitable[Result]]
    _lane_of: Callable[[Key], tuple[Hashable, Lane]]
    _metrics: Metrics

    def __post_init__(self) -> None:
        self._queues: dict[tuple[Hashable, Lane], _LaneQueue] = {}
        self._waiting_in: dict[Key, _LaneQueue] = {}
        self._active: dict[Key, _Run] = {}
        self._triggers: dict[Key, set[Trigger]] = {}  # of the next run of each
        self._called_at: dict[Key, float] = {}  # when the latest of those came
        self._retries: dict[Key, asyncio.TimerHandle] = {}
        self._delays: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._demoted: set[Key] = set()
        self._have_turn: set[Key] = set()  # to repeat a write that failed
        self._due_since: dict[Key, float] = {}  # when each was queued for a time that came
        self._running = False

    def add_afresh(self, key: Key, trigger: Trigger) -> None:
        """Queue an object that has changed, and reset its backoff."""
        self.forget(key)
        self._add(key, trigger)

    def add_behind(self, key: Key, peer: Key) -> None:
        """Queue an object for a peer that is being created, once the others in its lane are too.

        Or else an object that selects many new groups would be reconciled for each of them.
        """
        queue = self._active[peer].queue if peer in self._active else self._waiting_in.get(peer)
        if not (queue and queue.lane is Lane.BULK):
            self.add_afresh(key, Trigger.DEPENDENCY)
            return
        queue.followers[key] = None
        queue.patience = queue.patience or asyncio.get_running_loop().call_later(
            _LONGEST_FOLLOWING_SECONDS, self._add_followers, queue
        )

    def _add_followers(self, queue: _LaneQueue) -> None:
        if queue.patience:
            queue.patience.cancel()
        followers, queue.followers, queue.patience = queue.followers, {}, None
        for key in followers:
            self.add_afresh(key, Trigger.DEPENDENCY)

    def add_if_idle(self, key: Key) -> None:
        """Queue an object for the sweep, unless a reconcile with newer reads is running.

        A reconcile for a change event alone does not count, or a stream of events would keep the
        sweep away.
        """
        if key not in self._active or self._active[key].triggers == _ONLY_A_HINT:
            self._add(key, Trigger.SWEEP)

    def add_hinted(self, key: Key) -> None:
        """Queue an object for a change event, even if it is being reconciled. Its backoff stays."""
        self._add(key, Trigger.EVENT)

    def add_later(self, key: Key, seconds: float) -> None:
        """Queue an object after `seconds` on the monotonic clock, and reset its backoff then.

        This replaces the object's earlier timer.
        """
        if earlier := self._delays.get(key):
            earlier.cancel()

        def add() -> None:
            del self._delays[key]
            self.add_afresh(key, Trigger.TIME)

        self._delays[key] = asyncio.get_running_loop().call_later(seconds + _TIMER_SLACK, add)

    def _add(self, key: Key, trigger: Trigger) -> None:
        self._note_trigger(key, trigger)
        if key not in self._active:
            self._enqueue(key)

    def _note_trigger(self, key: Key, trigger: Trigger) -> None:
        self._triggers.setdefault(key, set()).add(trigger)
        self._called_at[key] = asyncio.get_running_loop().time()

    def _give_turn(self, key: Key) -> bool:
        """Queue an object whose failed write may be repeated now, unless it no longer fails."""
        if is_failing := self._running and (key in self._demoted or key in self._failures):
            self._have_turn.add(key)
            if key not in self._active:
                self._add(key, Trigger.RETRY)
        return is_failing

    def forget(self, key: Key) -> None:
        self._failures.pop(key, None)
        self._demoted.discard(key)

    def start(self) -> None:
        self._running = True
        for lane in Lane:
            self._metrics.queue_depth.labels(lane).set_function(partial(self._depth, lane))
        for queue in self._queues.values():
            self._dispatch(queue)

    def pause(self) -> None:
        self._running = False

    async def stop(self, grace: float) -> None:
        """Give what has started that many seconds to end, and then cancel it."""
        self.pause()
        if tasks := [run.task for run in self._active.values()]:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        for timer in (*self._retries.values(), *self._delays.values()):
            timer.cancel()

    def _depth(self, lane: Lane) -> int:
        return sum(len(queue.waiting) for queue in self._queues.values() if queue.lane is lane)

    def _enqueue(self, key: Key) -> None:
        if timer := self._retries.pop(key, None):
            timer.cancel()
        place, lane = self._lane_of(key)
        if self._triggers[key] == _ONLY_A_HINT:
            lane = Lane.HINTED
        if key in self._demoted or self._failures.get(key, 0) >= _WAITS_BEFORE_DEMOTION:
            lane = Lane.FAILING
        queue = self._queues.setdefault((place, lane), _LaneQueue(lane))
        if (earlier := self._waiting_in.get(key, queue)) is not queue:
            del earlier.waiting[key]
        self._waiting_in[key] = queue
        now = asyncio.get_running_loop().time()
        queue.waiting.setdefault(key, now)
        if is_due := Trigger.TIME in self._triggers[key]:
            self._due_since.setdefault(key, now)
        # A rule that has expired waits for no backlog, and turns are taken in their order.
        if is_due or key in self._have_turn:
            queue.waiting.move_to_end(key, last=False)
        self._dispatch(queue)

    def _dispatch(self, queue: _LaneQueue) -> None:
        while self._running and queue.waiting and queue.active < _WORKERS[queue.lane]:
            key = next(iter(queue.waiting))
            waited = asyncio.get_running_loop().time() - queue.waiting.pop(key)
            del self._waiting_in[key]
            self._have_turn.discard(key)
            self._metrics.queue_wait.labels(queue.lane).observe(waited)
            queue.active += 1
            for each in self._queues.values():
                if key in each.followers:  # this run sees its peers
                    del each.followers[key]
                    self._note_trigger(key, Trigger.DEPENDENCY)
            triggers, called = self._triggers.pop(key), self._called_at.pop(key)
            task = asyncio.create_task(self._work(key, triggers, called, queue))
            self._active[key] = _Run(task, triggers, queue)

    async def _work(
        self, key: Key, triggers: set[Trigger], called: float, queue: _LaneQueue
    ) -> None:
        others = queue.active + len(queue.waiting) - 1
        most = _MAX_HINTED_BATCH_DELAY if queue.lane is Lane.HINTED else _MAX_BATCH_DELAY
        delay = unhurried = min(others * _BATCH_DELAY_PER_OBJECT, most)
        if Trigger.TIME in triggers:
            waited = asyncio.get_running_loop().time() - self._due_since.pop(key)
            delay = min(delay, max(_MAX_TIMED_BATCH_DELAY, waited * _TIMED_BATCH_DELAY_PER_WAIT))
        urgency.set(Urgency(_RANKS[queue.lane], delay, unhurried))
        on_turn.set(partial(copy_context().run, self._give_turn, key))
        called_at.set(called)
        is_retry.set(queue.lane is Lane.FAILING)
        is_hinted.set(triggers == _ONLY_A_HINT)
        try:
            result = await self._handle(key, triggers)
        except Exception:  # or the key would stay active for ever
            log.exception("handling %s failed", key)
            result = Result.ERROR
        del self._active[key]
        queue.active -= 1

        failures = self._failures.get(key, 0)
        self.forget(key)
        changed = self._triggers.get(key, set()) - _ONLY_A_HINT  # a hint waits for the retry
        will_retry = result in (Result.WAITING, Result.RETRY, Result.ERROR) and not changed
        if result in (Result.RETRY, Result.STALLED) and not changed:
            self._demoted.add(key)
        if will_retry:
            self._failures[key] = min(failures + 1, 16)
            delay = min(_FIRST_RETRY_SECONDS * 2**failures, _LAST_RETRY_SECONDS)
            self._retries[key] = asyncio.get_running_loop().call_later(
                delay * random.uniform(0.5, 1), self._add, key, Trigger.RETRY
            )
        elif key in self._triggers:
            self._enqueue(key)
        if key in self._have_turn and not self._give_turn(key):  # it came during this run
            self._have_turn.discard(key)
        self._dispatch(queue)
        if not (queue.active or queue.waiting):
            self._add_followers(queue)
