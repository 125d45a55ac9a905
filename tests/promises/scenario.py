"""A running operator, the things that can happen to it, and a referee who sees every write.

A step that is impossible just then, such as deleting a group that is in use, does nothing.
"""

import random
from functools import wraps
from typing import NamedTuple

from tests.promises import oracle
from tests.promises.referee import NotConverged, Referee, require
from tests.promises.specs import key_of, name_of, spec_of
from tests.support.faults import OK
from tests.support.strict_ec2 import Quirks, Rule
from tests.support.world import CLUSTER, Mishap, World
from tests.support.world.loop import LATENCY

WINDOW = 20
SWEEP = 15
SWITCHES = ["writes_lag", "empty_pages", *Quirks.names()]
_ROOMY_QUOTA = 60
_PATIENCE = 600  # twice the operator's longest pause, which follows failed deletes


class Draft(NamedTuple):
    """What the user last wrote for an object."""

    rules: tuple = ()
    earlier_rules: tuple = ()
    tags: dict | None = None
    tier: str = "web"
    group_name: str | None = None


def _source(value):
    return str(value) if isinstance(value, Mishap) else repr(value)


def step(method):
    """Note the call, so that a failure can print a history that runs as it stands."""

    @wraps(method)
    def noted(self, *arguments, **options):
        words = [*map(_source, arguments), *(f"{key}={value!r}" for key, value in options.items())]
        self.history.append(f"scenario.{method.__name__}({', '.join(words)})")
        return method(self, *arguments, **options)

    return noted


class Scenario:
    def __init__(self, *, switches=(), lag=0, quota=_ROOMY_QUOTA, seed=0):
        switches = sorted(switches)
        self.history = [f"scenario = Scenario({switches=}, {lag=}, {quota=}, {seed=})"]
        self.world = World(seed=seed, consistency_window=WINDOW, drift_interval=SWEEP)
        self.ec2 = ec2 = self.world.ec2
        ec2.lag, ec2.rule_quota, ec2.page_size = lag, quota, 5
        ec2.writes_lag, ec2.empty_pages = "writes_lag" in switches, "empty_pages" in switches
        ec2.quirks = Quirks(**{name: name in switches for name in Quirks.names()})
        ec2.staleness = self._staleness

        self._chance = random.Random(seed)
        self._last_write = self._frozen_at = self._frozen_until = 0
        self._drafts = {}
        self._groups = self._true_groups()
        self._referee = Referee(CLUSTER, WINDOW, lambda: self.world.now)
        self._referee.foreign.update(self._groups)
        self.world.after_write.append(self._judge)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.world.close()

    @property
    def names(self):
        return sorted(map(name_of, self._objects))

    # Users

    @step
    def apply(self, name, rules=None, **fields):
        self._edit(name, rules, **fields)

    @step
    def change_rule(self, name, position, **fields):
        if rules := list(self._drafts[name].rules):
            position %= len(rules)
            rules[position] = rules[position]._replace(**fields)
            self._edit(name, rules)

    @step
    def revert(self, name):
        self._edit(name, self._drafts[name].earlier_rules)

    @step
    def name_group(self, name, group_name):
        """The API server allows this only until the object owns a group."""
        if not self._status(name).get("owned"):
            self._edit(name, group_name=group_name)

    @step
    def delete(self, name):
        if key_of(name) in self._objects:
            self.world.api.delete(key_of(name))
            self._referee.user_changed(dict(self._objects))

    def _edit(self, name, rules=None, **fields):
        draft = self._drafts.get(name, Draft())
        if rules is not None:
            draft = draft._replace(rules=tuple(rules), earlier_rules=draft.rules)
        self._drafts[name] = draft = draft._replace(**fields)
        spec = spec_of(draft.rules, draft.tags, draft.group_name)
        self.world.api.apply(key_of(name), spec, {"tier": draft.tier})
        self._referee.user_changed(dict(self._objects))

    # Other writers to EC2

    @step
    def add_rule_by_hand(self, name, rule):
        permission = oracle.Permission(rule.direction, *rule.traffic, rule.peer)
        if (group := self.group_of(name)) and permission not in group.permissions:
            self.ec2.add_rules(group.id, [Rule(*permission)])

    @step
    def remove_rule_by_hand(self, name, position):
        if (group := self.group_of(name)) and group.rules:
            self._remove_by_hand(group, sorted(group.rules)[position % len(group.rules)])

    @step
    def delete_group_by_hand(self, name):
        group = self.group_of(name)
        if group is None or self._interfaces_in(group):
            return
        for other in self._true_groups().values():
            for rule_id, entry in other.rules.items():
                if entry.permission.peer == group.id:
                    self._remove_by_hand(other, rule_id)
        self.ec2.remove_group(group.id)

    @step
    def create_foreign_group(self, group_name, twin_of=None, refers_to=None):
        """A twin has the ownership tags of an object of the same name in another cluster."""
        if any(each.name == group_name for each in self.ec2.groups().values()):
            return
        owner = ("elsewhere", *key_of(twin_of)) if twin_of else ()
        rules = [Rule("ingress", "tcp", 22, 22, "192.0.2.0/24")]
        if peer := refers_to and self.group_of(refers_to):
            rules.append(Rule("ingress", "tcp", 80, 80, peer.id))
        created = self.world.client.create_security_group(GroupName=group_name, Description="x")
        group_id = created["GroupId"]
        self.ec2.set_tags(group_id, dict(zip(oracle.OWNER_TAGS, owner, strict=False)))
        self.ec2.add_rules(group_id, rules)
        self._referee.foreign.add(group_id)

    @step
    def attach_or_detach_interface(self, name):
        if (group := self.group_of(name)) is None:
            return
        if interfaces := self._interfaces_in(group):
            self.ec2.detach(*interfaces)
            self._referee.interfaces_detached(group.id)
        else:
            self.ec2.attach(group.id, managed=True)
            self._referee.interface_attached(group.id)

    def _remove_by_hand(self, group, rule_id):
        self.ec2.remove_rules(group.id, [rule_id])
        self._referee.removed_by_hand(group.id, group.rules[rule_id].permission)

    def _interfaces_in(self, group):
        return [each.id for each in self.ec2.interfaces().values() if group.id in each.group_ids]

    # Faults

    @step
    def restart(self):
        self.world.restart()

    @step
    def inject(self, mishap, call, skip=0):
        self.world.inject(mishap, call, skip=skip)

    @step
    def throttle(self, action, times):
        self.world.faults.fail(action or "*", "RequestLimitExceeded", times=times)

    @step
    def hide_last_write(self):
        """For a second, reads show the moment before it, if that is within the window."""
        self.ec2.lag = WINDOW - 1
        self._frozen_at, self._frozen_until = self._last_write - LATENCY / 2, self.world.now + 1

    def _staleness(self, _request):
        if self.world.now < self._frozen_until:
            return self.world.now - self._frozen_at
        # Reads that jump between new and old are the hardest, so the two extremes are likeliest.
        return self.ec2.lag * self._chance.choice([0, 0, 1, self._chance.random()])

    @step
    def set_conditions(self, *, lag, quota, watch_delay):
        self.ec2.lag, self.ec2.rule_quota = lag, quota
        self.world.operator.watch_delay = watch_delay

    # Time

    @step
    def run(self, seconds):
        self._groups = self._true_groups()
        self.world.run(seconds)
        self._referee.check_one_group_each(self._true_groups(), self._objects)

    @step
    def rest(self):
        """Lift the faults. Everything must converge, and then nothing may be written."""
        self._groups = self._true_groups()
        self.world.faults.lift_all()
        self.world.traffic.traps.clear()
        self.ec2.rule_quota = _ROOMY_QUOTA
        self._converge()
        self._referee.came_to_rest(dict(self._objects))
        self._check_quiet()

    def _converge(self):
        deadline = self.world.now + _PATIENCE
        while True:
            self.world.settle(quiet=WINDOW + SWEEP, within=_PATIENCE)
            self._referee.check_one_group_each(self._true_groups(), self._objects)
            try:
                return self._referee.check_rest(self._true_groups(), self._objects)
            except NotConverged:
                if self.world.now > deadline:
                    raise
                self._take_back_late_names()

    def _take_back_late_names(self):
        """An edit that raced the create is ImmutableFieldChanged. This is the user's remedy."""
        for name in self.names:
            actual = self._status(name).get("name")
            if self.group_of(name) and self._drafts[name].group_name not in (None, actual):
                self._edit(name, group_name=actual)

    def _check_quiet(self):
        world = self.world
        ec2_mark, api_mark = world.faults.mark(), len(world.api.writes)
        world.run(SWEEP)
        world.restart()
        world.run(SWEEP + 1)
        # A group with held rules does not match its spec, so it may ask again for what it has.
        waiting = {
            self._status(name).get("id")
            for name in self.names
            if self._referee.has_held_rules(key_of(name), self._groups, self._objects)
        }
        writes = [
            each
            for each in world.faults.writes(since=ec2_mark)
            if each.code == OK or not any(map(each.mentions, waiting))
        ]
        writes += world.api.writes[api_mark:]
        require(not writes, 3, f"at rest, the operator sent {writes}")

    # What the referee sees

    def group_of(self, name):
        return self._referee.group_of(key_of(name), self._true_groups())

    def _judge(self, call):
        before, self._groups = self._groups, self._true_groups()
        if before != self._groups:
            self._last_write = self.world.now
        targets = [v for k, v in call.params.items() if k.startswith(("GroupId", "ResourceId"))]
        self._referee.check_write(targets, before, self._groups, self._objects)

    @property
    def _objects(self):
        return self.world.api.objects

    def _status(self, name):
        return self._objects.get(key_of(name), {}).get("status", {})

    def _true_groups(self):
        return {each.id: _as_judged(each) for each in self.ec2.groups().values()}


def _as_judged(group):
    rules = {
        each.id: oracle.Entry(
            oracle.Permission(*each.identity), each.description, oracle.MANAGED_TAG in each.tags
        )
        for each in group.rules
    }
    return oracle.Group(group.id, group.name, dict(group.tags), rules)
