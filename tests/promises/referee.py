"""The promises as assertions on EC2's true state and the raw objects.

`groups` is always {group ID: Group}, and `objects` is {(namespace, name): body}.
"""

from collections import Counter

from tests.promises.oracle import Permission, Reading, admitted, packets

FINALIZER = "sg-operator.dev/finalizer"


class BrokenPromise(AssertionError):
    def __init__(self, number, detail):
        super().__init__(f"promise {number}: {detail}")
        self.number = number


class NotConverged(AssertionError):
    pass


def require(holds, promise, detail):
    if not holds:
        raise BrokenPromise(promise, detail)


class Referee:
    def __init__(self, cluster, window, clock):
        self._cluster = cluster
        self._window = window
        self._clock = clock
        self.foreign = set()  # IDs of the groups that the operator did not create
        self._moments = []  # the objects after each change by a user, since the last rest
        self._tampered = []  # (time, group ID, permission) for each rule removed by hand
        self._used_since = {}  # by group ID, while it has an interface

    def user_changed(self, objects):
        self._moments.append(objects)

    def came_to_rest(self, objects):
        self._moments = [objects]

    def removed_by_hand(self, group_id, permission):
        self._tampered.append((self._clock(), group_id, permission))

    def interface_attached(self, group_id):
        self._used_since.setdefault(group_id, self._clock())

    def interfaces_detached(self, group_id):
        del self._used_since[group_id]

    def group_of(self, key, groups):
        return next((each for each in groups.values() if self._key_of(each) == key), None)

    def check_write(self, targets, before, after, objects):
        """`targets` are the IDs that the call was aimed at, whether or not EC2 accepted it."""
        require(self.foreign.isdisjoint(targets), 5, f"a write was aimed at {targets}")
        self.check_one_group_each(after, objects)
        for group in before.values():
            if group.id in self.foreign:
                require(after.get(group.id) == group, 5, f"{group.id} is not ours, and changed")
            elif group.id in after:
                self._check_no_gap(group, after, objects)
            else:
                key = self._key_of(group)
                require(_deleting(objects[key]), 2, f"{group.id} was deleted under {key}")

    def check_one_group_each(self, groups, objects):
        ours = [each for each in groups.values() if each.id not in self.foreign]
        for group in ours:
            body = objects.get(self._key_of(group))
            require(body, 1, f"{group.id}, tagged {group.tags}, belongs to no object")
            finalizers = body["metadata"].get("finalizers", ())
            require(FINALIZER in finalizers, 1, f"no finalizer guards {group.id}")
        for key, count in Counter(map(self._key_of, ours)).items():
            require(count == 1, 1, f"{key} has {count} groups")

    def _check_no_gap(self, before, groups, objects):
        """No packet stops flowing that every spec which the operator may be acting on allows.

        The contract excuses three kinds, and no other:
        - Those that only drift or the default egress let through: such rules are never held.
        - Those of a rule that someone else removed within the window: reads may still show it.
        - Those from a peer that is being deleted and has no interface, or none old enough for
          every read to show: nobody is known to be there to send them.
        """
        after, key = groups[before.id], self._key_of(before)
        lost = {each.permission for each in before.rules.values() if each.managed}
        if not (lost := lost - after.permissions):
            return
        senders = [each.id for each in groups.values() if not self._vacant(each, objects)]
        cut = admitted(lost, packets(senders))
        cut -= admitted(after.permissions, cut)
        cut -= admitted(self._recently_tampered(before.id), cut)
        for moment in self._moments_in_force(key, objects[key]):
            cut = admitted(Reading(key, moment, groups, self._cluster).permissions, cut)
        require(not cut, 2, f"{key} lost {lost}, which cut {next(iter(cut), None)}")

    def _moments_in_force(self, key, body):
        """Once status names a generation, no earlier one can explain a write, converged or not."""
        seen = body.get("status", {}).get("observedGeneration", -1)
        return [
            moment
            for moment in self._moments
            if key in moment
            and moment[key]["metadata"]["uid"] == body["metadata"]["uid"]
            and moment[key]["metadata"]["generation"] >= seen
        ]

    def _recently_tampered(self, group_id):
        since = self._clock() - self._window
        return [rule for time, group, rule in self._tampered if group == group_id and time >= since]

    def _vacant(self, group, objects):
        if group.id in self.foreign or not _deleting(objects[self._key_of(group)]):
            return False
        now = self._clock()
        return self._used_since.get(group.id, now) > now - self._window

    def _key_of(self, group):
        cluster, *key = group.owner
        return tuple(key) if cluster == self._cluster and group.id not in self.foreign else None

    def check_rest(self, groups, objects):
        """Every object has converged, or shows the reason that the contract gives it not to."""
        for key, body in objects.items():
            group = self.group_of(key, groups)
            if group is None:
                self._check_name_is_taken(key, body, groups)
                continue
            reading = Reading(key, objects, groups, self._cluster)
            _check_rules(key, group, reading)
            _check_tags(key, group, body["spec"])
            _check_observed(key, group, body["status"])
            if not _deleting(body):
                _expect_reason(key, body, "ReferenceNotFound" if reading.dangling else "Synced")
            elif self._is_needed(group, groups, objects):
                _expect_reason(key, body, "DeletionBlocked")
            else:
                raise NotConverged(f"nothing needs {group.id}, yet {key} stays: {body['status']}")

    def has_held_rules(self, key, groups, objects):
        group = self.group_of(key, groups)
        return (
            group and group.permissions != Reading(key, objects, groups, self._cluster).permissions
        )

    def _check_name_is_taken(self, key, body, groups):
        name = body["spec"].get("name", "/".join(("k8s", self._cluster, *key)))
        names = {name, body.get("status", {}).get("name") or name}  # a lost group's name is kept
        if _deleting(body) or not any(each.name in names for each in groups.values()):
            raise NotConverged(f"{key} has no group: {body}")
        _expect_reason(key, body, "OwnershipConflict")
        require("id" not in body["status"], 4, f"{key} shows an ID, but has no group")

    def _is_needed(self, group, groups, objects):
        if group.id in self._used_since:
            return True
        for other in groups.values():
            if other is group or all(each.peer != group.id for each in other.permissions):
                continue
            if other.id in self.foreign:
                return True
            body = objects[self._key_of(other)]
            if not _deleting(body) and any(
                pair.get("groupID") == group.id or pair.get("groupName") == group.name
                for field in ("ingressRules", "egressRules")
                for rule in body["spec"].get(field, ())
                for pair in rule.get("userIDGroupPairs", ())
            ):
                return True
        return False


def _check_rules(key, group, reading):
    for entry in group.rules.values():
        wanted = reading.descriptions.get(entry.permission)
        if not entry.managed:
            raise NotConverged(f"{key} has an unmanaged rule: {entry}")
        if wanted is None and not _may_be_held(entry.permission, reading.dangling):
            raise NotConverged(f"{key} has a rule too many: {entry}")
        if wanted not in (None, entry.description):
            raise NotConverged(f"{key} should describe {entry} as {wanted!r}")
    if missing := reading.permissions - group.permissions:
        raise NotConverged(f"{key} lacks {missing}")


def _may_be_held(permission, dangling):
    return admitted(dangling, admitted([permission._replace(peer="?")], packets(["?"])))


def _check_tags(key, group, spec):
    wanted = {"Name": group.name} | {each["key"]: each["value"] for each in spec.get("tags", ())}
    actual = {k: text for k, text in group.tags.items() if not k.startswith("sg-operator.dev/")}
    if actual != wanted:
        raise NotConverged(f"{key} has the tags {actual}, not {wanted}")


def _check_observed(key, group, status):
    shown = {
        each["securityGroupRuleID"]: (
            Permission(
                "egress" if each["isEgress"] else "ingress",
                each["ipProtocol"],
                each["fromPort"],
                each["toPort"],
                each.get("cidrIPv4") or each.get("cidrIPv6") or each["referencedGroupID"],
            ),
            each.get("description", ""),
        )
        for each in status.get("rules", ())
    }
    true = {rule_id: (each.permission, each.description) for rule_id, each in group.rules.items()}
    require(shown == true, 4, f"{key} shows {shown}, but EC2 has {true}")
    identity = status.get("id"), status.get("name")
    require(identity == (group.id, group.name), 4, f"{key} shows {identity} for {group}")


def _expect_reason(key, body, reason):
    conditions = body.get("status", {}).get("conditions", ())
    ready = next((each for each in conditions if each["type"] == "Ready"), {})
    expected = reason, body["metadata"]["generation"]
    if (ready.get("reason"), ready.get("observedGeneration")) != expected:
        raise NotConverged(f"{key} should show {expected}, not {ready}")


def _deleting(body):
    return "deletionTimestamp" in body["metadata"]
