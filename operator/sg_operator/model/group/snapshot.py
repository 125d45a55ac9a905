"""Everything that a plan is made from, and the rules that it makes desired."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import Selector
from sg_operator.model.desired import (
    Desired,
    DesiredRule,
    Directory,
    Subject,
    keeping_unrestored,
    new_literal_peers,
    resolve,
    selected_earlier,
    without_peers,
)
from sg_operator.model.group.choose import Choice
from sg_operator.model.group.request import Request
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.rule import DEFAULT_EGRESS, SELF


@dataclass(frozen=True, slots=True)
class Peers:
    """What is known of the groups that an object's rules name."""

    directory: Directory
    # Groups that a selector may have matched earlier, or why one cannot be read.
    groups: Mapping[str, LiveGroup | Problem] = field(default_factory=dict)
    missing: frozenset[str] = frozenset()  # asked for by a preview, since Enforce just tries
    is_empty: Callable[[str], bool] = lambda _: False  # deleted, or unused and being deleted


@dataclass(frozen=True, slots=True)
class Snapshot:
    request: Request
    choice: Choice
    peers: Peers
    account: str = ""
    rules: Sequence[LiveRule] = ()
    may_be_stale: bool = False  # the rules may predate a write that this process does not know of


def rules_of_new_group(dual_stack: bool) -> list[LiveRule]:
    return [LiveRule(SELF.value, rule) for rule in DEFAULT_EGRESS[: 2 if dual_stack else 1]]


def desired_rules(snapshot: Snapshot) -> Desired:
    request, choice, peers = snapshot.request, snapshot.choice, snapshot.peers
    declared, group = request.declared, choice.group
    live, group_id = (snapshot.rules, group.id) if group else ((), SELF.value)
    subject = Subject(request.resource.key, group_id, choice.name, snapshot.account, request.region)
    desired = resolve(declared.rules, subject, peers.directory)
    if request.resource.deleting:  # so it gives up even its literal rules to a peer that is going
        staying = [each for each in desired.rules if not peers.is_empty(each.rule.peer.value)]
        desired = replace(desired, rules=staying)
    if group:
        desired = _keeping_selected(desired, snapshot, group)
    if peers.missing:
        doubtful = new_literal_peers(declared, desired, live, snapshot.account)
        desired = without_peers(desired, doubtful & peers.missing)
    return request.permit.in_vpc(choice.vpc_id).restrict(desired, live, declared.keep)


def _keeping_selected(desired: Desired, snapshot: Snapshot, group: LiveGroup) -> Desired:
    """A selector's rule stays unless its peer is known to match no longer."""
    peers, declared = snapshot.peers, snapshot.request.declared.rules
    earlier: list[tuple[LiveRule, Selector]] = []
    readable: dict[str, LiveGroup] = {}
    unreadable: dict[LiveRule, Problem] = {}
    for live, selector in selected_earlier(declared, desired, snapshot.rules):
        peer = peers.groups.get(live.rule.peer.value)
        if isinstance(peer, Problem):
            unreadable[live] = peer
        elif not peers.is_empty(live.rule.peer.value):
            earlier.append((live, selector))
            readable |= {peer.id: peer} if peer else {}
    if not (earlier or unreadable):
        return desired
    desired = keeping_unrestored(desired, earlier, readable, group, peers.directory)
    return replace(
        desired,
        rules=[*desired.rules, *(DesiredRule(e.rule, e.description) for e in unreadable)],
        violations=sorted(set(unreadable.values())),
        barred=frozenset(each.rule for each in unreadable),
    )


def out_of_reach(group_id: str, account: str) -> Problem:
    return Problem(
        Reason.REFERENCE_NOT_FOUND,
        f"The rule for {group_id} stays, since no class reaches its account, {account}, to tell"
        " whether a selector should match it. Restore that class, or revoke the rule by hand.",
    )
