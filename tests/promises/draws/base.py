"""What every family of draws needs."""

from contextlib import contextmanager

from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

with_objects = precondition(lambda self: self.scenario.names)


class Draws(RuleBasedStateMachine):
    steps = 0  # in this process, over all histories

    def __init__(self):
        super().__init__()
        self.scenario = None
        self._failed = False
        self._rested_at = Draws.steps

    @precondition(lambda self: Draws.steps > self._rested_at + 20)  # a rest costs as much
    @rule()
    def rest(self):
        self._rested_at = Draws.steps
        self._step(self.scenario.rest)

    def teardown(self):
        if self.scenario:
            with self.scenario, self._telling_history():
                if not self._failed:
                    self._finish()

    def _finish(self):
        self.scenario.rest()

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
