"""At rest, every object has converged, or shows the reason that the contract gives it not to."""

from tests.promises.judge import manifest
from tests.promises.judge.oracle import Permission, may_overlap
from tests.promises.judge.reading import ReadingAtRest
from tests.promises.judge.verdicts import NotConverged, require


def check_rest(scene, record):
    for key, body in scene.objects.items():
        ready, reasons = manifest.ready_of(body), _Object(key, scene, record).reasons()
        current = ready.get("observedGeneration") == body["metadata"]["generation"]
        if not current or ready["reason"] not in reasons:
            raise NotConverged(f"{key} should show one of {reasons}, not {ready}")


def has_unmet_rules(key, scene):
    """Whether a rule of its group is refused or held, so that retries may call EC2."""
    if (group := scene.group_of(key)) is None:
        return False
    reading = ReadingAtRest(key, scene, group.id)
    return bool(reading.dangling or reading.permissions - group.permissions)


class _Object:
    def __init__(self, key, scene, record):
        self._key, self._scene, self._record = key, scene, record
        self._body = scene.objects[key]
        self._status = self._body["status"]
        self._terms = scene.terms_of(key)

    def reasons(self):
        """Judge the object's group, and return the reasons that its Ready condition may give."""
        body, group = self._body, self._scene.group_of(self._key)
        if manifest.is_deleting(body):
            return self._while_deleting(group)
        if not (self._terms.admit or self._status.get("owned")):
            return self._without_group("PolicyViolation")
        if self._has_lost_its_tags():
            return {"OwnershipConflict"}
        if group is None:
            return self._before_owning()
        if manifest.contradicts(body, group):
            return {"ImmutableFieldChanged"}
        return self._enforced(group) if manifest.is_enforced(body) else self._previewed(group)

    def _has_lost_its_tags(self):
        """A stale read can show a retained group as still that of an object of the same name."""
        group = self._scene.groups.get(self._status.get("id"))
        return (
            group
            and self._status.get("owned")
            and self._scene.key_of(group) != self._key
            and (group.id, self._key) in self._record.released
        )

    def _before_owning(self):
        scene, adopt = self._scene, self._body["spec"].get("adopt")
        if not (self._terms.allow_adoption if adopt else self._terms.admit):
            return self._without_group("PolicyViolation")
        if group := scene.group_to_adopt(self._key):
            if any(group.owner):
                return self._without_group("OwnershipConflict")
            if manifest.contradicts(self._body, group):
                return self._without_group("ImmutableFieldChanged")
        elif adopt and "groupID" in adopt:
            return self._without_group("GroupNotFound")
        elif scene.group_named(scene.name_for(self._key)):
            return self._without_group("OwnershipConflict")
        if manifest.is_enforced(self._body):
            raise NotConverged(f"{self._key} has no group: {self._body}")
        return self._previewed(group) if group else self._without_group(*self._previewed(None))

    def _without_group(self, *reasons):
        if "id" in self._status:
            raise NotConverged(f"{self._key} shows an ID, but has no group: {self._status}")
        return set(reasons)

    def _while_deleting(self, group):
        body, blocked = self._body, {"DeletionBlocked"}
        if manifest.is_paused(body):
            return blocked
        if not (manifest.is_observed(body) or self._terms.admit or self._status.get("owned")):
            return blocked  # its class does not let the operator look for a group
        leaves_it = manifest.is_observed(body) or manifest.is_retained(body, self._status)
        if group is None or leaves_it or not self._is_needed(group):
            raise NotConverged(f"nothing keeps {self._key}, yet it stays: {self._status}")
        if manifest.contradicts(body, group):
            return blocked
        return self._enforced(group) & {"PolicyViolation"} or blocked

    def _is_needed(self, group):
        return group.id in self._record.used_since or any(
            self._must_stay(other, entry)
            for other in self._scene.groups.values()
            for entry in other.rules.values()
            if entry.permission.peer == group.id != other.id
        )

    def _must_stay(self, referrer, entry):
        """Whether the operator may not drop this rule to let its peer be deleted."""
        key = self._scene.key_of(referrer)
        body = self._scene.objects.get(key)
        if not (body and manifest.is_enforced(body) and body["status"].get("owned")):
            return True
        literal = ReadingAtRest(key, self._scene, referrer.id).literal_peers
        named = entry.permission.peer in literal and not manifest.is_deleting(body)
        return named or manifest.spares(body, entry, self._scene.groups)

    def _enforced(self, group):
        reading = ReadingAtRest(self._key, self._scene, group.id)
        missing = reading.permissions - group.permissions
        if allowed := set(filter(self._terms.allow_adding, missing)):
            raise NotConverged(f"{self._key} lacks {allowed}")
        for entry in group.rules.values():
            self._check_rule(entry, reading, missing)
        self._check_tags(group)
        self._check_status(group)
        if not self._terms.admit or any(map(self._terms.forbid, missing | group.permissions)):
            return {"PolicyViolation"}
        if self._asks_for_a_forbidden_list(reading):
            return {"PolicyViolation", "ReferenceNotFound"}
        unresolved = reading.dangling or reading.matches_without_group
        return {"ReferenceNotFound" if unresolved else "Synced"}

    def _asks_for_a_forbidden_list(self, reading):
        return reading.has_unknown_prefix_list and any(map(self._terms.forbid, reading.dangling))

    def _check_rule(self, entry, reading, missing):
        key, wanted = self._key, reading.descriptions.get(entry.permission)
        if wanted is not None:
            if (entry.managed, entry.description) != (True, wanted):
                raise NotConverged(f"{key} should manage {entry}, described as {wanted!r}")
        elif not self._may_stay(entry, reading, missing):
            raise NotConverged(f"{key} has a rule too many: {entry}")

    def _may_stay(self, entry, reading, missing):
        if manifest.spares(self._body, entry, self._scene.groups):
            return True
        if entry.managed and entry.permission in reading.awaited:
            return True
        declared = entry.managed or any(
            each.get("declared") and _permission(each) == entry.permission
            for each in self._status.get("rules", ())
        )
        holders = [*reading.dangling, *missing]
        protected = declared or self._status.get("adoption") == "Pending"
        return protected and any(may_overlap(entry.permission, each) for each in holders)

    def _previewed(self, group):
        """Whether the listed changes are right is found out by enforcing them."""
        reading = ReadingAtRest(self._key, self._scene, group.id if group else "sg-new")
        present = group.permissions if group else set()
        if group:
            self._check_status(group)
        if not self._terms.admit or any(map(self._terms.forbid, reading.permissions)):
            return {"PolicyViolation"}
        reasons = {"ChangesPending"}
        if group and reading.permissions <= present:
            reasons.add("Synced")
        if reading.has_unknown_prefix_list:  # a preview does not ask EC2 about those
            reasons.add("ReferenceNotFound")
        elif reading.dangling or reading.matches_without_group:
            reasons = {"ReferenceNotFound"}
        if self._asks_for_a_forbidden_list(reading) or any(map(self._terms.forbid, present)):
            reasons.add("PolicyViolation")  # if that rule is to stay
        return reasons

    def _check_tags(self, group):
        if not self._terms.known:
            return
        wanted = manifest.tags_of(self._body["spec"]) | self._terms.tags
        others = {("Name", group.name), *self._record.inherited_tags[group.id]}
        actual = group.plain_tags
        if "Name" not in actual or not wanted.items() <= actual.items() <= wanted.items() | others:
            raise NotConverged(f"{self._key} has the tags {actual}, not {wanted}")

    def _check_status(self, group):
        key, status = self._key, self._status
        if (status.get("id"), status.get("name")) != (group.id, group.name):
            raise NotConverged(f"{key} should show {group}, not {status}")
        shown = {
            each["securityGroupRuleID"]: (_permission(each), each.get("description", ""))
            for each in status.get("rules", ())
        }
        true = {rule_id: (e.permission, e.description) for rule_id, e in group.rules.items()}
        require(shown == true, 4, f"{key} shows {shown}, but EC2 has {true}")


def _permission(shown):
    fields = ("cidrIPv4", "cidrIPv6", "prefixListID", "referencedGroupID")
    [peer] = (shown[each] for each in fields if each in shown)
    direction = "egress" if shown["isEgress"] else "ingress"
    return Permission(direction, shown["ipProtocol"], shown["fromPort"], shown["toPort"], peer)
