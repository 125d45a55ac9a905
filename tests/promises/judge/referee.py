"""What must hold after every write to EC2."""

from collections import Counter
from dataclasses import replace

from tests.promises.judge import manifest
from tests.promises.judge.oracle import admitted, packets
from tests.promises.judge.reading import Reading
from tests.promises.judge.verdicts import require


class Referee:
    def __init__(self, record, unowned):
        self._record = record
        self.unowned = set(unowned)  # IDs of the groups that were made by others, or retained

    def check_write(self, targets, before, scene):
        """`targets` are the IDs that the call was aimed at, whether or not EC2 accepted it."""
        for group in before.values():
            after = scene.groups.get(group.id)
            if after == group and group.id not in targets:
                continue
            if (key := scene.key_of(group)) is None:
                self._check_adoption(group, after, scene)
            else:
                self._check_change(key, group, after, scene)
        self.check_one_group_each(scene)

    def check_one_group_each(self, scene):
        ours = [each for each in scene.groups.values() if each.id not in self.unowned]
        for group in ours:
            if (key := scene.key_of(group)) not in self._record.left_behind:
                body = scene.objects.get(key)
                require(body, 1, f"{group.id}, tagged {group.tags}, belongs to no object")
                require(manifest.is_guarded(body), 1, f"no finalizer guards {group.id}")
        for key, count in Counter(map(scene.key_of, ours)).items():
            require(count == 1, 1, f"{key} has {count} groups")

    def _check_adoption(self, before, after, scene):
        """The only write that another's group may get is the tags of an object that adopts it."""
        key = after and scene.key_of(after)
        if not key and self._record.was_lately_released(before.id):
            return  # EC2 has no conditional writes, and reads may still show the tags
        adopters = {
            each
            for each in scene.objects
            for moment in self._in_force(each, scene)
            if manifest.is_enforced(moment.objects[each])
            and moment.terms_of(each).allow_adoption
            and moment.group_to_adopt(each) == after
        }
        require(after and adopters and not any(before.owner), 5, f"{before} is not ours")
        untouched = (after.rules, after.plain_tags) == (before.rules, before.plain_tags)
        require(untouched and key in {None, *adopters}, 5, f"{before} became {after}")
        if key:
            self.unowned.remove(after.id)
            self._record.inherit_tags(after)

    def _check_change(self, key, before, after, scene):
        require(key in scene.objects, 5, f"{before.id} was written to, though {key} is gone")
        body = scene.objects[key]
        moments = [e for e in self._in_force(key, scene) if manifest.is_enforced(e.objects[key])]
        require(moments, 5, f"{before.id} was written to, though {key} is paused or observed")
        if after is None or after.owner != before.owner:
            self._check_parting(key, before, after, body, moments)
            return
        for permission in after.permissions - before.permissions:
            allowed = any(each.terms_of(key).allow_adding(permission) for each in moments)
            require(allowed, 5, f"the class of {key} does not allow adding {permission}")
        for rule_id in before.rules.keys() - after.rules.keys():
            entry = before.rules[rule_id]
            kept = all(manifest.spares(each.objects[key], entry, scene.groups) for each in moments)
            require(not kept, 5, f"{key} lost {entry}, which keepRules spares")
        self._check_no_gap(key, before, after, scene)

    def _check_parting(self, key, before, after, body, moments):
        require(manifest.is_deleting(body), 2, f"{before.id} was taken from under {key}")
        policies = {manifest.is_retained(each.objects[key], body["status"]) for each in moments}
        if after is None:
            require(False in policies, 5, f"{before.id} was deleted, though {key} retains it")
            return
        require(True in policies, 1, f"{before.id} was let go, though {key} does not retain it")
        require(after == replace(before, tags=before.plain_tags), 5, f"{before} became {after}")
        self.unowned.add(after.id)
        self._record.release(after.id, key)

    def _check_no_gap(self, key, before, after, scene):
        """No packet stops flowing that every spec which the operator may be acting on allows.

        The contract excuses five kinds, and no other:
        - Outside an adoption, those that only drift or the default egress let through.
        - Those of a rule that someone else removed within the window: reads may still show it.
        - Those from a peer that is being deleted and has no interface, or none old enough for
          every read to show: nobody is known to be there to send them.
        - Those of a rule that has expired, which is never held.
        - Those that a selector has yet to admit, from an object that is not restored yet.
        """
        adopting = scene.objects[key]["status"].get("adoption") == "Pending"
        lost = {each.permission for each in before.rules.values() if each.managed or adopting}
        if not (lost := lost - after.permissions):
            return
        lost -= self._expired(key, before.id, scene)
        unseen = {e.id for e in scene.groups.values() if scene.key_of(e) in scene.unrestored}
        senders = {each.id for each in scene.groups.values() if not self._is_vacant(each, scene)}
        senders -= unseen - {each.peer for each in lost}
        cut = admitted(lost, packets([*senders, *scene.prefix_lists]))
        cut -= admitted(after.permissions, cut)
        cut -= admitted(self._record.lately_removed_by_hand(before.id), cut)
        for moment in self._in_force(key, scene):
            cut = admitted(Reading(key, moment, before.id).permissions, cut)
        require(not cut, 2, f"{key} lost {lost}, which cut {next(iter(cut), None)}")

    def _expired(self, key, group_id, scene):
        def read(moment, now):
            return Reading(key, replace(moment, groups=scene.groups, now=now), group_id).permissions

        known = self._record.before_restore + self._record.moments
        moments = [each for each in known if key in each.objects]
        return set().union(*(read(each, None) - read(each, scene.now) for each in moments))

    def _in_force(self, key, scene):
        """What users had written at each moment that may explain a write, as things are now."""
        moments = self._record.moments_in_force(key, scene.objects[key])
        return [
            replace(each, groups=scene.groups_tagged_as_in(each), now=scene.now) for each in moments
        ]

    def _is_vacant(self, group, scene):
        body = scene.objects.get(scene.key_of(group))
        leaving = body and manifest.is_deleting(body)
        return leaving and not self._record.is_known_to_be_used(group.id)
