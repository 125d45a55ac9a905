"""The same machine, with classes always on. As a file of its own, it runs beside the others."""

from tests.promises.machine import explore


def test_the_promises_hold_with_classes():
    explore(30, seed=30, classes=True)
