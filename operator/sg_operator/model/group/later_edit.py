"""The removals that an edit has called into question while a reconcile was waiting.

A plan rests on the spec with which its reconcile began, and on other objects' latest specs. So a
rule that passes between two objects can look unwanted, though one of them wanted it all along.
"""

from collections.abc import Hashable
from operator import attrgetter

from more_itertools import map_reduce

from sg_operator.model.declared import DeclaredRule, Reference
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import SELF, Peer, PeerKind
from sg_operator.model.stored.with_rules import ResourceWithRules


def wanted_again(plan: GroupPlan, latest: ResourceWithRules | None) -> set[LiveRule]:
    """The plan's removals that a new or renewed entry of the object's latest spec may stand for.

    They are left to the reconcile that the edit has queued. An expired rule is left only for an
    entry that names its peer outright, or that gave the rule.
    """
    planned, now = plan.snapshot.request.resource, plan.snapshot.now
    if latest is None or not latest.was_edited_since(planned):
        return set()
    earlier = planned.declared.rules if planned.declared.target == latest.declared.target else ()
    ends_before = map_reduce(earlier, _access, attrgetter("expires_at"))
    edited = [
        entry
        for entry in latest.declared.rules
        if entry.expires_at not in ends_before.get(_access(entry), ())
        and not (entry.expires_at and entry.expires_at <= now)
    ]
    named = set(map(_access, edited))
    renewed = {source for source, entry in plan.desired.ended.items() if _access(entry) in named}
    resolved = set(map(_access, plan.snapshot.in_force)) if earlier else set()
    new = (entry for entry in edited if _access(entry) not in resolved)
    kinds = {(entry.traffic, kind) for entry in new for kind in _kinds_resolved_from(entry)}
    return {
        live
        for live in plan.removals()
        if live.rule in named
        or renewed & _sources_on_record(plan, live)
        or ((live.rule.traffic, live.rule.peer.kind) in kinds and not plan.has_expired(live))
    }


def _access(entry: DeclaredRule) -> Hashable:
    """What an entry allows, whatever its end. For a literal peer, that equals its rule."""
    return entry.traffic, entry.peer


def _sources_on_record(plan: GroupPlan, live: LiveRule) -> set[str]:
    record = plan.snapshot.history.record_of(live)
    return {giver.source for giver in (record and record.given_by) or ()}


def _kinds_resolved_from(entry: DeclaredRule) -> set[PeerKind]:
    """The kinds of peer that an entry may turn out to give, unless it names its peer outright."""
    if entry.peer == SELF or isinstance(entry.peer, Reference):
        return {PeerKind.GROUP}
    return set() if isinstance(entry.peer, Peer) else set(entry.peer.gives)
