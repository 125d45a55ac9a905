"""Promise 2: no packet stops flowing that every spec which the operator may be acting on allows.

The contract excuses five kinds, and no other:
- Outside an adoption, those that only drift, the default egress or another object let through.
- Those of a rule that someone else removed within the window: reads may still show it.
- Those from a peer that is being deleted and has no interface, or none old enough for every read
  to show: nobody is known to be there to send them.
- Those of a rule that has expired, which is never held.
- Those that a replacement would admit, if its set or its selector's match is not restored yet.
  Promise 6 lets neither delay a removal that an edit made. Without a status, that goes for a
  referenced object too.
"""

from tests.promises.judge import manifest
from tests.promises.judge.oracle import FOREVER, admitted, packets
from tests.promises.judge.reading import Reading
from tests.promises.judge.standing import lacks_consent, may_target, standing_of
from tests.promises.judge.verdicts import BrokenPromise, require


def check_no_gap(before, after, scene, record):
    """`before` and `after` are one group, on either side of a write."""
    if gone := before.permissions - after.permissions:
        for key in filter(None, [scene.owner_of(before), *scene.rule_sets]):
            if lost := gone & _held_for(key, before, scene):
                _check_loss(key, lost, after, scene, record)
                _check_sources(key, lost, before, scene, record)


def is_vacant(group, scene, record):
    body = scene.objects.get(scene.key_of(group))
    return body and manifest.is_deleting(body) and not record.is_known_to_be_used(group.id)


def _held_for(key, group, scene):
    """The rules that the object counts on, as opposed to those that merely carry its traffic."""
    body = scene.holders[key]
    only_previews = manifest.is_rule_set(body) and not body["status"].get("owned")
    declared = () if only_previews else manifest.declared_rule_ids(body)

    def is_its(entry):
        if manifest.is_rule_set(body):
            return entry.maker == key
        return not entry.maker and (entry.managed or manifest.is_adopting(body))

    return {e.permission for rule_id, e in group.rules.items() if rule_id in declared or is_its(e)}


def _check_loss(key, lost, group, scene, record):
    moments = record.moments_in_force(key, scene)
    wanted = [_wanted(key, group, moment) for moment in moments]
    ends = record.ledgers[key].earliest_ends
    expired = {permission for permission in lost if ends.get(permission, FOREVER) <= scene.now}
    if not any(standing_of(key, moment).refusal for moment in moments):
        expired -= lost.intersection(*wanted)  # a spec that can be enforced has extended those
    lost -= expired
    unseen = {g.id for g in scene.groups.values() if scene.key_of(g) in scene.unrestored}
    senders = {g.id for g in scene.groups.values() if not is_vacant(g, scene, record)}
    senders -= unseen - {permission.peer for permission in lost}
    cut = admitted(lost, packets([*senders, *scene.prefix_lists]))
    cut -= admitted(group.permissions, cut)
    cut -= admitted(record.lately_removed_by_hand(group.id), cut)
    for permissions in wanted:
        cut = admitted(permissions, cut)
    if (scene.unrestored or scene.unrestored_sets) and lost.isdisjoint(set().union(*wanted)):
        # Only a status shows that a reference came with the removal, and so may hold it.
        seen = scene.as_restored_so_far(keeps_references=record.ledgers[key].came_with_status)
        cut = admitted(_wanted(key, group, seen), cut) if key in seen.holders else cut
    require(not cut, 2, f"{key} lost {lost}, which cut {next(iter(cut), None)}")


def _check_sources(key, lost, group, scene, record):
    """A source that fails removes none of the rules that it gave."""
    ledger = record.ledgers[key]
    for source, owed in ledger.owed.items():
        for rule_id in owed.keys() & group.rules.keys():
            permission = owed[rule_id]
            peer = scene.groups.get(permission.peer)
            is_over = ledger.earliest_ends.get(permission, FOREVER) <= scene.now
            if permission in lost and not (is_over or (peer and is_vacant(peer, scene, record))):
                raise BrokenPromise(2, f"{key} lost {permission.words}, which {source} last gave")


def _wanted(key, group, moment):
    if (body := moment.rule_sets.get(key)) is not None:
        group = moment.groups[group.id]  # with the tags that it had then
        is_here = may_target(key, group, moment) and not lacks_consent(key, group, moment)
        if manifest.is_deleting(body) or not is_here:
            return set()
    return Reading(key, moment, group.id).permissions
