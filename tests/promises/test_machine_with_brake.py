"""The same machine, with the brake always on. As a file of its own, it runs beside the others."""

from tests.promises.machine import explore


def test_the_promises_hold_under_the_brake():
    explore(30, seed=29, budget=2)
