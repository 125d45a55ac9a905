"""Users adopt, observe, pause, share and retain groups."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws, with_groups, with_objects


class Sharing(Draws):
    @rule(
        name=some.names,
        group_name=some.group_names,
        by_name=st.booleans(),
        observe=st.booleans(),
        both_lists=st.sampled_from([True, True, True, False]),
        rules=some.rule_lists,
        pause=some.pauses,
    )
    def adopt(self, name, group_name, by_name, observe, both_lists, rules, pause):
        """Only an object with no group can adopt, so one that has a group is deleted first."""
        scenario = self.scenario
        with self._telling_history():
            scenario.create_foreign_group(group_name)
            if scenario.group_of(name):
                scenario.delete(name)
                scenario.run(3)
        options = {"by_name": by_name, "observe": observe, "both_lists": both_lists, "rules": rules}
        self._step(scenario.adopt, name, group_name, **options, pause=pause)

    @with_groups
    @rule(which=some.positions, pause=some.pauses)
    def stop_adopting(self, which, pause):
        self._step(self.scenario.apply, self._pick_group(which), adopt=None, pause=pause)

    @with_objects
    @rule(which=some.positions, observe=some.seldom, paused=some.seldom, pause=some.pauses)
    def set_mode(self, which, observe, paused, pause):
        name = self._pick(which)
        self._step(self.scenario.apply, name, observe=observe, paused=paused, pause=pause)

    @with_groups
    @rule(
        which=some.positions,
        switch=st.sampled_from(["observe", "paused"]),
        rules=some.rule_lists,
        tags=some.tags,
        by_hand=some.hand_made_rules,
        pause=some.pauses,
    )
    def preview_an_edit(self, which, switch, rules, tags, by_hand, pause):
        """This leaves the next rest a preview with much in it."""
        name = self._pick_group(which)
        self.scenario.apply(name, rules, tags=tags, **{switch: True})
        self._step(self.scenario.add_rule_by_hand, name, by_hand, pause=pause)

    @with_groups
    @rule(which=some.positions, keep=some.keep_rules, pause=some.pauses)
    def keep_rules(self, which, keep, pause):
        self._step(self.scenario.apply, self._pick_group(which), keep=keep, pause=pause)

    @with_objects
    @rule(which=some.positions, policy=some.deletion_policies, pause=some.pauses)
    def set_deletion_policy(self, which, policy, pause):
        self._step(self.scenario.apply, self._pick(which), deletion_policy=policy, pause=pause)
