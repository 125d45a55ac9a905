"""Async unit tests in which waiting takes no time."""

import asyncio
from contextlib import closing
from functools import wraps

from tests.support.world.loop import VirtualLoop

_A_DAY = 86400


def in_virtual_time(test):
    @wraps(test)
    def run(**fixtures):
        with closing(VirtualLoop()) as loop:
            task = loop.create_task(test(**fixtures))
            loop.advance(_A_DAY, task.done)
            assert task.done(), "the test still waits after a day"
            task.result()

    return run


def now():
    return asyncio.get_running_loop().time()


async def start(coroutine):
    """Return its task, once that has run up to its first wait."""
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task
