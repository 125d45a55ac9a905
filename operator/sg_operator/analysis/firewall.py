"""The snapshot that `reach` and `audit` judge: as it is, or as manifests would leave it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from sg_operator.model.base.names import EXPIRY_TAG
from sg_operator.model.desired import latest
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveGroup, LivePrefixList, LiveRule, expiry_tag_for
from sg_operator.model.rule import SELF, Peer, PeerKind, Rule

NOT_YET_MADE = ""  # the ID of a rule that the manifests would add


@dataclass(frozen=True)
class Firewall:
    groups: Mapping[str, LiveGroup]
    rules: Mapping[str, Sequence[LiveRule]]  # of the groups that are judged, if they were read
    entries: Mapping[str, Sequence[Peer]] = field(default_factory=dict)  # of the lists read
    lists: Mapping[str, LivePrefixList] = field(default_factory=dict)
    in_use: frozenset[str] | None = None  # the groups that an interface has, if that was read
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def pieces(self, rule: Rule) -> list[Rule]:
        """A prefix list that has been read gives one rule for each entry."""
        entries = self.entries.get(rule.peer.value)
        return [rule] if entries is None else [Rule(rule.traffic, each) for each in entries]


class Applied(NamedTuple):
    """A group once the manifests are applied."""

    group: LiveGroup
    rules: Sequence[LiveRule]
    key: str | None  # of its object in the manifests; an observer's is in no tag


def after_plans(group: LiveGroup, plans: Sequence[GroupPlan]) -> Applied:
    """`plans` are those of the group's object and of its rule sets. Observers change nothing."""
    enforced = [each for each in plans if not each.snapshot.request.only_observes]
    removed = {live.rule for each in enforced for live in each.rules.remove}
    tags, rules = dict(group.tags), {}
    for plan in plans:
        is_new = plan.snapshot.choice.group is None  # so its default egress has no ID yet
        for live in (each for each in plan.snapshot.rules if each.rule not in removed):
            rules[live.rule] = live._replace(id=NOT_YET_MADE) if is_new else live
    new_ends: dict[Rule, list[datetime | None]] = {}
    for plan in enforced:
        request = plan.snapshot.request
        for live in _whose_end_it_sets(plan):
            if live.rule in rules:
                end = expiry_tag_for(plan.end_among_all(live))
                rules[live.rule] = rules[live.rule]._replace(managed=True, expiry_tag=end)
        for new in plan.rules.add:
            itself = Peer(PeerKind.GROUP, group.id)
            rule = new.rule._replace(peer=itself) if new.rule.peer == SELF else new.rule
            added = LiveRule(NOT_YET_MADE, rule, new.description, True, new.user_id)
            rules.setdefault(rule, added._replace(owner=request.rule_owner))
            new_ends.setdefault(rule, []).append(new.expires_at)
        if not request.rule_owner:
            kept = {key: text for key, text in tags.items() if key not in plan.tags.remove}
            tags = {**kept, **plan.tags.put, **request.owner.tags}
    for rule, ends in new_ends.items():
        rules[rule] = rules[rule]._replace(expiry_tag=expiry_tag_for(latest(ends)))
    peers = frozenset(peers_of(rules.values(), PeerKind.GROUP))
    requests = (each.snapshot.request for each in plans)
    key = next((str(each.resource.key) for each in requests if not each.rule_owner), None)
    return Applied(replace(group, tags=tags, referenced_groups=peers), list(rules.values()), key)


def _whose_end_it_sets(plan: GroupPlan) -> list[LiveRule]:
    """The live rules that a plan retags, and those that it is yet to mark as managed."""
    retagged = [retag.live for retag in plan.retags if retag.key == EXPIRY_TAG]
    if plan.snapshot.request.rule_owner:
        return retagged
    unmarked = (live for live in plan.snapshot.rules if not live.managed)
    return [*retagged, *filter(plan.relies_on, unmarked)]


def peers_of(rules: Iterable[LiveRule], kind: PeerKind) -> set[str]:
    return {each.rule.peer.value for each in rules if each.rule.peer.kind is kind}
