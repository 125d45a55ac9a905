"""The steps, and the judge of the budget: it counts what EC2 loses, by packets."""

from datetime import datetime
from unittest import mock

from tests.promises.judge.manifest import is_deleting, ready_of
from tests.promises.judge.oracle import admitted, packets
from tests.promises.judge.reading import Reading
from tests.promises.judge.verdicts import NotConverged, require
from tests.promises.specs import Draft, key_of
from tests.promises.steps.stage import SWEEP, WINDOW, step
from tests.promises.steps.trail import Trail
from tests.promises.steps.users import Users
from tests.promises.steps.weather import Weather

DELAY = 2
APPROVED, UNTIL = "sg-operator.dev/approved-at", "sg-operator.dev/paused-until"
_TEN_MINUTES = _PATIENCE = 600


class OverBudget(AssertionError):
    """More was cut without approval than the budget allows."""


class Scenario(Users, Trail, Weather):
    def __init__(self, *, budget=2, lag=0, seed=0, events=None):
        super().__init__(seed, classes=False)
        self.history.append(f"scenario = Scenario({budget=}, {lag=}, {seed=}, {events=})")
        self.ec2.lag, self._budget = lag, budget
        self.world.restart(removal_budget=budget, removal_delay=DELAY)
        if events:
            self.turn_events_on(events, seed)
        self._annotations = {}  # by name; they outlast edits
        self._approved = set()  # the IDs of the rules and groups that an approval covered
        self._cuts = []  # (time, the object's UID, count), of those that none covered

    @step
    def approve(self, name):
        """What it has at this moment is whatever EC2 has and the object does not ask for."""
        scene, key = self.scene, key_of(name)
        if key in self.api.objects and (group := scene.group_of(key)):
            # The operator may still be acting on any of these.
            for moment in [*self.record.moments_in_force(key, scene.objects[key]), scene]:
                wanted = Reading(key, moment, group.id).permissions
                self._approved |= {i for i, e in group.rules.items() if e.permission not in wanted}
            self._approved |= {group.id} if is_deleting(scene.objects[key]) else set()
            self._annotate(name, APPROVED, str(len(self.history)))

    @step
    def pause_for(self, name, seconds):
        if key_of(name) in self.api.objects:
            self.last_expiry = max(self.last_expiry, self.world.now + seconds)
            self._annotate(name, UNTIL, self.world.time_in(seconds))

    @step
    def rest(self):
        """Everything converges once it is approved."""
        self.lift_faults()
        self.pass_time(max(0, self.last_expiry - self.world.now))
        deadline = self.world.now + _PATIENCE
        while True:
            self.settle(WINDOW + SWEEP, _PATIENCE)
            reasons = {
                name: ready_of(self.api.objects[key_of(name)])["reason"] for name in self.names
            }
            if set(reasons.values()) <= {"Synced"}:
                break
            if self.world.now > deadline:
                raise NotConverged(reasons)
            for name in (name for name, reason in reasons.items() if reason == "ApprovalRequired"):
                self.approve(name)
                self.history.pop()
        scene = self.scene
        for key in scene.objects:
            group = scene.group_of(key)
            if group.permissions != Reading(key, scene, group.id).permissions:
                raise NotConverged(f"{key} has {group.permissions}")
        self.record.came_to_rest(scene)

    def edit(self, name, rules=None, **fields):
        if key_of(name) not in self.api.objects:
            self._annotations.pop(name, None)
        with mock.patch.object(Draft, "annotations", self._annotations.get(name, {})):
            super().edit(name, rules, **fields)

    def _annotate(self, name, key, value):
        self._annotations[name] = self._annotations.get(name, {}) | {key: value}
        self.edit(name)

    def _judge(self, call):
        before, scene = self._groups, self.scene
        super()._judge(call)
        for old in before.values():
            if (new := scene.groups.get(old.id)) != old and (key := scene.key_of(old)):
                self._check_pause(key, scene)
                if count := self._unapproved_cuts(old, new):
                    self._cuts.append(
                        (self.world.now, scene.objects[key]["metadata"]["uid"], count)
                    )
                    self._check_budget()

    def _check_pause(self, key, scene):
        def is_over(moment):
            until = moment.objects[key]["metadata"].get("annotations", {}).get(UNTIL)
            return until is None or datetime.fromisoformat(until) <= scene.now

        moments = self.record.moments_in_force(key, scene.objects[key])
        require(any(map(is_over, moments)), 5, f"{key} was written to during its pause")

    def _unapproved_cuts(self, old, new):
        if new is None:
            return 0 if old.id in self._approved else 1  # its count may come from a stale read
        gone = (e for i, e in old.rules.items() if i not in new.rules and i not in self._approved)
        flows = (admitted([each.permission], packets([])) for each in gone if each.managed)
        return sum(bool(each - admitted(new.permissions, each)) for each in flows)

    def _check_budget(self):
        """A release can precede its cut by the retries of a failing call, so the window is short.

        The cuts of an object that is gone are stored nowhere, so a restart forgets them.
        """
        existing = {each["metadata"]["uid"] for each in self.api.objects.values()}
        started = self.world.operator.process.started
        recent = [
            count
            for time, uid, count in self._cuts
            if time > self.world.now - _TEN_MINUTES / 2 and (uid in existing or time > started)
        ]
        if sum(recent) > self._budget:
            raise OverBudget(f"{recent} were cut, and the budget is {self._budget}")
