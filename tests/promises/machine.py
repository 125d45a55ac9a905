"""Random histories of a few objects. The scenario's referee judges them."""

from contextlib import contextmanager

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.promises.scenario import SWITCHES, WINDOW, Scenario
from tests.promises.specs import Allow
from tests.support.world import Mishap

# Few values of each kind, so that rules overlap and references meet.
names = st.sampled_from(["a", "b", "c", "other/d"])
tiers = st.sampled_from(["web", "db"])
group_names = st.sampled_from(["shared", "k8s/test/default/a", "k8s/test/default/b"])
services = st.sampled_from(
    ["tcp 80", "tcp 80-81", "tcp 81-82", "tcp 82-83", "tcp 80-84", "udp 80", "icmp", "all"]
)
networks = st.sampled_from(
    [
        *("10.0.0.0/24", "10.0.0.0/25", "10.0.1.0/24", "10.0.0.0/16", "0.0.0.0/0"),
        *("2001:db8::/48", "2001:db8::/32"),
    ]
)
references = st.one_of(
    names.map("ref {}".format),
    tiers.map("tier {}".format),
    group_names.map("name {}".format),
    st.just("self"),
)
directions = st.sampled_from(["ingress", "ingress", "ingress", "egress"])
descriptions = st.sampled_from(["", "one", "two"])
rules = st.builds(Allow, services, networks | references, descriptions, directions)
rule_lists = st.lists(rules, min_size=1, max_size=4)
tags = st.dictionaries(st.sampled_from(["team", "Name"]), st.sampled_from(["x", "y"]))
positions = st.integers(0, 5)
calls = st.sampled_from(
    [
        None,
        "CreateSecurityGroup",
        "AuthorizeSecurityGroupIngress",
        "RevokeSecurityGroupIngress",
        "ModifySecurityGroupRules",
        "DeleteSecurityGroup",
        "DescribeSecurityGroups",
        "DescribeSecurityGroupRules",
        "CreateTags",
        "PATCH status",
        "PATCH securitygroups",
    ]
)
ec2_actions = calls.filter(lambda name: name is None or not name.startswith("PATCH"))
# A call takes 0.02 s, so most of these end in the middle of a reconcile.
pauses = st.sampled_from([1, 0, 0.07, 0.11, 0.15, 0.21, 0.3, 0.5, 3])
lags = st.sampled_from([0, 0.2, 2, WINDOW - 1])
quotas = st.sampled_from([60, 1, 2, 3])

with_objects = precondition(lambda self: self.scenario.names)


class Promises(RuleBasedStateMachine):
    steps = 0  # in this process, over all histories

    def __init__(self):
        super().__init__()
        self.scenario = None
        self._failed = False
        self._rested_at = Promises.steps

    def _step(self, action, *arguments, pause=0, **options):
        Promises.steps += 1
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

    @initialize(
        switches=st.sets(st.sampled_from(SWITCHES)),
        lag=lags,
        quota=quotas,
        seed=st.integers(0, 9),
        first=st.dictionaries(names, st.tuples(rule_lists, tiers), min_size=2),
        pause=pauses,
    )
    def start(self, switches, lag, quota, seed, first, pause):
        self.scenario = Scenario(switches=switches, lag=lag, quota=quota, seed=seed)
        for name, (rules, tier) in first.items():
            self.scenario.apply(name, rules, tier=tier)
        self._step(lambda: None, pause=pause)

    def teardown(self):
        if self.scenario:
            with self.scenario, self._telling_history():
                if not self._failed:
                    self.scenario.rest()

    # Users

    @rule(name=names, rules=rule_lists, pause=pauses)
    def apply(self, name, rules, pause):
        self._step(self.scenario.apply, name, rules, pause=pause)

    @with_objects
    @rule(which=positions, position=positions, service=services, text=descriptions, pause=pauses)
    def change_ports(self, which, position, service, text, pause):
        change = self.scenario.change_rule
        self._step(change, self._pick(which), position, service=service, text=text, pause=pause)

    @with_objects
    @rule(which=positions, position=positions, peer=networks | references, pause=pauses)
    def change_peer(self, which, position, peer, pause):
        self._step(self.scenario.change_rule, self._pick(which), position, peer=peer, pause=pause)

    @with_objects
    @rule(which=positions, restart=st.booleans(), pause=pauses)
    def revert(self, which, restart, pause):
        if restart:
            self.scenario.restart()
        self._step(self.scenario.revert, self._pick(which), pause=pause)

    @with_objects
    @rule(which=positions, position=positions, service=services, pause=pauses)
    def edit_restart_and_revert(self, which, position, service, pause):
        """Single steps seldom line up into this, which leaves stale reads the most to hide."""
        name, scenario = self._pick(which), self.scenario
        with self._telling_history():
            scenario.change_rule(name, position, service=service)
            scenario.run(1)
            scenario.restart()
            scenario.hide_last_write()
        self._step(scenario.revert, name, pause=pause)

    @with_objects
    @rule(which=positions, tags=tags, pause=pauses)
    def retag(self, which, tags, pause):
        self._step(self.scenario.apply, self._pick(which), tags=tags, pause=pause)

    @with_objects
    @rule(which=positions, tier=tiers, pause=pauses)
    def relabel(self, which, tier, pause):
        self._step(self.scenario.apply, self._pick(which), tier=tier, pause=pause)

    @rule(name=names, group_name=st.sampled_from(["shared", "spare"]), pause=pauses)
    def name_group(self, name, group_name, pause):
        self._step(self.scenario.name_group, name, group_name, pause=pause)

    @with_objects
    @rule(which=positions, pause=pauses)
    def delete(self, which, pause):
        self._step(self.scenario.delete, self._pick(which), pause=pause)

    @with_objects
    @rule(which=positions, rules=rule_lists, pause=pauses)
    def recreate(self, which, rules, pause):
        name = self._pick(which)
        with self._telling_history():
            self.scenario.delete(name)
            self.scenario.run(1)
        self._step(self.scenario.apply, name, rules, pause=pause)

    # Other writers to EC2

    @rule(name=names, service=services, network=networks, direction=directions, pause=pauses)
    def add_rule_by_hand(self, name, service, network, direction, pause):
        rule = Allow(service, network, direction=direction)
        self._step(self.scenario.add_rule_by_hand, name, rule, pause=pause)

    @rule(name=names, position=positions, pause=pauses)
    def remove_rule_by_hand(self, name, position, pause):
        self._step(self.scenario.remove_rule_by_hand, name, position, pause=pause)

    @rule(name=names, pause=pauses)
    def delete_group_by_hand(self, name, pause):
        self._step(self.scenario.delete_group_by_hand, name, pause=pause)

    @rule(group_name=group_names, twin_of=st.none() | names, refers_to=st.none() | names)
    def create_foreign_group(self, group_name, twin_of, refers_to):
        self._step(self.scenario.create_foreign_group, group_name, twin_of, refers_to)

    @rule(name=names, pause=pauses)
    def attach_or_detach_interface(self, name, pause):
        self._step(self.scenario.attach_or_detach_interface, name, pause=pause)

    # Weather

    @rule(pause=pauses)
    def restart(self, pause):
        self._step(self.scenario.restart, pause=pause)

    @rule(mishap=st.sampled_from(Mishap), call=calls, skip=st.integers(0, 3))
    def inject(self, mishap, call, skip):
        self._step(self.scenario.inject, mishap, call, skip)

    @rule(action=ec2_actions, times=st.sampled_from([1, 3, 10]))
    def throttle(self, action, times):
        self._step(self.scenario.throttle, action, times)

    @rule(lag=lags, quota=quotas, watch_delay=st.sampled_from([0.05, 0.5, 3]))
    def change_conditions(self, lag, quota, watch_delay):
        self._step(self.scenario.set_conditions, lag=lag, quota=quota, watch_delay=watch_delay)

    @precondition(lambda self: Promises.steps > self._rested_at + 20)  # a rest costs as much
    @rule()
    def rest(self):
        self._rested_at = Promises.steps
        self._step(self.scenario.rest)

    @rule(seconds=st.sampled_from([5, WINDOW - 0.1, WINDOW + 1]))
    def wait(self, seconds):
        self._step(lambda: None, pause=seconds)


def explore(histories, *, seeded=True, shrink=True):
    options = settings(
        max_examples=histories,
        stateful_step_count=50,
        derandomize=seeded,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Promises, settings=options)
