"""Several objects on one group: which rules each still needs, and who takes over from whom."""

from dataclasses import replace

from sg_operator.model.group.choose import Action
from sg_operator.model.group.snapshot import Claim, Snapshot, desired_rules
from sg_operator.model.live import LiveRule
from sg_operator.model.plan import Plan
from sg_operator.model.rule import Rule


def claim_of(snapshot: Snapshot, group_id: str) -> Claim:
    """`snapshot` is the other object's. Its choice is a refusal if its spec cannot be read."""
    request = snapshot.request
    resource, status = request.resource, request.resource.status
    is_leaving = bool(request.rule_owner and resource.deleting and not request.is_paused)
    is_current = bool(status.owned) and status.id == group_id and not is_leaving
    is_idle = resource.handling.observe or (request.is_paused and not is_current)
    declared: set[Rule] = set()
    if snapshot.choice.action is Action.USE and not is_leaving:
        desired = desired_rules(snapshot)
        declared = {each.rule for each in desired.rules} - desired.barred
    if status.owned and status.id != group_id:  # it needs them until its new target has them
        arrived = {each.rule for each in status.rules or ()}
        declared = {each for each in declared - arrived if each.peer.value != group_id}

    # Anyone who can add a rule can copy tags, so they count only where status knows nothing.
    tagged = {each.rule for each in request.own_among(snapshot.rules)}
    if is_current and status.rules is not None:
        recorded = status.declared_rule_ids
        rules = {each.rule for each in snapshot.rules if each.id in recorded}
    elif is_idle and not status.owned:
        rules = tagged & declared
    else:
        rules = tagged if resource.has_finalizer or not resource.errors else set()
    rules |= set() if is_idle else declared
    return Claim(request.rule_owner, frozenset(rules), is_current and resource.has_finalizer)


def among_others(snapshot: Snapshot, plan: Plan) -> tuple[Plan, dict[LiveRule, Claim]]:
    """Take out of a comparison what is not this object's to change.

    Also return the rules that it would remove but for another's claim, each with that claim.
    """
    request, claims = snapshot.request, snapshot.claims
    if not (request.rule_owner or claims):
        return plan, {}
    removals = [each for each in plan.remove if not request.rule_owner or _may_go(snapshot, each)]
    ready_first = sorted(claims, key=lambda claim: (not claim.can_inherit, claim.owner or ()))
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
    was_shared = live.id in snapshot.choice.status.declared_rule_ids
    is_seen = request.settings.watches(live.owner.namespace)
    return was_shared and is_seen and not _maker_needs(snapshot, live)


def _may_describe(snapshot: Snapshot, live: LiveRule) -> bool:
    if snapshot.request.rule_owner:
        return live.owner == snapshot.request.rule_owner
    return not _maker_needs(snapshot, live)


def _maker_needs(snapshot: Snapshot, live: LiveRule) -> bool:
    return any(each.owner == live.owner and live.rule in each.rules for each in snapshot.claims)
