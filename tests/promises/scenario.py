"""A running operator, all that can happen to it, and the checks of each rest."""

from contextlib import ExitStack, contextmanager

from tests.promises.checks.drift import check_drift
from tests.promises.checks.previews import check_previews
from tests.promises.checks.quiet import check_quiet
from tests.promises.checks.sweep import check_sweep, noting_sweeps
from tests.promises.judge.outputs import check_outputs
from tests.promises.judge.rest import check_rest
from tests.promises.judge.verdicts import NotConverged
from tests.promises.steps.outsiders import Outsiders
from tests.promises.steps.restores import Restores
from tests.promises.steps.stage import SWEEP, WINDOW, step
from tests.promises.steps.trail import Trail
from tests.promises.steps.users import Users
from tests.promises.steps.weather import ROOMY_QUOTA, Weather
from tests.support.strict_ec2 import Quirks

SWITCHES = ["writes_lag", "empty_pages", *Quirks.names()]
_PATIENCE = 600  # twice the operator's longest pause, which follows failed deletes
_REWRITE_IN_DOUBT = 75  # beyond the window, for a process that starts after a rule was rewritten


class Scenario(Users, Outsiders, Restores, Trail, Weather):
    def __init__(
        self,
        *,
        switches=(),
        lag=0,
        quota=ROOMY_QUOTA,
        seed=0,
        classes=False,
        events=None,
        vpc_tags=False,
    ):
        self._patches = ExitStack()
        self.queued = self._patches.enter_context(noting_sweeps())
        super().__init__(seed, classes)
        switches, ec2 = sorted(switches), self.ec2
        self.history.append(
            f"scenario = Scenario({switches=}, {lag=}, {quota=}, {seed=}, {classes=}, {events=},"
            f" {vpc_tags=})"
        )
        ec2.lag, ec2.rule_quota, ec2.page_size = lag, quota, 5
        ec2.writes_lag, ec2.empty_pages = "writes_lag" in switches, "empty_pages" in switches
        ec2.quirks = Quirks(**{name: name in switches for name in Quirks.names()})
        self.uses_vpc_tags = vpc_tags
        self.tag_vpc()
        if events:
            self.turn_events_on(events, seed)

    def __exit__(self, *_):
        with self._patches:
            super().__exit__()

    @step
    def rest(self):
        """Lift the faults. Everything must converge, and then pass every check."""
        self.lift_faults()
        self.tag_vpc()
        self.pass_time(max(0, self.last_expiry - self.world.now))
        self._converge()
        if any("lastRewriteTime" in each["status"] for each in self.api.objects.values()):
            self.pass_time(_REWRITE_IN_DOUBT)
        self.record.came_to_rest(self.scene)
        with self._prompt_answers():
            check_sweep(self)
            check_quiet(self)
            check_previews(self)
        self.record.came_to_rest(self.scene)
        check_drift(self)

    def _converge(self):
        deadline = self.world.now + _PATIENCE
        while True:
            self.settle(WINDOW + SWEEP, _PATIENCE)
            try:
                check_rest(self.scene, self.record)
                return check_outputs(self.scene, self.record)
            except NotConverged:
                if self.world.now > deadline:
                    raise

    @contextmanager
    def _prompt_answers(self):
        """With no stale read and no late watch, an experiment takes seconds and not windows.

        Events are dropped, or they would do the work of the sweep that is being checked.
        """
        ec2, operator = self.ec2, self.world.operator
        earlier = ec2.lag, operator.watch_delay, self.delivery
        ec2.lag, operator.watch_delay, self.delivery = 0, 0.05, "dropped"
        yield
        ec2.lag, operator.watch_delay, self.delivery = earlier
