"""The removals that an edit has called into question while a reconcile was waiting.

A plan rests on the spec with which its reconcile began, and on other objects' latest specs. So a
rule that passes between two objects can look unwanted, though one of them wanted it all along.
"""

from collections.abc import Hashable

from sg_operator.model.declared import DeclaredRule, Reference
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import SELF, Peer, PeerKind
from sg_operator.model.stored.with_rules import ResourceWithRules


def wanted_again(plan: GroupPlan, latest: ResourceWithRules | None) -> set[LiveRule]:
    """The plan's removals that a new or renewed entry of the object's latest spec may stand for.

    They are left to the reconcile that the edit has queued. An expired rule is left only for an
    entry that names its peer outright.
    """
    planned, now = plan.snapshot.request.resource, plan.snapshot.now
    if latest is None or not latest.was_edited_since(planned):
        return set()
    old = {_meaning(planned, entry) for entry in planned.declared.rules}
    new = (entry for entry in latest.declared.rules if _meaning(latest, entry) not in old)
    in_force = (entry for entry in new if not (entry.expires_at and entry.expires_at <= now))
    named, kinds = set[Hashable](), set[Hashable]()
    for entry in in_force:
        named.add((entry.traffic, entry.peer))
        kinds.update((entry.traffic, kind) for kind in _kinds_resolved_from(entry))
    return {
        live
        for live in plan.removals()
        if live.rule in named
        or ((live.rule.traffic, live.rule.peer.kind) in kinds and not plan.has_expired(live))
    }


def _meaning(resource: ResourceWithRules, entry: DeclaredRule) -> Hashable:
    return resource.declared.target, entry.traffic, entry.peer, entry.expires_at


def _kinds_resolved_from(entry: DeclaredRule) -> set[PeerKind]:
    """The kinds of peer that an entry may turn out to give, unless it names its peer outright."""
    if entry.peer == SELF or isinstance(entry.peer, Reference):
        return {PeerKind.GROUP}
    return set() if isinstance(entry.peer, Peer) else set(entry.peer.gives)
