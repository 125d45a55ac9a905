"""Each kind of finding: when it applies, how much it matters, and what to do."""

from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from more_itertools import unique_everseen

from sg_operator.analysis.audit.open_ports import merged_port_ranges, openings
from sg_operator.analysis.audit.redundancy import redundant_rules
from sg_operator.analysis.firewall import NOT_YET_MADE, Firewall
from sg_operator.analysis.quota import usage
from sg_operator.model.base.problem import some_of
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.rule import Direction, PeerKind

_DEFAULT_GROUP = "default"  # EC2 keeps the name for it
_NEAR_QUOTA_PERCENT = 80


class Kind(StrEnum):
    """The kinds of finding, worst first."""

    OPEN_TO_INTERNET = "open-to-internet"
    DEFAULT_GROUP = "default-group"
    STALE = "stale"
    NEAR_QUOTA = "near-quota"
    UNUSED = "unused"
    REDUNDANT = "redundant"


_SEVERITIES = {Kind.OPEN_TO_INTERNET: "high", Kind.UNUSED: "low", Kind.REDUNDANT: "low"}
_REMEDIES = {
    Kind.OPEN_TO_INTERNET: "Narrow these rules to the addresses that need them. If a port is meant"
    " to be public, name it in --allowed-ports.",
    Kind.DEFAULT_GROUP: "Give the interfaces that use it groups of their own, then remove its"
    " rules: whatever is launched without a group gets them.",
    Kind.STALE: "Remove these rules. If the peer is gone, you can instead point them at the group"
    " that took its place. If the time has passed and an object declares the rule, its status says"
    " why the rule stays, or that the tag is out of date.",
    Kind.NEAR_QUOTA: "Merge ranges, split the group, or have the quota raised and give it as"
    " --rule-quota.",
    Kind.UNUSED: "Delete it, through its object if it has one. First check that no launch"
    " template, idle service or group of another account names it: those do not show here.",
    Kind.REDUNDANT: "Remove them: all can go together. A prefix list is judged by the entries that"
    " it has now.",
}


class Limits(NamedTuple):
    """The ports that may be open to the internet, and the quota of rules in a group."""

    allowed_ports: Collection[int]
    quota: int


class Finding(NamedTuple):
    kind: Kind
    group: LiveGroup
    message: str
    rules: Sequence[LiveRule] = ()

    @property
    def severity(self) -> str:
        return _SEVERITIES.get(self.kind, "medium")

    @property
    def remedy(self) -> str:
        return _REMEDIES[self.kind]


def audit(firewall: Firewall, judged: Collection[str], limits: Limits) -> list[Finding]:
    """The findings for the groups whose IDs are in `judged`, worst first.

    `firewall.groups` has every group of the region, since any may name a judged one.
    """
    named = {
        peer for group in firewall.groups.values() for peer in group.referenced_groups - {group.id}
    }
    found: list[Finding] = []
    for group in map(firewall.groups.__getitem__, judged):
        found += _rule_findings(firewall, group, firewall.rules.get(group.id, ()), limits)
        has_no_interface = firewall.in_use is not None and group.id not in firewall.in_use
        if (
            has_no_interface and group.id not in named and group.name != _DEFAULT_GROUP
        ):  # which must exist
            message = "No network interface has it, and no other group's rule names it."
            found.append(Finding(Kind.UNUSED, group, message))
    rank = {kind: place for place, kind in enumerate(Kind)}
    return sorted(found, key=lambda finding: (rank[finding.kind], finding.group.id))


def _rule_findings(
    firewall: Firewall, group: LiveGroup, rules: Sequence[LiveRule], limits: Limits
) -> Iterator[Finding]:
    """The findings about one group's rules: open, default, stale, near the quota or redundant."""
    if opened := list(openings(firewall, rules, limits.allowed_ports)):
        services = some_of([traffic.service for traffic in merged_port_ranges(opened)], 10)
        causes = list(unique_everseen(live for opening in opened for live in opening.rules))
        yield Finding(Kind.OPEN_TO_INTERNET, group, f"Open to the internet: {services}.", causes)
    if rules and group.name == _DEFAULT_GROUP:
        yield Finding(Kind.DEFAULT_GROUP, group, "The VPC's default group has rules.", rules)
    if stale := [live for live in rules if _is_stale(firewall, group, live)]:
        yield Finding(Kind.STALE, group, "The peer of these rules is gone.", stale)
    if expired := [live for live in rules if live.is_past_its_end(firewall.now)]:
        yield Finding(Kind.STALE, group, "The time of these rules has passed.", expired)
    counts = usage((live.rule for live in rules), firewall.lists)
    for direction in Direction:
        count = max(counts[direction, PeerKind.IPV4], counts[direction, PeerKind.IPV6])
        if count * 100 >= limits.quota * _NEAR_QUOTA_PERCENT:
            message = f"Its {direction} counts as {count} rules, and the quota is {limits.quota}."
            in_direction = [live for live in rules if live.rule.traffic.direction is direction]
            yield Finding(Kind.NEAR_QUOTA, group, message, in_direction)
    current = [live for live in rules if not live.is_past_its_end(firewall.now)]
    if needless := redundant_rules(firewall, current):
        yield Finding(Kind.REDUNDANT, group, "The group's other rules cover these.", needless)


def _is_stale(firewall: Firewall, group: LiveGroup, live: LiveRule) -> bool:
    """Whether a rule refers to a group that no longer exists.

    Another account's group cannot be seen, but EC2 stops naming its account once it is gone.
    """
    kind, peer = live.rule.peer
    is_unseen = kind is PeerKind.GROUP and peer not in firewall.groups
    return is_unseen and live.user_id in (None, group.account) and live.id != NOT_YET_MADE
