"""The judge must be able to fail: each classic mistake, put into the operator, is caught.

One fixed history shows all of them. In a long run, random histories must find each one too.
"""

import os

import pytest

from tests.promises import patches
from tests.promises.judge.verdicts import BrokenPromise, Overdue, WrongPreview, WrongSweep
from tests.promises.machine import Promises, explore, replay
from tests.promises.scenario import Scenario
from tests.promises.specs import Allow

OFFICE = "10.0.0.0/24"

mutants = pytest.mark.parametrize(
    ("mistake", "verdict", "words"),
    [
        (patches.revoking_before_authorizing, BrokenPromise, "promise 2: "),
        (patches.tagging_after_the_create, BrokenPromise, "promise 1: .* belongs to no object"),
        (patches.a_preview_without_removals, WrongPreview, "not .*remove "),
        (patches.a_forecast_that_forgets_its_own_changes, WrongPreview, "plan --base alone"),
        (patches.a_sweep_that_queues_too_much, WrongSweep, "but a reconcile wrote nothing"),
        (patches.a_sweep_that_overlooks_a_difference, WrongSweep, "overlooked"),
        (patches.a_hold_that_is_too_wide, Overdue, "which nothing declares or delays"),
        (patches.an_expiry_that_is_skipped, Overdue, "which nothing declares or delays"),
    ],
)


def fixed_history():
    with Scenario() as scenario:
        for name in ("idle", "other/idle"):
            scenario.apply(name, [])
        scenario.apply("dangling", [Allow("all", "ref missing"), Allow("tcp 80", OFFICE)])
        scenario.apply("invalid", [Allow("tcp 80", OFFICE, until=9)])
        scenario.apply("a", [Allow("tcp 80-81", OFFICE)])
        scenario.run(3)
        scenario.drop_rule("dangling", 1)
        scenario.apply("invalid", invalid=True)
        scenario.apply("a", [Allow("tcp 81-82", OFFICE)])
        scenario.run(3)
        scenario.apply("a", [Allow("tcp 83", OFFICE)], observe=True)
        scenario.apply_set("x", {})
        for name in ("r", "s"):  # whichever comes second finds the rule there
            scenario.apply(name, [Allow("tcp 84", "set x")], target="ref idle")
        scenario.rest([("apply_set", "x", {"addresses": {OFFICE: None}})])


def test_the_operator_itself_passes_the_fixed_history():
    fixed_history()


@mutants
def test_the_fixed_history_shows_the_mistake(mistake, verdict, words):
    with mistake(), pytest.raises(verdict, match=words):
        fixed_history()


@mutants
@pytest.mark.skipif("PROMISES_STEPS" not in os.environ, reason="it is part of the long run")
@pytest.mark.timeout(0)
def test_random_histories_show_the_mistake(mistake, verdict, words):
    earlier = Promises.steps
    with mistake(), pytest.raises(AssertionError) as caught:
        explore(300, seed=0)
    print(f"{mistake.__name__}: caught after {Promises.steps - earlier} steps")
    # Any of several checks may catch it first, so show that the mistake is what they caught.
    replay(next(note for note in caught.value.__notes__ if note.startswith("scenario = ")))
