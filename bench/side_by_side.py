"""Compare the operator's CPU at two sizes, on a machine whose speed keeps changing.

One process has the large fleet, and another has ten small ones. They go through each stage together
and take turns on one core, so a slow second costs both alike. The kernel's own turns are too short:
they keep the caches cold, which slows the small fleets most and so flatters the result.
"""

import multiprocessing
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from statistics import mean
from typing import NamedTuple

from bench.report import Row
from bench.simulation import Simulation, collecting_only_new_objects

_MOST_GROWTH = 12
_SMALL_FLEETS = 10
_TURN_SECONDS = 0.2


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
        barrier, core = manager.Barrier(2), manager.Lock()
        sides = [
            pool.submit(_run_side, stages_of, [[few], *[sizes] * rounds], barrier, core)
            for sizes in ([few] * _SMALL_FLEETS, [many])
        ]
        small, large = (side.result() for side in sides)
    return {name: (mean(small[name]), mean(large[name])) for name in large}


def _run_side(stages_of, rounds, barrier, core):
    """The CPU times of each stage. The first round only warms the process up."""
    try:
        _, *measured = (_run_round(map(stages_of, sizes), barrier, core) for sizes in rounds)
    except BaseException:
        barrier.abort()
        raise
    return {name: [mean(times[name]) for times in measured] for name in measured[0]}


def _run_round(fleets, barrier, core):
    times = defaultdict(list)
    for stages in zip(*fleets, strict=True):
        # Once for all the fleets, so that the small ones also reach the threshold of a collection.
        with collecting_only_new_objects(), _taking_turns(barrier, core):
            for name, simulation, begin in stages:
                with simulation.meter() as costs:
                    begin()
                    simulation.settle()
                times[name].append(costs["cpu_seconds"])
    return times


@contextmanager
def _taking_turns(barrier, core):
    """Run the block on the last core while holding its lock, and pass that on at intervals."""

    def pass_on(*_):
        core.release()
        time.sleep(0.005)  # for the other side to take it
        core.acquire()

    cores = os.sched_getaffinity(0)
    signal.signal(signal.SIGVTALRM, pass_on)
    barrier.wait()
    with core:
        os.sched_setaffinity(0, {max(cores)})
        signal.setitimer(signal.ITIMER_VIRTUAL, _TURN_SECONDS, _TURN_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            os.sched_setaffinity(0, cores)
    barrier.wait()


def growth_row(label, small, large):
    measured = f"{large / small:.1f} x ({large:.2f} s)"
    return Row(label, f"{_MOST_GROWTH} x", measured, met=large <= _MOST_GROWTH * small)
