"""Random histories of rule sets."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from tests.promises.draws import values as some
from tests.promises.draws.trail import Trail, deliveries_or_off
from tests.promises.draws.weather import Weather
from tests.promises.rule_sets.scenario import Scenario
from tests.promises.specs import Allow

NAMES = ["a", "b", "other/c"]
names = st.sampled_from(NAMES)
targets = st.sampled_from(["eks", "eks", "db", "db", "terraform"])
# Very few, so that the objects often declare the same rule.
rules = st.builds(
    Allow,
    st.sampled_from(["tcp 80", "tcp 80-81", "tcp 81-82"]),
    st.sampled_from(["10.0.0.0/24", "10.0.0.0/16"]),
    some.descriptions,
    st.just("ingress"),
    st.none(),
)
rule_lists = st.lists(rules, max_size=3)


class RuleSets(Weather, Trail):
    @initialize(
        lag=some.lags,
        quota=some.quotas,
        seed=st.integers(0, 9),
        events=deliveries_or_off,
        writes_lag=st.booleans(),
    )
    def start(self, **conditions):
        self.scenario, self._targets = Scenario(**conditions), {}

    @rule(name=names, group=targets, rules=rule_lists, paused=some.seldom, pause=some.pauses)
    def apply(self, name, group, rules, paused, pause):
        self._targets[name] = group
        self._step(self.scenario.apply, name, group, rules, paused, pause=pause)

    @rule(name=names, rules=rule_lists, pause=some.pauses)
    def edit(self, name, rules, pause):
        self._step(self.scenario.apply, name, self._targets.get(name, "eks"), rules, pause=pause)

    @rule(name=names, pause=some.pauses)
    def delete(self, name, pause):
        self._step(self.scenario.delete, name, pause=pause)

    @rule(rules=rule_lists, refuses=some.seldom, pause=some.pauses)
    def set_owner(self, rules, refuses, pause):
        self._step(self.scenario.set_owner, rules, not refuses, pause=pause)

    @rule(group=targets, allow=rules, pause=some.pauses)
    def add_by_hand(self, group, allow, pause):
        self._step(self.scenario.add_by_hand, group, allow, pause=pause)

    @rule(group=targets, position=some.positions, pause=some.pauses)
    def remove_by_hand(self, group, position, pause):
        self._step(self.scenario.remove_by_hand, group, position, pause=pause)

    @rule(pause=some.pauses)
    def lose_the_statuses(self, pause):
        self._step(self.scenario.lose_the_statuses, pause=pause)

    def _finish(self):
        super()._finish()
        for name in NAMES:
            self.scenario.delete(name)
        self.scenario.rest()
