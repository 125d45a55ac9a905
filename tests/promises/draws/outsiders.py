"""Other writers change EC2."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws


class Outsiders(Draws):
    @rule(name=some.any_groups, allow=some.hand_made_rules, pause=some.pauses)
    def add_rule_by_hand(self, name, allow, pause):
        self._step(self.scenario.add_rule_by_hand, name, allow, pause=pause)

    @rule(name=some.any_groups, position=some.positions, pause=some.pauses)
    def remove_rule_by_hand(self, name, position, pause):
        self._step(self.scenario.remove_rule_by_hand, name, position, pause=pause)

    @rule(name=some.any_groups, pause=some.pauses)
    def delete_group_by_hand(self, name, pause):
        self._step(self.scenario.delete_group_by_hand, name, pause=pause)

    @rule(
        group_name=some.group_names,
        twin_of=st.none() | some.names,
        refers_to=st.none() | some.names,
    )
    def create_foreign_group(self, group_name, twin_of, refers_to):
        self._step(self.scenario.create_foreign_group, group_name, twin_of, refers_to)

    @rule(name=some.names, pause=some.pauses)
    def attach_or_detach_interface(self, name, pause):
        self._step(self.scenario.attach_or_detach_interface, name, pause=pause)
