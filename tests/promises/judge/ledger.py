"""What one object's specs and sources have said over time, which promise 6 rests on.

The judge cannot know which of these states the operator saw. So a ledger keeps all that the
operator may have seen, and narrows that whenever the operator is known to have caught up.
"""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from math import inf

from tests.promises.judge import manifest
from tests.promises.judge.oracle import FOREVER, may_overlap
from tests.promises.judge.reading import NO_GROUP, ReadingAtRest, WidestReading
from tests.promises.judge.standing import lacks_consent, may_target, standing_of

RESTORE_GRACE = timedelta(minutes=30)


class Ledger:
    def __init__(self):
        self.group_ids = set()  # where it may have rules
        self.latest_ends, self.earliest_ends = {}, {}  # by permission, for all that it declared
        self.gave = defaultdict(dict)  # by source and permission, the end of the address itself
        self.replacements = defaultdict(set)  # by removed permission: sources that came with that
        self.removed_at = {}  # by permission, when it first stopped being wanted
        self.unrecorded = set()  # the permissions that it found in EC2, with no status for them
        self.found_from = self.found_by = None  # the bounds of when it found those
        self.declared_at_rest = set()  # the IDs of the rules that it declared at the last rest
        self.owed = {}  # by source: the rules that it has given, or kept, ever since the last rest
        self._uid = self._generation = self._group_id = self._first_status = None
        self._is_finding = False  # no status shows yet that it has looked at its rules
        self._permissions, self._kept, self._sources = set(), set(), set()  # as last observed
        # What no status shows that the operator has seen, each with the generation that has it.
        self._new_sources, self._new_removals = {}, {}

    def observe(self, key, scene, moments, stale_scenes):
        body = scene.holders[key]
        group = standing_of(key, scene).group
        is_new_group = group and key in scene.objects and group.id not in self.group_ids
        if body["metadata"]["uid"] != self._uid or is_new_group:
            self._uid, self._is_finding = body["metadata"]["uid"], True
            self.found_from, self.found_by, self.declared_at_rest = scene.now, None, set()
            self._first_status = body["status"]
            self._find_rules(key, scene)
        is_leaving = manifest.is_deleting(body) or not group or group.id != self._group_id
        if is_leaving or (key in scene.rule_sets and lacks_consent(key, group, scene)):
            self.owed = {}
        if not manifest.is_invalid(body):
            self._read_spec(key, scene, group, [*moments, *stale_scenes])
            for stale in stale_scenes if key in scene.rule_sets else ():
                self.group_ids |= {g.id for g in stale.groups.values() if may_target(key, g, scene)}
        self._note_status(body, scene.now)

    def came_to_rest(self, key, scene):
        body, standing = scene.holders[key], standing_of(key, scene)
        groups = [group for group in scene.groups.values() if group.id in self.group_ids]
        present = {permission for group in groups for permission in group.permissions}
        self._keep_only(present)
        if standing.refusal or not (standing.group and manifest.is_enforced(body)):
            return
        group = standing.group
        reading = ReadingAtRest(key, scene, group.id)
        self.group_ids = {group.id, *body["status"].get("formerIDs", ())}
        self._is_finding, self.found_by = False, self.found_by or scene.now
        self._new_sources, self._new_removals = {}, {}
        kept = self.kept_by_sources(reading, scene)
        for source in self.gave.keys() - set(reading.failing):
            answer, gave = reading.sources.get(source), self.gave.pop(source)
            if answer:
                orphans = {p: end for p, end in gave.items() if is_orphan(p.peer, scene)}
                self.gave[source] = answer.gives | (orphans if _selects(source) else {})
        if len(self.group_ids) == 1:
            self._keep_only(present & {*reading.permissions, *kept, *self._shown(body, group)})
            for permission in reading.permissions - kept.keys():
                end = self.latest_ends[permission] = reading.ends[permission]
                self.earliest_ends[permission] = end
                self.replacements.pop(permission, None)
                self.removed_at.pop(permission, None)
                self.unrecorded.discard(permission)
        self._note_owed(group, reading, None if key in scene.objects else key)
        rules = group.rules.items()
        self.declared_at_rest = {i for i, entry in rules if entry.permission in reading.permissions}

    def kept_by_sources(self, reading, scene):
        """By permission, the end of each rule of a failing source, or of a selector's orphan."""
        kept = {}
        for source, answer in reading.sources.items():
            for permission, own_end in self.gave.get(source, {}).items():
                if answer.fails or (_selects(source) and is_orphan(permission.peer, scene)):
                    end = min(own_end, answer.end)
                    kept[permission] = max(end, kept.get(permission, end))
        return kept

    @property
    def came_with_status(self):
        return "rules" in self._first_status

    def is_in_grace(self, now):
        """Whether less than 30 minutes may have passed since it found its rules."""
        return self.found_by is None or now < self.found_by + RESTORE_GRACE

    def _note_owed(self, group, reading, maker):
        made = {i: e.permission for i, e in group.rules.items() if e.managed and e.maker == maker}
        for source, answer in reading.sources.items():
            given = {i: permission for i, permission in made.items() if permission in answer.gives}
            self.owed[source] = self.owed.get(source, {}) | given

    def _narrow_owed(self, scene, reading):
        """A source owes a rule until it leaves the spec, or answers without that rule."""
        for source in self.owed.keys() - reading.sources.keys():
            del self.owed[source]
        for source, owed in self.owed.items():
            if not (answer := reading.sources[source]).fails:
                # After a restore, nothing shows that the selector gave an orphan's rule.
                keeps_orphans = _selects(source) and not self._is_finding
                self.owed[source] = {
                    rule_id: permission
                    for rule_id, permission in owed.items()
                    if permission in answer.gives
                    or (keeps_orphans and is_orphan(permission.peer, scene))
                }

    @staticmethod
    def _shown(body, group):
        """The rules that may still be its business though it does not want them."""
        shown = manifest.declared_rule_ids(body)
        return {e.permission for i, e in group.rules.items() if e.managed or i in shown}

    def _keep_only(self, permissions):
        tables = self.latest_ends, self.earliest_ends, self.replacements, self.removed_at
        for table in (*tables, *self.gave.values()):
            for permission in table.keys() - permissions:
                del table[permission]
        self.unrecorded &= permissions

    def _find_rules(self, key, scene):
        """Without a record, a rule's tag tells its end."""
        is_rule_set = manifest.is_rule_set(scene.holders[key])
        groups = scene.groups_with_rules_of(key) if is_rule_set else [scene.group_of(key)]
        for group in filter(None, groups):
            self.group_ids.add(group.id)
            for entry in group.rules.values():
                if entry.maker == key if is_rule_set else entry.managed:
                    self.unrecorded.add(entry.permission)
                    if is_rule_set or not entry.maker:
                        self._note_end(entry.permission, entry.tagged_end)

    def _read_spec(self, key, scene, group, moments):
        body = scene.holders[key]
        own_id = group.id if group else body["status"].get("id", NO_GROUP)
        reading = WidestReading(key, scene, own_id)
        if manifest.is_rule_set(body):
            self.group_ids |= {g.id for g in scene.groups.values() if may_target(key, g, scene)}
        self._note_gifts(reading)
        self._narrow_owed(scene, reading)
        if any(source.field == "groupTags" for source in reading.sources.keys() - self._sources):
            for moment in moments:  # a stale read can show the tags that groups had before
                stale = replace(scene, groups=scene.groups_tagged_as_in(moment))
                self._note_gifts(WidestReading(key, stale, own_id))
        for source in reading.sources if self._is_finding else ():
            for permission in self.unrecorded:
                if permission.traffic == source.traffic:
                    end = self.latest_ends.get(permission, FOREVER)
                    self.gave[source].setdefault(permission, end)
        kept = self.kept_by_sources(reading, scene)
        for permission, end in kept.items():
            self._note_end(permission, end)
        for source in reading.ended.keys() - reading.sources.keys():  # what it gave ends with it
            for permission in self.gave.get(source, ()):
                self._note_end(permission, reading.ended[source])
        self._note_changes(body, reading, set(kept), own_id, scene.now)

    def _note_gifts(self, reading):
        for source, answer in reading.sources.items():
            gave = self.gave[source]
            for permission, end in answer.gives.items():
                gave[permission] = max(end, gave.get(permission, end))
        for permission, end in reading.ends.items():
            self._note_end(permission, end)

    def _note_end(self, permission, end):
        self.latest_ends[permission] = max(end, self.latest_ends.get(permission, end))
        self.earliest_ends[permission] = min(end, self.earliest_ends.get(permission, end))

    def _note_changes(self, body, reading, kept, group_id, now):
        """Pair each removal with the sources that one reconcile may have first seen with it."""
        generation = body["metadata"]["generation"]
        has_moved = manifest.is_rule_set(body) and self._group_id not in (None, NO_GROUP, group_id)
        # No status tells when the operator saw a change that was not an edit of this object.
        seen_with = generation if generation != self._generation else inf
        is_leaving = manifest.is_deleting(body) and manifest.is_rule_set(body)
        permissions, sources = set() if is_leaving else reading.permissions, set(reading.sources)
        removed = (self._permissions - permissions) | (self._kept - kept)
        removed |= self._permissions | self._kept if has_moved else set()
        # A hold passes to what replaces the rule or the source that it was for.
        departed = [*removed, *(source.stand_in for source in self._sources - sources)]
        passed_on = {p for p in self.removed_at if any(may_overlap(p, each) for each in departed)}
        for permission in removed | passed_on:
            self.removed_at.setdefault(permission, now)
            self._new_removals[permission] = max(seen_with, self._new_removals.get(permission, 0))
        for source in sources if has_moved else sources - self._sources:
            self._new_sources[source] = seen_with
        for permission in self._new_removals:
            self.replacements[permission] |= self._new_sources.keys()
        self._permissions, self._kept, self._sources = permissions, kept, sources
        self._generation, self._group_id = generation, group_id

    def _note_status(self, body, now):
        """A status that reports on the rules of a generation shows that a reconcile saw it."""
        status, ready = body["status"], manifest.ready_of(body)
        is_about_rules = ready.get("reason") == "Synced" or (
            ready.get("reason") == "ReferenceNotFound" and "spec.target" not in ready["message"]
        )
        is_its_own = status.get("conditions") != self._first_status.get("conditions")  # or restored
        if is_about_rules and is_its_own and status.get("mode") == "Enforce" and "id" in status:
            seen = ready["observedGeneration"]
            self._is_finding, self.found_by = False, self.found_by or now
            self._new_sources = {s: g for s, g in self._new_sources.items() if g > seen}
            self._new_removals = {p: g for p, g in self._new_removals.items() if g > seen}


def is_orphan(group_id, scene):
    """Whether the group has this cluster's tags and no object."""
    group = scene.groups.get(group_id)
    return bool(group and scene.key_of(group) and not scene.owner_of(group))


def _selects(source):
    return source.field == "groupSelector"
