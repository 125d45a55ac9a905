"""Random histories. With PROMISES_STEPS, new ones until there have been that many steps."""

import os
import time

import pytest

from tests.promises.machine import Promises, explore

STEPS = int(os.environ.get("PROMISES_STEPS", 0))


def test_the_promises_hold_in_seeded_histories():
    shortcuts, compared_plans = Promises.shortcuts, Promises.compared_plans
    explore(30, seed=10)
    assert Promises.shortcuts > shortcuts, "no sweep relied on its memory of a group"
    assert Promises.compared_plans >= compared_plans + 30, "few changes could be planned"


@pytest.mark.skipif(not STEPS, reason="the long run needs PROMISES_STEPS")
@pytest.mark.timeout(0)
def test_the_promises_hold_in_new_histories():
    began, earlier = time.monotonic(), Promises.steps
    while Promises.steps - earlier < STEPS:
        explore(20)
    print(f"{Promises.steps - earlier} steps in {time.monotonic() - began:.0f} s")
    print(f"{Promises.compared_plans} changes were compared with their plans")
