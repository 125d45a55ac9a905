"""Random histories of a few objects. The scenario judges them."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, run_state_machine_as_test

from tests.promises.draws import values as some
from tests.promises.draws.cluster import Cluster
from tests.promises.draws.edits import Edits
from tests.promises.draws.lookups import Lookups
from tests.promises.draws.outsiders import Outsiders
from tests.promises.draws.sharing import Sharing
from tests.promises.draws.trail import Trail, deliveries_or_off
from tests.promises.draws.weather import Weather
from tests.promises.scenario import SWITCHES, Scenario


class Promises(Edits, Outsiders, Weather, Sharing, Cluster, Lookups, Trail):
    @initialize(
        switches=st.sets(st.sampled_from(SWITCHES)),
        lag=some.lags,
        quota=some.quotas,
        seed=st.integers(0, 9),
        classes=some.seldom,
        events=deliveries_or_off,
        vpc_tags=some.seldom,
        first=st.dictionaries(some.names, st.tuples(some.rule_lists, some.tiers), min_size=2),
        addresses=some.addresses,
        pause=some.pauses,
    )
    def start(self, first, addresses, pause, **conditions):
        self.scenario = Scenario(**conditions)
        if self.scenario.has_classes:
            self.scenario.apply_class("default")
        self.scenario.apply_set("x", addresses)
        for name, (rules, tier) in first.items():
            self.scenario.apply(name, rules, tier=tier)
        self._step(lambda: None, pause=pause)


def explore(histories, machine=Promises, *, seeded=True, shrink=True):
    options = settings(
        max_examples=histories,
        stateful_step_count=50,
        derandomize=seeded,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=options)
