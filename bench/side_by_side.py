"""Compare the operator's CPU at two sizes, on a machine whose speed keeps changing.

One process has the large fleet, and another has ten small ones. They go through each stage at the
same time and on the same core, so a slow second costs both alike.
"""

import gc
import multiprocessing
import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from statistics import mean
from typing import NamedTuple

from bench.report import Row
from bench.simulation import Simulation

_MOST_GROWTH = 12
_SMALL_FLEETS = 10


class Stage(NamedTuple):
    """Something that happens to a fleet. It is measured until the operator is at rest."""

    name: str
    simulation: Simulation
    begin: Callable[[], None]


def compare(stages_of, few, many, rounds=1):
    """By stage, the mean CPU time of a small fleet and of a large one.

    `stages_of` generates the stages for one size. What it does between them is not measured.
    """
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        barrier = manager.Barrier(2)
        sides = [
            pool.submit(_run_side, stages_of, [[few], *[sizes] * rounds], barrier)
            for sizes in ([few] * _SMALL_FLEETS, [many])
        ]
        small, large = (side.result() for side in sides)
    return {name: (mean(small[name]), mean(large[name])) for name in large}


def _run_side(stages_of, rounds, barrier):
    """The CPU times of each stage. The first round only warms the process up."""
    try:
        _, *measured = (_run_round(map(stages_of, sizes), barrier) for sizes in rounds)
    except BaseException:
        barrier.abort()
        raise
    return {name: [mean(times[name]) for times in measured] for name in measured[0]}


def _run_round(fleets, barrier):
    times, cores = defaultdict(list), os.sched_getaffinity(0)
    for stages in zip(*fleets, strict=True):
        gc.collect()
        os.sched_setaffinity(0, {max(cores)})
        barrier.wait()
        for name, simulation, begin in stages:
            with simulation.meter() as costs:
                begin()
                simulation.settle()
            times[name].append(costs["cpu_seconds"])
        barrier.wait()
        os.sched_setaffinity(0, cores)
    return times


def growth_row(label, small, large):
    measured = f"{large / small:.1f} x ({large:.2f} s)"
    return Row(label, f"{_MOST_GROWTH} x", measured, met=large <= _MOST_GROWTH * small)
