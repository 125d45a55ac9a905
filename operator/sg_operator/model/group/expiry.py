"""When each live rule is to go."""

from collections.abc import Mapping
from datetime import datetime

from sg_operator.model.desired import Desired
from sg_operator.model.group.snapshot import Snapshot


def rule_ends(snapshot: Snapshot, desired: Desired) -> Mapping[str, datetime]:
    """By rule ID, for those that expire. Status stands in for a set or lookup that is missing."""
    status, resource = snapshot.choice.status, snapshot.request.resource
    is_dated = any(each.expires_at for each in status.rules or ())
    if not (desired.next_expiry or desired.expired or is_dated):
        return {}
    recorded = {each.id: each.expires_at for each in status.rules or () if each.declared}
    # An edit may have moved a date, so only those recorded for this spec can be relied on.
    reliable = recorded if status.observed_generation == resource.generation else {}
    wanted = {each.rule: each.expires_at for each in desired.rules}
    in_doubt = {(each.rule.traffic, kind) for each in desired.unresolved for kind in each.gives}
    ends = {}
    for live in snapshot.rules:
        end = wanted.get(live.rule, desired.expired.get(live.rule) or reliable.get(live.id))
        if end is None:
            continue
        # What is missing may declare the same rule for good, unless status shows that it did not.
        was_dated = recorded.get(live.id, end > snapshot.now)
        if was_dated or (live.rule.traffic, live.rule.peer.kind) not in in_doubt:
            ends[live.id] = end
    return ends
