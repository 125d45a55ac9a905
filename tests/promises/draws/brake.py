"""Users approve cuts, and pause objects for a while."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws, with_objects
from tests.promises.steps.stage import REMOVAL_DELAY

with_brake = precondition(lambda self: self.scenario.budget.size and self.scenario.names)


class Brake(Draws):
    @with_brake
    @rule(which=some.positions, pause=some.pauses)
    def approve(self, which, pause):
        self._step(self.scenario.approve, self._pick(which), pause=pause)

    @with_brake
    @rule(which=some.positions, rules=st.lists(some.rules, max_size=2))
    def cut_and_wait(self, which, rules):
        self._step(self.scenario.apply, self._pick(which), rules, pause=REMOVAL_DELAY + 1)

    @with_objects
    @rule(which=some.positions, seconds=st.sampled_from([0.3, 5, 40]), pause=some.pauses)
    def pause_for(self, which, seconds, pause):
        self._step(self.scenario.pause_for, self._pick(which), seconds, pause=pause)
