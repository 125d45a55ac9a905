"""The steps, and what must hold after every write and at rest."""

from typing import NamedTuple

from tests.promises.judge.manifest import is_deleting, is_paused, ready_of
from tests.promises.judge.oracle import Permission, admitted, packets
from tests.promises.judge.verdicts import NotConverged, require
from tests.promises.specs import Draft, key_of
from tests.promises.steps.stage import SWEEP, WINDOW, step
from tests.promises.steps.trail import Trail
from tests.promises.steps.weather import ROOMY_QUOTA, Weather
from tests.support.strict_ec2 import Rule

KIND = "SecurityGroupRuleSet"
OWNER = "SecurityGroup", key_of("db")
_PATIENCE = 600


class Wish(NamedTuple):
    """What one object asked for at one moment."""

    uid: str
    generation: int
    group_name: str
    permissions: frozenset
    is_in_force: bool  # it is accepted, and not being deleted


def maker_of(rule):
    tags = rule.tags
    if "sg-operator.dev/name" not in tags:
        return None
    return KIND, (tags["sg-operator.dev/namespace"], tags["sg-operator.dev/name"])


class Scenario(Trail, Weather):
    def __init__(self, *, lag=0, quota=ROOMY_QUOTA, seed=0, writes_lag=False, events=None):
        super().__init__(seed, classes=False)
        self.history.append(
            f"scenario = Scenario({lag=}, {quota=}, {seed=}, {writes_lag=}, {events=})"
        )
        theirs = [Rule("ingress", "tcp", 80, 80, "10.0.0.0/24", "theirs")]
        for name in ("eks", "terraform"):
            self.referee.unowned.add(self.ec2.seed_group(name, tags={"a": "b"}, rules=theirs).id)
        self._moments, self._before = [], self.ec2.groups()
        if events:
            self.turn_events_on(events, seed)
        self.set_owner([], accepts=True)
        self.world.converge()
        self.ec2.lag, self.ec2.rule_quota, self.ec2.writes_lag = lag, quota, writes_lag

    @step
    def apply(self, name, target, rules, paused=False):
        draft = Draft(tuple(rules), paused=paused)
        spec = draft.spec(name) | {"target": {"groupName": target}}
        self.api.apply(key_of(name), spec, None, draft.annotations, KIND)
        self._note()

    @step
    def delete(self, name):
        if key_of(name) in self.api.rule_sets:
            self.api.delete(key_of(name), KIND)
            self._note()

    @step
    def set_owner(self, rules, accepts):
        spec = Draft(tuple(rules), group_name="db").spec("db")
        self.world.apply("db", spec | {"acceptRulesFrom": ["other"] * accepts})
        self._note()

    @step
    def add_by_hand(self, group_name, rule):
        group, new = self._group(group_name), Rule(rule.direction, *rule.traffic, rule.peer)
        if all(each.identity != new.identity for each in group.rules):
            self.ec2.add_rules(group.id, [new])

    @step
    def remove_by_hand(self, group_name, position):
        if (group := self._group(group_name)).rules:
            rule = group.rules[position % len(group.rules)]
            self.ec2.remove_rules(group.id, [rule.id])
            self.record.removed_by_hand(group.id, Permission(*rule.identity))

    @step
    def lose_the_statuses(self):
        self.world.operator.stop()
        self.run(WINDOW)
        for key, body in self.api.rule_sets.items():
            self.api.rule_sets[key] = body | {"status": {"observedGeneration": -1}}
        self._moments = []
        self._note()
        self.world.restart()

    @step
    def rest(self):
        self.lift_faults()
        for key, body in list(self.api.rule_sets.items()):
            self.api.apply(key, body["spec"], None, {}, KIND)
        self._before, deadline = self.ec2.groups(), self.world.now + _PATIENCE
        while True:
            self.settle(WINDOW + SWEEP, _PATIENCE)
            try:
                self._check_rest()
                break
            except NotConverged:
                if self.world.now > deadline:
                    raise
        self._moments = self._moments[-1:]
        marks = self.world.faults.mark(), len(self.api.writes)
        self.world.restart()
        self.pass_time(SWEEP + 1)
        writes = self.world.faults.writes(since=marks[0]) + self.api.writes[marks[1] :]
        require(not writes, 3, f"at rest, the operator sent {writes}")

    def pass_time(self, seconds):
        self._before = self.ec2.groups()
        super().pass_time(seconds)

    def _bodies(self):
        rule_sets = {(KIND, key): body for key, body in self.api.rule_sets.items()}
        return rule_sets | {OWNER: self.api.objects[OWNER[1]]}

    def _wishes(self):
        accepted = {OWNER[1][0], *self.api.objects[OWNER[1]]["spec"]["acceptRulesFrom"]}
        wishes = {}
        for party, body in self._bodies().items():
            spec, metadata = body["spec"], body["metadata"]
            target = spec.get("target", {}).get("groupName", "db")
            permissions = frozenset(
                Permission(
                    way, e["ipProtocol"], e["fromPort"], e["toPort"], e["ipRanges"][0]["cidrIP"]
                )
                for way in ("ingress", "egress")
                for e in spec.get(f"{way}Rules", ())
            )
            in_force = not is_deleting(body) and (target != "db" or party[1][0] in accepted)
            wishes[party] = Wish(
                metadata["uid"], metadata["generation"], target, permissions, in_force
            )
        return wishes

    def _note(self):
        self._moments.append(self._wishes())

    def _group(self, name):
        return next(each for each in self.ec2.groups().values() if each.name == name)

    def _judge(self, _call):
        before, self._before = self._before, self.ec2.groups()
        if before != self._before:
            self.last_write = self.world.now
        for old in before.values():
            new = self._before[old.id]
            if old.name != "db":
                theirs = [
                    (each.tags, [e for e in each.rules if not maker_of(e)]) for each in (old, new)
                ]
                require(theirs[0] == theirs[1], 5, f"{old} became {new}")
            for party, body in self._bodies().items() if old != new else ():
                self._check_no_gap(party, body, old, new)
        for party in filter(None, (maker_of(e) for g in self._before.values() for e in g.rules)):
            body = self._bodies().get(party)
            require(
                body and body["metadata"].get("finalizers"), 1, f"{party} has a rule and is gone"
            )

    def _check_no_gap(self, party, body, old, new):
        """For an object that the operator has seen on this group, by every spec since then."""
        seen, uid = body["status"].get("observedGeneration", -1), body["metadata"]["uid"]
        if body["status"].get("id") != old.id or not body["status"].get("owned"):
            return
        ours = {Permission(*each.identity) for each in old.rules if each.tags}
        left = [Permission(*each.identity) for each in new.rules]
        cut = admitted(ours - set(left), packets([]))
        cut -= admitted([*left, *self.record.lately_removed_by_hand(old.id)], cut)
        wishes = [e[party] for e in self._moments if party in e and e[party].uid == uid]
        for wish in (each for each in wishes if each.generation >= seen):
            applies = wish.is_in_force and wish.group_name == old.name
            cut = admitted(wish.permissions if applies else (), cut)
        # Only a rule that it declared is held for it, and not one that merely carried its traffic.
        declared = {each for wish in wishes for each in wish.permissions}
        recorded = {
            e["securityGroupRuleID"] for e in body["status"].get("rules", ()) if e.get("declared")
        }
        its = [e for e in old.rules if Permission(*e.identity) in declared and e.id in recorded]
        cut = admitted([Permission(*each.identity) for each in its], cut)
        require(not cut, 2, f"{party} lost {ours - set(left)}, which cut {next(iter(cut), None)}")

    def _check_rest(self):
        wishes, bodies = self._wishes(), self._bodies()
        for party, wish in wishes.items():
            body = bodies[party]
            reason, ready = "Synced" if wish.is_in_force else "PolicyViolation", ready_of(body)
            present = {Permission(*each.identity) for each in self._group(wish.group_name).rules}
            lacks = wish.is_in_force and wish.permissions - present
            if is_deleting(body) or is_paused(body) or ready.get("reason") != reason or lacks:
                raise NotConverged(f"{party} should be {reason}, and lacks {lacks}: {ready}")
        for group in self.ec2.groups().values():
            here = {p: w for p, w in wishes.items() if w.is_in_force and w.group_name == group.name}
            for rule in group.rules:
                maker, needed = maker_of(rule), Permission(*rule.identity)
                # A rule set whose new target refuses it changes nothing on its old one.
                if maker in wishes and not wishes[maker].is_in_force and group.name != "db":
                    continue
                users = [here.get(maker)] if maker else here.values()
                if (maker or group.name == "db") and not any(
                    e and needed in e.permissions for e in users
                ):
                    raise NotConverged(f"{group.name} has a rule too many: {rule}")
