"""What sets and lookups stand for changes, with no edit of their users."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws, with_objects
from tests.promises.specs import Allow


class Lookups(Draws):
    @rule(name=some.set_names, addresses=some.addresses, pause=some.pauses)
    def apply_set(self, name, addresses, pause):
        self._step(self.scenario.apply_set, name, addresses, pause=pause)

    @rule(name=some.set_names, pause=some.pauses)
    def delete_set(self, name, pause):
        self._step(self.scenario.delete_set, name, pause=pause)

    @with_objects
    @rule(which=some.positions, position=some.positions, service=some.services, pause=some.pauses)
    def dangle_and_then_remove(self, which, position, service, pause):
        """Single steps seldom line up into a removal that a failing source must not hold."""
        name, scenario = self._pick(which), self.scenario
        with self._telling_history():
            scenario.add_rule(name, Allow(service, "ref missing"))
            scenario.run(3)
        self._step(scenario.drop_rule, name, position, pause=pause)

    @rule(name=some.any_groups, role=st.sampled_from(["r", "r", None]), pause=some.pauses)
    def set_role(self, name, role, pause):
        self._step(self.scenario.set_role, name, role, pause=pause)

    @rule(blocks=st.sets(st.sampled_from(["10.0.0.0/16", "10.0.1.0/24"])), pause=some.pauses)
    def set_more_blocks(self, blocks, pause):
        self._step(self.scenario.set_more_blocks, *sorted(blocks), pause=pause)

    @precondition(lambda self: self.scenario.uses_vpc_tags)
    @rule(pause=some.pauses)
    def untag_vpc(self, pause):
        self._step(self.scenario.untag_vpc, pause=pause)
