"""The two long lists in status, cut to what etcd can store."""

from collections.abc import Sequence
from operator import attrgetter

from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Direction, PeerKind
from sg_operator.model.stored.status import RuleStatus, Status

# etcd takes 1.5 MiB. The rest is left for conditions, tag keys and Kubernetes' own metadata.
_OBJECT_BYTES = 1_400_000
_LIST_BYTES = 300_000
_RULE_BYTES = 220  # without its description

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
    resource, rules = plan.snapshot.request.resource, plan.snapshot.rules
    room, kept_ids = _room(resource.size), {each.id for each in plan.rules.keep}
    paths = {each.rule: each.path for each in plan.desired.rules}
    foreign = {e.path for e in resource.declared.rules if e.user_id not in (None, status.owner_id)}
    declared_before = status.declared_rule_ids - kept_ids
    listed = []
    for each in sorted(rules, key=attrgetter("rule", "id")):
        if (room := room - _RULE_BYTES - _stored_bytes(each.description)) < 0:
            break
        listed.append(shown := _rule_status(each))
        shown.declared = each.managed or each.rule in paths or each.id in declared_before or None
        shown.literal = paths.get(each.rule) in foreign or None
        shown.kept, shown.expires_at = each.id in kept_ids or None, plan.ends.get(each.id)
    egress = sum(each.rule.traffic.direction is Direction.EGRESS for each in rules)
    return status.but(
        rules=listed,
        omitted_rule_count=len(rules) - len(listed) or None,
        ingress_rule_count=len(rules) - egress,
        egress_rule_count=egress,
    )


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
