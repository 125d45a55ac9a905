"""Crashes, failed calls, stale reads and small quotas."""

import random

from tests.promises.steps.stage import WINDOW, Stage, step
from tests.support.world.loop import LATENCY

ROOMY_QUOTA = 60


class Weather(Stage):
    def __init__(self, seed, classes, budget):
        super().__init__(seed, classes, budget)
        self.ec2.staleness = self._staleness
        self.reads_were_stale = False
        self._chance = random.Random(seed)
        self._frozen_at = self._frozen_until = 0

    @step
    def restart(self):
        self.world.restart()

    @step
    def outage(self, seconds):
        """No operator runs for that long."""
        self.stop_operator_for(seconds)
        self.world.restart()

    @step
    def inject(self, mishap, call, skip=0):
        self.world.inject(mishap, call, skip=skip)

    @step
    def throttle(self, action, times):
        self.world.faults.fail(action or "*", "RequestLimitExceeded", times=times)

    @step
    def deny(self, action):
        """IAM refuses it until the next rest."""
        self.denied.add(action)
        self.world.faults.deny(action)

    @step
    def hide_last_write(self):
        """For a second, reads show the moment before it, if that is within the window."""
        self.ec2.lag = WINDOW - 1
        self._frozen_at, self._frozen_until = self.last_write - LATENCY / 2, self.world.now + 1

    @step
    def set_conditions(self, *, lag, quota, watch_delay):
        self.ec2.lag, self.ec2.rule_quota = lag, quota
        self.world.operator.watch_delay = watch_delay

    @property
    def has_refusals(self):
        return bool(self.denied) or self.ec2.rule_quota < ROOMY_QUOTA

    def lift_mishaps(self):
        """End the failures that would pass by themselves. IAM and the quota still refuse."""
        self.world.faults.lift_all()
        self.world.traffic.traps.clear()
        for action in sorted(self.denied):
            self.world.faults.deny(action)

    def lift_refusals(self):
        self.denied.clear()
        self.world.faults.lift_all()
        self.ec2.rule_quota = ROOMY_QUOTA

    def _staleness(self, _request):
        self.reads_were_stale |= self.ec2.lag > 0
        if self.world.now < self._frozen_until:
            return self.world.now - self._frozen_at
        # Reads that jump between new and old are the hardest, so the two extremes are likeliest.
        return self.ec2.lag * self._chance.choice([0, 0, 1, self._chance.random()])
