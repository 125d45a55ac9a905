"""Several objects on one group: which rules each still needs, and who takes over from whom."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action
from sg_operator.model.group.snapshot import Claim, Snapshot, name_in_tags, tagged_for
from sg_operator.model.group.traces import Tracer
from sg_operator.model.group.wanted import desired_rules
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.plan import Plan
from sg_operator.model.rule import Rule
from sg_operator.model.stored.history import History
from sg_operator.model.stored.with_rules import ResourceWithRules


def claim_of(snapshot: Snapshot, group_id: str) -> Claim:
    """`snapshot` is the other object's. Its choice is a refusal if its spec cannot be read."""
    request = snapshot.request
    resource, status = request.resource, request.resource.status
    history = History(status)
    is_leaving = bool(request.rule_owner and resource.deleting and not request.is_paused)
    is_current = bool(status.owned) and status.id == group_id and not is_leaving
    is_idle = resource.handling.observe or (request.is_paused and not is_current)
    can_resolve = snapshot.choice.action is Action.USE and not is_leaving
    desired = desired_rules(snapshot) if can_resolve else Desired(())
    declared = {e.rule: e.expires_at for e in desired.rules if e.rule not in desired.barred}
    if status.owned and status.id != group_id:  # it needs them until its new target has them
        arrived = set(history.forms_by_id.values())
        declared = {
            rule: end
            for rule, end in declared.items()
            if rule.fingerprint not in arrived and rule.peer.value != group_id
        }
    # Anyone who can add a rule can copy tags, so they count only where status knows too little.
    tagged = (
        request.own_among(snapshot.rules) if is_leaving else tagged_for(request, snapshot.rules)
    )
    had = [live for live in snapshot.rules if is_current and live.id in history.forms_by_id]
    if is_idle and not status.owned:
        had = [live for live in tagged if live.rule in declared]
    elif status.unconfirmed or not (is_current and history.is_complete):
        had += tagged if resource.has_finalizer or not resource.errors else ()
    tracer = Tracer(replace(snapshot, choice=replace(snapshot.choice, status=status)), desired)
    rules = {
        live.rule: end
        for live in had
        for end in [tracer.trace(live).end]
        # Nobody else may touch the rules of an object that is paused or observed.
        if not (end and end <= snapshot.now)
        or (request.only_observes and live.owner == request.rule_owner)
    }
    rules = rules if is_idle else declared | rules
    can_inherit = is_current and resource.has_finalizer
    return Claim(request.rule_owner, rules, can_inherit, ended={} if is_idle else desired.expired)


def may_claim(other: ResourceWithRules, contested: Sequence[LiveRule]) -> bool:
    """A quick test, which spares working out the claims of rule sets that have other rules."""
    declared, recorded = other.declared, History(other.status).records
    return any(
        declared.may_give(live.rule)
        or live.rule.fingerprint in recorded
        or (live.owner is not None and live.owner.key[:2] == other.key[:2])
        or live.kept_for == str(other.key)
        for live in contested
    )


def awaited_claims(
    snapshot: Snapshot, is_absent: Callable[[Owner | None], bool], *, lost_crd: bool
) -> list[Claim]:
    """The claims of the objects that a restored object's rules are tagged for, if not back yet.

    With `lost_crd`, the rule sets went with their CRD, and any group waits for them.
    """
    request, now, history = snapshot.request, snapshot.now, snapshot.history
    if not (lost_crd or history.restored_at(now)):
        return []
    cluster, owner = request.owner.cluster, None if request.rule_owner else request.resource
    needs = defaultdict[Owner | None, dict[Rule, datetime | None]](dict)
    for live in snapshot.rules:
        namespace, _, name = (live.kept_for or "").partition("/")
        users: list[Owner | None] = [live.owner] if live.owner and owner else []
        users += [Owner(cluster, namespace, name) if name else None] if live.kept_for else []
        for user in users if not (live.tagged_end and live.tagged_end <= now) else ():
            needs[user][live.rule] = live.tagged_end
    return [
        Claim(user, rules, can_inherit=False, is_awaited=True)
        for user, rules in needs.items()
        if not user or (user.cluster == cluster and not withheld_consent(owner, user.namespace))
        if is_absent(user) and ((lost_crd and user) or history.awaits(name_in_tags(user), now))
    ]


def withheld_consent(owner: ResourceWithRules | None, namespace: str) -> str | None:
    """Only if a group's object is known not to accept that namespace's rules."""
    if owner is None or owner.errors or owner.key.namespace == namespace:
        return None
    if namespace in owner.declared.accepts_rules_from:
        return None
    return (
        f"the SecurityGroup {owner.key} does not accept rules from {namespace}: ask its owners to"
        " add this namespace to spec.acceptRulesFrom"
    )


def among_others(snapshot: Snapshot, plan: Plan) -> tuple[Plan, dict[LiveRule, Claim]]:
    """Take out of a comparison what is not this object's to change.

    Also return the rules that it would remove but for another's claim, each with that claim.
    """
    request, claims = snapshot.request, snapshot.claims
    if not (request.rule_owner or claims):
        return plan, {}
    removals = [each for each in plan.remove if not request.rule_owner or _may_go(snapshot, each)]
    ready_first = sorted(claims, key=lambda c: (not c.can_inherit, c.is_awaited, c.owner or ()))
    claimed = {
        each: claim
        for each in removals
        if (claim := next((claim for claim in ready_first if each.rule in claim.rules), None))
    }
    rules = replace(
        plan,
        mark=() if request.rule_owner else plan.mark,
        describe=tuple(each for each in plan.describe if _may_describe(snapshot, each.live)),
        remove=tuple(each for each in removals if each not in claimed),
        keep=plan.keep if request.rule_owner else (*plan.keep, *claimed),
    )
    return rules, claimed


def _may_go(snapshot: Snapshot, live: LiveRule) -> bool:
    """A rule set's own, or one that it shared and whose maker in this cluster has let go."""
    request = snapshot.request
    if live.owner is None or live.owner.cluster != request.owner.cluster:
        return False
    if live.owner == request.owner:
        return True
    was_shared = live.id in snapshot.history.forms_by_id
    is_seen = request.settings.watches(live.owner.namespace)
    return was_shared and is_seen and not _maker_needs(snapshot, live)


def _may_describe(snapshot: Snapshot, live: LiveRule) -> bool:
    if snapshot.request.rule_owner:
        return live.owner == snapshot.request.rule_owner
    return not _maker_needs(snapshot, live)


def _maker_needs(snapshot: Snapshot, live: LiveRule) -> bool:
    return any(each.owner == live.owner and live.rule in each.rules for each in snapshot.claims)
