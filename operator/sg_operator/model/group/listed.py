"""The two long lists in status, cut to what etcd can store."""

from collections.abc import Sequence
from operator import attrgetter

from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Direction, PeerKind
from sg_operator.model.stored.status import RuleSource, RuleStatus, Status

# etcd takes 1.5 MiB. The rest is left for conditions, tag keys and Kubernetes' own metadata.
_OBJECT_BYTES = 1_400_000
_LIST_BYTES = 300_000
_RULE_BYTES = 220  # without its texts
_SOURCE_BYTES = 60

_PEER_FIELDS = {
    PeerKind.IPV4: "cidr_ipv4",
    PeerKind.IPV6: "cidr_ipv6",
    PeerKind.PREFIX_LIST: "prefix_list_id",
    PeerKind.GROUP: "referenced_group_id",
}


def with_pending(status: Status, lines: Sequence[str], object_bytes: int) -> Status:
    room = _room(object_bytes)
    listed: list[str] = []
    for line in lines:
        if (room := room - _stored_bytes(line)) < 0:
            listed.append(f"and {len(lines) - len(listed)} more")
            break
        listed.append(line)
    return status.but(pending_changes=listed or None)


def with_rules(status: Status, plan: GroupPlan) -> Status:
    """A rule set lists only the rules that it made or counts on."""
    request, rules = plan.snapshot.request, plan.snapshot.rules
    resource, owner = request.resource, request.rule_owner
    if owner:
        rules = [*request.own_among(rules), *plan.shared]
    room, kept_ids = _room(resource.size), {each.id for each in plan.rules.keep}
    paths = {each.rule: each.path for each in plan.desired.rules}
    foreign = {e.path for e in resource.declared.rules if e.user_id not in (None, status.owner_id)}
    declared_before = status.declared_rule_ids - kept_ids
    listed = []
    for each in sorted(rules, key=attrgetter("rule", "id")):
        end, sources = plan.terms.get(each.id) or (None, {})
        texts = each.description, str(each.owner or ""), *sources
        room -= _RULE_BYTES + _SOURCE_BYTES * len(sources) + sum(map(_stored_bytes, texts))
        if room < 0:
            break
        listed.append(shown := _rule_status(each))
        if each.owner != owner:
            shown.shared, shown.rule_set = bool(owner) or None, each.owner and str(each.owner)
        declared = _is_declared(plan, each, each.id in declared_before, status.rules is None)
        shown.declared, shown.literal = declared or None, paths.get(each.rule) in foreign or None
        shown.kept, shown.expires_at = each.id in kept_ids or None, end
        shown.given_by = [RuleSource(*source) for source in sorted(sources.items())] or None
    egress = sum(each.rule.traffic.direction is Direction.EGRESS for each in rules)
    return status.but(
        rules=listed,
        omitted_rule_count=len(rules) - len(listed) or None,
        ingress_rule_count=len(rules) - egress,
        egress_rule_count=egress,
    )


def _is_declared(plan: GroupPlan, live: LiveRule, was: bool, is_first_list: bool) -> bool:
    """Other objects on the group go by this, so a rule set's record never rests on tags alone."""
    request = plan.snapshot.request
    if request.rule_owner and request.resource.handling.observe and not is_first_list:
        return was
    if live.owner != request.rule_owner:
        return plan.relies_on(live) and live.rule not in plan.desired.barred
    by_tag = live.managed and (is_first_list or not request.rule_owner)
    return by_tag or was or plan.relies_on(live)


def _room(object_bytes: int) -> int:
    """What each of the two long lists may take beside the `object_bytes` that the user wrote."""
    return min(_LIST_BYTES, (_OBJECT_BYTES - object_bytes) // 2)


def _stored_bytes(text: str) -> int:
    return len(text.replace("&", r"\u0026").encode())  # as Go writes JSON


def _rule_status(live: LiveRule) -> RuleStatus:
    (direction, protocol, first, last), (kind, peer) = live.rule
    shown = RuleStatus(live.id, direction is Direction.EGRESS, protocol, first, last)
    setattr(shown, _PEER_FIELDS[kind], peer)
    shown.description = live.description or None
    return shown
