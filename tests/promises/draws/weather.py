"""Calls fail, reads lag, processes crash, and time passes."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws
from tests.promises.steps.stage import WINDOW
from tests.support.world import Mishap

_DENIABLE = ["CreateTags", "DeleteSecurityGroup", "DeleteTags", "RevokeSecurityGroupIngress"]


class Weather(Draws):
    @rule(pause=some.pauses)
    def restart(self, pause):
        self._step(self.scenario.restart, pause=pause)

    @rule(seconds=st.sampled_from([10, 0.55 * some.HOUR, 1.1 * some.HOUR]), pause=some.pauses)
    def outage(self, seconds, pause):
        self._step(self.scenario.outage, round(seconds), pause=pause)

    @rule(mishap=st.sampled_from(Mishap), call=some.calls, skip=st.integers(0, 3))
    def inject(self, mishap, call, skip):
        self._step(self.scenario.inject, mishap, call, skip)

    @rule(action=some.ec2_actions, times=st.sampled_from([1, 3, 10]))
    def throttle(self, action, times):
        self._step(self.scenario.throttle, action, times)

    @rule(lag=some.lags, quota=some.quotas, watch_delay=st.sampled_from([0.05, 0.5, 3]))
    def change_conditions(self, lag, quota, watch_delay):
        self._step(self.scenario.set_conditions, lag=lag, quota=quota, watch_delay=watch_delay)

    @rule(action=st.sampled_from(_DENIABLE))
    def deny(self, action):
        self._step(self.scenario.deny, action)

    @rule(seconds=st.sampled_from([5, WINDOW - 0.1, WINDOW + 1]))
    def wait(self, seconds):
        self._step(lambda: None, pause=seconds)
