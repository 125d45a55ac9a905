"""Promise 6: at rest, EC2 has no rule that no spec declares, unless a cause delays its removal."""

import re
from collections import defaultdict
from enum import Enum

from tests.promises.judge import manifest
from tests.promises.judge.oracle import FOREVER, may_overlap
from tests.promises.judge.reading import NO_GROUP, ReadingAtRest
from tests.promises.judge.standing import (
    is_kept_out,
    lacks_consent,
    may_target,
    standing_of,
    terms_on,
)
from tests.promises.judge.verdicts import Overdue


class Cause(Enum):
    NOT_ENFORCED = "it is paused or observed"
    REVOKE_REFUSED = "EC2 refuses the revoke"
    KEPT_OUT = "its class lets the operator read nothing for it"
    UNENFORCEABLE = "its spec cannot be read, or its target cannot be told"
    BRAKE = "the brake has stopped the cut"
    SOURCE = "a failing source gave the rule, or a selector gave it to what is now an orphan"
    REFUSED_REPLACEMENT = "a replacement is refused"
    UNRESOLVED_REPLACEMENT = "a replacement that came with the removal does not resolve"
    RESTORE = "the peer's object or the rule set may still be restored"
    SHARED = "someone else made the rule, in a group that has no object here"


def check_removals(scene, record):
    """Return the causes for which each object keeps rules, by its key."""
    parties, causes = parties_of(scene, record), defaultdict(set)
    for group in scene.groups.values():
        for rule_id, entry in group.rules.items():
            if any(party.declares(group, entry) for party in parties):
                delays = {}
            elif scene.owner_of(group) or entry.maker:
                delays = _check_undeclared(group, rule_id, parties, scene)
            else:
                delays = _check_shared(group, rule_id, parties)
            for party, cause in delays.items():
                causes[party.key].add(cause)
    return causes


def parties_of(scene, record):
    return [Party(key, scene, record.ledgers) for key in scene.holders]


def _check_undeclared(group, rule_id, parties, scene):
    entry, owner = group.rules[rule_id], scene.objects.get(scene.key_of(group))
    if owner is None and entry.maker not in scene.rule_sets:
        return {}  # no object is left to remove it, which promise 1 judges
    if owner and not entry.maker and _is_left_alone(owner, entry, scene):
        return {}
    if entry.maker in scene.rule_sets and _is_being_retained(scene.rule_sets[entry.maker]):
        return {}
    delays = {party: cause for party in parties if (cause := party.delay(group, rule_id))}
    rule = f"{entry.permission.words} ({rule_id})"
    if not delays:
        raise Overdue(f"{group.name} still has {rule}, which nothing declares or delays: {entry}")
    # An object that makes no plan cannot tell a rule that was made by hand from the rest.
    is_unseen = not entry.managed and not any(party.has_a_plan for party in delays)
    is_unseen |= Cause.KEPT_OUT in delays.values()
    makers = [party for party in parties if party.key == entry.maker]  # it waits to hand it over
    if not (is_unseen or any(party.reports(entry.permission) for party in (*delays, *makers))):
        shown = {party.key: (cause.value, party.ready) for party, cause in delays.items()}
        raise Overdue(f"{group.name} keeps {rule}, and no object names it: {shown}")
    return delays


def _is_left_alone(owner, entry, scene):
    is_unmentioned = entry.permission.direction in manifest.directions_left_alone(owner)
    return is_unmentioned or manifest.spares(owner, entry, scene.groups)


def _is_being_retained(rule_set):
    return manifest.is_deleting(rule_set) and manifest.is_retained(rule_set, {})


def _check_shared(group, rule_id, parties):
    """A rule set cannot expire another's rule, so it must say that the rule has stayed."""
    permission, delays = group.rules[rule_id].permission, {}
    for party in parties:
        if party.is_active and party.group == group and party.may_have_expired(permission):
            delays[party] = Cause.SHARED
            was_shared = rule_id in party.ledger.declared_at_rest
            if was_shared and permission in party.reading.ends and not party.reports(permission):
                raise Overdue(f"{party.key} does not name {permission.words}: {party.ready}")
    return delays


class Party:
    """A SecurityGroup or a rule set at rest."""

    def __init__(self, key, scene, ledgers):
        self.key, self._scene, self._ledgers = key, scene, ledgers
        self.ledger = ledger = ledgers[key]
        self.body = scene.holders[key]
        self.ready = manifest.ready_of(self.body)
        self.group, self.refusal, self.is_banned = standing_of(key, scene)
        self.is_enforced = manifest.is_enforced(self.body)
        self.is_rule_set = manifest.is_rule_set(self.body)
        self.is_leaving = self.is_rule_set and manifest.is_deleting(self.body) and self.is_enforced
        self.is_active = bool(
            self.group and self.is_enforced and not (self.refusal or self.is_leaving)
        )
        own_id = self.group.id if self.group else self.body["status"].get("id", NO_GROUP)
        self.reading = ReadingAtRest(key, scene, own_id)
        self.kept = ledger.kept_by_sources(self.reading, scene)

    @property
    def has_a_plan(self):
        return not self.refusal and (self.is_enforced or not manifest.is_deleting(self.body))

    def declares(self, group, entry):
        is_ambiguous = self.is_rule_set and not self.group
        is_here = may_target(self.key, group, self._scene) if is_ambiguous else self.group == group
        if self.is_leaving or not is_here or self._is_unwelcome_in(group):
            return False
        if self.refusal and not self._answers_for(group, entry):
            return False
        if self.refusal and self.is_enforced and self._has_expired(entry):
            return False  # a spec that cannot be enforced extends nothing
        return entry.permission in self.reading.permissions

    def reports(self, permission):
        """Whether it is not Ready, and its message names the rule or is visibly cut."""
        names_it = rf"{re.escape(permission.words)}(?![\w/])|\d+ more\b"
        return self.ready.get("status") == "False" and re.search(names_it, self.ready["message"])

    def has_declared(self, group, entry):
        return group.id in self.ledger.group_ids and entry.permission in self.ledger.latest_ends

    def awaits_a_restore(self, group):
        """Whether it may keep one of the group's rules for an object that may yet be restored."""
        if group != self.group:  # it previews an adoption, which would start the wait
            return any(e.managed and self._is_for_an_absent_object(e) for e in group.rules.values())
        return any(map(self.awaits, group.rules.values()))

    def may_have_expired(self, permission):
        ends = self.ledger.earliest_ends, self.reading.ends
        return any(table.get(permission, FOREVER) <= self._scene.now for table in ends)

    def delay(self, group, rule_id):
        """The cause for which this object may keep a rule that no spec declares, if it has one."""
        entry, scene = group.rules[rule_id], self._scene
        if not self._answers_for(group, entry):
            return None
        if is_kept_out(self.key, scene):
            return Cause.KEPT_OUT
        if not self.is_enforced:
            return Cause.NOT_ENFORCED
        if f"RevokeSecurityGroup{entry.permission.direction.title()}" in scene.denied:
            return Cause.REVOKE_REFUSED
        if (has_expired := self._has_expired(entry)) and not self._was_extended(group, entry):
            return None
        if rule_id in manifest.stopped_cuts(self.body):
            return Cause.BRAKE
        if has_expired or self.is_leaving:  # so only another object's need can keep the rule
            return Cause.RESTORE if self.awaits(entry) else None
        if self.refusal and not self._is_turned_away():
            return Cause.UNENFORCEABLE
        return self._delay_while_enforced(group, rule_id) if self.group else None

    def _delay_while_enforced(self, group, rule_id):
        entry, ledger, now = group.rules[rule_id], self.ledger, self._scene.now
        permission = entry.permission
        if self.kept.get(permission, now) > now:
            return Cause.SOURCE
        was_declared = entry.managed or rule_id in manifest.declared_rule_ids(self.body)
        is_adopting = manifest.is_adopting(self.body)
        if (was_declared or is_adopting) and _overlaps(permission, self._refused()):
            return Cause.REFUSED_REPLACEMENT
        # To an adoption, every rule that its spec never had is a removal that came with the spec.
        is_inherited = is_adopting and permission not in ledger.removed_at
        paired = ledger.replacements.get(permission, ()) if was_declared or is_adopting else ()
        waited_for = (s.stand_in for s in self.reading.failing if is_inherited or s in paired)
        if _overlaps(permission, waited_for):
            return Cause.UNRESOLVED_REPLACEMENT
        return Cause.RESTORE if self.awaits(entry) else None

    def _answers_for(self, group, entry):
        """Whether the rule is this object's to remove, or one that it has declared here."""
        if self._is_unwelcome_in(group):
            return False
        if entry.maker == self.key:
            return True
        if not self.is_rule_set and self.group == group:
            maker, scene = entry.maker, self._scene
            if maker not in scene.rule_sets or lacks_consent(maker, group, scene):
                return True
        return self.has_declared(group, entry)

    def _is_turned_away(self):
        """Whether it is a rule set whose target is known, and does not take its rules."""
        return self.is_rule_set and self.refusal in ("PolicyViolation", "OwnershipConflict")

    def _is_unwelcome_in(self, group):
        return self.is_rule_set and lacks_consent(self.key, group, self._scene)

    def _has_expired(self, entry):
        """Whether the rule's time has passed by every end that the operator may have recorded."""
        permission, now = entry.permission, self._scene.now
        if not entry.managed:
            return False
        is_readable = not (manifest.is_invalid(self.body) or self.reading.failing)
        if self.refusal and is_readable and self.reading.ends.get(permission, FOREVER) <= now:
            return True
        return self.ledger.latest_ends.get(permission, entry.tagged_end) <= now

    def _was_extended(self, group, entry):
        """Whether another object gave the rule a later end."""
        others = (ledger for key, ledger in self._ledgers.items() if key != self.key)
        tables = (ledger.latest_ends for ledger in others if group.id in ledger.group_ids)
        now = self._scene.now
        return any(ends.get(entry.permission, now) > now for ends in tables)

    def _refused(self):
        """The additions that EC2, the quota or a class refuses."""
        terms = terms_on(self.key, self.group, self._scene)
        lists = self.reading.unknown_prefix_lists
        forbidden = [p for p in lists if self.is_banned or any(t.forbid(p) for t in terms)]
        present = set() if self.refusal else self.group.permissions
        return [*(self.reading.permissions - present), *forbidden]

    def awaits(self, entry):
        ledger = self.ledger
        is_unexplained = entry.permission in ledger.unrecorded and ledger.is_in_grace(
            self._scene.now
        )
        return is_unexplained and self._is_for_an_absent_object(entry)

    def _is_for_an_absent_object(self, entry):
        scene, permission = self._scene, entry.permission
        if entry.maker and entry.maker not in scene.rule_sets:
            return True
        if entry.kept_for == "SecurityGroup":
            if self.group and scene.key_of(self.group) not in (None, *scene.objects):
                return True
        elif entry.kept_for and tuple(entry.kept_for.split("/")) not in scene.rule_sets:
            return True
        peer = scene.groups.get(permission.peer)
        selected = {s.traffic for s in self.reading.sources if s.field == "groupSelector"}
        return bool(peer and not scene.owner_of(peer) and permission.traffic in selected)


def _overlaps(permission, others):
    return any(may_overlap(permission, other) for other in others)
