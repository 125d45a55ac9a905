"""Random histories under the brake."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from tests.promises.brake.scenario import Scenario
from tests.promises.draws import values as some
from tests.promises.draws.trail import Trail, deliveries_or_off
from tests.promises.draws.weather import Weather
from tests.promises.specs import Allow

names = st.sampled_from("abc")
peers = some.networks | st.just("set x")
rule_lists = st.lists(
    st.builds(Allow, some.services, peers, st.just(""), some.directions, st.none()), max_size=3
)


class Brake(Weather, Trail):
    @initialize(
        budget=st.integers(1, 4), lag=some.lags, seed=st.integers(0, 9), events=deliveries_or_off
    )
    def start(self, **conditions):
        self.scenario = Scenario(**conditions)
        self.scenario.apply_set("x", {"10.0.1.0/24": None})

    @rule(name=names, rules=rule_lists, pause=some.pauses)
    def apply(self, name, rules, pause):
        self._step(self.scenario.apply, name, rules, pause=pause)

    @rule(name=names, rules=rule_lists)
    def apply_and_wait(self, name, rules):
        self._step(self.scenario.apply, name, rules, pause=3)

    @rule(name=names, pause=some.pauses)
    def delete(self, name, pause):
        self._step(self.scenario.delete, name, pause=pause)

    @rule(networks=st.sets(some.networks, max_size=2), pause=some.pauses)
    def apply_set(self, networks, pause):
        self._step(self.scenario.apply_set, "x", dict.fromkeys(sorted(networks)), pause=pause)

    @rule(name=names, pause=some.pauses)
    def approve(self, name, pause):
        self._step(self.scenario.approve, name, pause=pause)

    @rule(name=names, seconds=st.sampled_from([0.3, 5, 40]), pause=some.pauses)
    def pause_for(self, name, seconds, pause):
        self._step(self.scenario.pause_for, name, seconds, pause=pause)
