"""Users put rule sets on groups, and owners give or withdraw their consent.

The draws that edit, pause and delete objects pick rule sets too.
"""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.promises.draws import values as some
from tests.promises.draws.base import Draws, with_groups
from tests.promises.specs import name_of

with_rule_sets = precondition(lambda self: self.scenario.api.rule_sets)


class RuleSets(Draws):
    @rule(name=some.rule_set_names, on=some.targets, rules=some.rule_lists, pause=some.pauses)
    def apply_rule_set(self, name, on, rules, pause):
        self._step(self.scenario.apply, name, rules, target=on, pause=pause)

    @with_rule_sets
    @rule(which=some.positions, to=some.targets, pause=some.pauses)
    def move_rule_set(self, which, to, pause):
        self._step(self.scenario.apply, self._pick_rule_set(which), target=to, pause=pause)

    @with_rule_sets
    @rule(which=some.positions, name=some.rule_set_names, until=some.ends, pause=some.pauses)
    def copy_rule_set(self, which, name, until, pause):
        """Two rule sets then declare the same rules on one group, perhaps with different ends."""
        draft = self.scenario.drafts[self._pick_rule_set(which)]
        rules = [allow._replace(until=until) for allow in draft.rules]
        self._step(self.scenario.apply, name, rules, target=draft.target, pause=pause)

    @with_groups
    @rule(which=some.positions, name=some.rule_set_names, until=some.ends, pause=some.pauses)
    def copy_group(self, which, name, until, pause):
        """A rule set then declares the same rules as the owner of its target."""
        owner = self._pick_group(which)
        rules = [allow._replace(until=until) for allow in self.scenario.drafts[owner].rules]
        self._step(self.scenario.apply, name, rules, target=f"ref {owner}", pause=pause)

    @with_groups
    @rule(which=some.positions, accepts=st.booleans(), pause=some.pauses)
    def set_consent(self, which, accepts, pause):
        self._step(self.scenario.apply, self._pick_group(which), accepts=accepts, pause=pause)

    @rule(allow=some.common_ranges, cluster=st.sampled_from([None, "elsewhere"]), pause=some.pauses)
    def add_rule_to_share(self, allow, cluster, pause):
        self._step(self.scenario.add_rule_by_hand, "eks", allow, cluster, pause=pause)

    def _pick_rule_set(self, position):
        names = sorted(map(name_of, self.scenario.api.rule_sets))
        return names[position % len(names)]
