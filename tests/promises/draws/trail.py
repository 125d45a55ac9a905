"""Events are dropped, repeated, reordered and early."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws
from tests.promises.steps.trail import DELIVERIES

deliveries = st.sampled_from(list(DELIVERIES))
deliveries_or_off = deliveries | st.none()
with_events = precondition(lambda self: self.scenario.has_events)


class Trail(Draws):
    @with_events
    @rule(delivery=deliveries)
    def set_delivery(self, delivery):
        self._step(self.scenario.set_delivery, delivery)

    @with_events
    @rule(position=some.positions, pause=some.pauses)
    def announce(self, position, pause):
        self._step(self.scenario.announce, position, pause=pause)
