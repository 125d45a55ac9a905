import os
import time

import pytest

from tests.promises.brake.machine import Brake
from tests.promises.machine import Promises, explore
from tests.promises.rule_sets.machine import RuleSets

STEPS = int(os.environ.get("PROMISES_STEPS", 0))


@pytest.mark.timeout(0 if STEPS else 300)
@pytest.mark.parametrize("machine", [Promises, RuleSets, Brake])
def test_the_promises_hold_in_random_histories(machine):
    began, earlier = time.monotonic(), Promises.steps
    explore(12, machine, seeded=not STEPS, shrink=False)
    while Promises.steps - earlier < STEPS:
        explore(20, machine, seeded=False, shrink=False)
    print(f"{Promises.steps - earlier} steps in {time.monotonic() - began:.0f} s")
