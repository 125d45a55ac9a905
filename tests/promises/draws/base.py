"""What every family of draws needs."""

from contextlib import contextmanager

from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from tests.promises.draws.changes import changes
from tests.promises.specs import name_of

with_objects = precondition(lambda self: self.scenario.names)
with_groups = precondition(lambda self: self.scenario.api.objects)


class Draws(RuleBasedStateMachine):
    steps = 0  # in this process, over all histories
    shortcuts = 0  # that sweeps took, likewise
    compared_plans = 0  # likewise

    def __init__(self):
        super().__init__()
        self.scenario = None
        self._last_changes = None  # for the two rests at the end, where nothing can be drawn
        self._failed = False
        self._rested_at = Draws.steps

    @precondition(lambda self: Draws.steps > self._rested_at + 20)  # a rest costs as much
    @rule(changes=changes)
    def rest(self, changes):
        self._rested_at = Draws.steps
        self._step(self.scenario.rest, changes)

    def teardown(self):
        if self.scenario:
            with self.scenario, self._telling_history():
                if not self._failed:
                    self._finish()
                Draws.shortcuts += self.scenario.sweeps.shortcuts
                Draws.compared_plans += self.scenario.compared_plans

    def _finish(self):
        """The history ends at rest, and then its rule sets must take all their rules back."""
        self.scenario.rest(self._last_changes[0])
        if names := sorted(map(name_of, self.scenario.api.rule_sets)):
            for name in names:
                self.scenario.apply(name, paused=False, observe=False, protected=False)
                self.scenario.delete(name)
            self.scenario.rest(self._last_changes[1])

    def _step(self, action, *arguments, pause=0, **options):
        Draws.steps += 1
        with self._telling_history():
            action(*arguments, **options)
            if pause:
                self.scenario.run(pause)

    @contextmanager
    def _telling_history(self):
        try:
            yield
        except Exception as error:
            self._failed = True
            error.add_note("\n".join(self.scenario.history))
            raise

    def _pick(self, position):
        names = self.scenario.names
        return names[position % len(names)]

    def _pick_group(self, position):
        names = sorted(map(name_of, self.scenario.api.objects))
        return names[position % len(names)]
