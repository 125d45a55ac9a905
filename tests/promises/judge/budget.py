"""The brake: no more is cut without approval than the budget. Cuts are counted by packets."""

from datetime import datetime, timedelta

from tests.promises.judge import manifest
from tests.promises.judge.oracle import FOREVER, admitted, packets
from tests.promises.judge.reading import Reading
from tests.promises.judge.standing import standing_of
from tests.promises.judge.verdicts import OverBudget

_SPAN = timedelta(minutes=10)


class Budget:
    def __init__(self, size, record):
        self.size, self._record = size, record
        self._approved = set()  # the IDs of the rules and groups that an approval covered
        # For each cut that none covered, when it was first wanted. Its release came later.
        self._cuts = []

    def approve(self, key, scene):
        """An approval covers whatever the object's groups have and the object does not ask for."""
        is_deleting = manifest.is_deleting(scene.holders[key])
        for group_id in self._record.ledgers[key].group_ids & scene.groups.keys():
            rules = scene.groups[group_id].rules
            # The operator may still be acting on any of these.
            for moment in [*self._record.moments_in_force(key, scene), scene]:
                is_here = standing_of(key, moment).group == moment.groups[group_id]
                stays = is_here and not (is_deleting and key in scene.rule_sets)
                wanted = Reading(key, moment, group_id).permissions if stays else ()
                self._approved |= {
                    i for i, entry in rules.items() if entry.permission not in wanted
                }
            if is_deleting and key in scene.objects:
                self._approved.add(group_id)

    def forget_cuts(self):
        """A restored cluster need not know what the lost one cut."""
        self._cuts = []

    def check_write(self, before, scene):
        for group in before.values() if self.size else ():
            if (after := scene.groups.get(group.id)) != group:
                self._cuts += self._unapproved_cuts(group, after, scene)
        if (count := sum(wanted > scene.now - _SPAN for wanted in self._cuts)) > self.size:
            raise OverBudget(f"{count} rules were cut, and the budget is {self.size}")

    def _unapproved_cuts(self, before, after, scene):
        owner = scene.owner_of(before)
        if after is None:  # it counts as one, since the brake's count may come from a stale read
            if before.id not in self._approved:
                yield datetime.fromisoformat(scene.objects[owner]["metadata"]["deletionTimestamp"])
            return
        for rule_id in before.rules.keys() - after.rules.keys() - self._approved:
            entry = before.rules[rule_id]
            keys = {owner, entry.maker} & scene.holders.keys()
            if entry.managed and self._is_cut(entry, after, scene):
                ledgers = [self._record.ledgers[key] for key in keys]
                times = [each.removed_at.get(entry.permission, each.found_from) for each in ledgers]
                yield min(times, default=scene.now)

    def _is_cut(self, entry, group, scene):
        permission = entry.permission
        ledgers = [each for each in self._record.ledgers.values() if group.id in each.group_ids]
        ends = [ledger.earliest_ends.get(permission, FOREVER) for ledger in ledgers]
        peer = scene.groups.get(permission.peer)
        peer_object = peer and scene.objects.get(scene.key_of(peer))
        if min([entry.tagged_end, *ends]) <= scene.now:
            return False
        if peer_object and manifest.is_deleting(peer_object):
            return False
        flow = admitted([permission], packets([permission.peer]))
        return bool(flow - admitted(group.permissions, flow))
