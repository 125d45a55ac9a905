"""Everything that a plan is made from, and the rules that it makes desired."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import Declared, DeclaredRule, KeepRule, Selector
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
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.request import Request
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.lookup import Answers, PrefixListName
from sg_operator.model.policy.guardrails import Facts
from sg_operator.model.policy.permit import Permit
from sg_operator.model.rule import DEFAULT_EGRESS, SELF, Peer, PeerKind, Rule


@dataclass(frozen=True, slots=True)
class Peers:
    """What is known of the groups that an object's rules name."""

    directory: Directory
    # Groups that a selector may have matched earlier, or why one cannot be read.
    groups: Mapping[str, LiveGroup | Problem] = field(default_factory=dict)
    missing: frozenset[str] = frozenset()  # asked for by a preview, since Enforce just tries
    is_empty: Callable[[str], bool] = lambda _: False  # deleted, or unused and being deleted
    answers: Answers = field(default_factory=dict)
    # For keepRules, by group ID. None is a name that EC2 does not show, and may yet.
    names: Mapping[str, str | None] = field(default_factory=dict)
    problems: Sequence[Problem] = ()  # met in reading those names
    # True for a group that is not in `groups` because it had an object, which has since gone.
    lost_its_object: Callable[[str], bool] = lambda _: False


class Claim(NamedTuple):
    """The rules that another object needs in the same group."""

    owner: Owner | None  # None is the group's own object
    rules: frozenset[Rule]
    can_inherit: bool  # it has its finalizer and its record of the group, so it would forget none


@dataclass(frozen=True, slots=True)
class Snapshot:
    request: Request
    choice: Choice
    peers: Peers
    now: datetime
    account: str = ""
    rules: Sequence[LiveRule] = ()
    may_be_stale: bool = False  # the rules may predate a write that this process does not know of
    claims: Sequence[Claim] = ()
    may_hide_rules: bool = False  # a rule set may have made a rule that the read does not show
    leaving: Desired | None = None  # for a rule set's former target: no rules, but what holds them

    @property
    def keep(self) -> list[KeepRule]:
        entries = self.request.declared.keep
        return [each for entry in entries for each in entry.for_peers(self.peers.names)]

    @property
    def in_force(self) -> list[DeclaredRule]:
        return [each for each in self.request.declared.rules if each.is_in_force(self.now)]

    @property
    def permits(self) -> list[Permit]:
        return [self.request.permit.in_vpc(self.choice.vpc_id), *self.choice.limits]

    @property
    def facts(self) -> Facts:
        return Facts(self.choice.group.id if self.choice.group else SELF.value, self.peers.answers)


def lists_to_look_up(
    request: Request, choice: Choice, live: Iterable[LiveRule]
) -> set[PrefixListName]:
    """Those that its classes trust by name, if the group has a use for any list."""
    rails = filter(None, (each.guardrails for each in (request.permit, *choice.limits)))
    if not (names := {name for each in rails for name in each.list_names}):
        return names
    peers = [*(each.peer for each in request.declared.rules), *(each.rule.peer for each in live)]
    by_id = any(isinstance(each, Peer) and each.kind is PeerKind.PREFIX_LIST for each in peers)
    return names if by_id or any(isinstance(each, PrefixListName) for each in peers) else set()


def peers_to_name(declared: Declared, live: Iterable[LiveRule]) -> dict[str, str | None]:
    """The groups whose names keepRules needs, each with its account if EC2 gives that."""
    if all(each.group_name is None for each in declared.keep):
        return {}
    others = (each for each in live if each.rule.peer.kind is PeerKind.GROUP and not each.managed)
    return {each.rule.peer.value: each.user_id for each in others}


def peer_names(
    asked: Mapping[str, str | None], shown: Mapping[str, LiveGroup], account: str
) -> dict[str, str | None]:
    """A new group may not show yet. Another account's may never, and so matches no name."""
    own = {group_id for group_id, its in asked.items() if its in (None, account)}
    return dict.fromkeys(own) | {each: shown[each].name for each in asked if each in shown}


def rules_of_new_group(dual_stack: bool) -> list[LiveRule]:
    return [LiveRule(SELF.value, rule) for rule in DEFAULT_EGRESS[: 2 if dual_stack else 1]]


def desired_rules(snapshot: Snapshot) -> Desired:
    if snapshot.leaving:
        return snapshot.leaving
    request, choice, peers = snapshot.request, snapshot.choice, snapshot.peers
    declared, group = request.declared, choice.group
    live, group_id = (snapshot.rules, group.id) if group else ((), SELF.value)
    subject = Subject(request.resource.key, group_id, choice.name, snapshot.account, request.region)
    desired = resolve(declared.rules, subject, peers.directory, peers.answers, snapshot.now)
    if request.resource.deleting:  # so it gives up even its literal rules to a peer that is going
        staying = [each for each in desired.rules if not peers.is_empty(each.rule.peer.value)]
        desired = replace(desired, rules=staying)
    if group:
        desired = _keeping_selected(desired, snapshot, group)
    if peers.missing:
        doubtful = new_literal_peers(declared, desired, live, snapshot.account)
        desired = without_peers(desired, doubtful & peers.missing)
    for permit in snapshot.permits:
        desired = permit.restrict(desired, live, snapshot.keep, snapshot.facts, _unasked(snapshot))
    return desired


def _unasked(snapshot: Snapshot) -> set[Rule]:
    """The egress that EC2 gave a group of the operator's making, until a spec has had it."""
    request, group, status = snapshot.request, snapshot.choice.group, snapshot.choice.status
    made_it = group and group.owner == request.owner and status.adoption is None
    if request.rule_owner or snapshot.choice.action is not Action.USE or not made_it:
        return set()
    defaults = (each for each in snapshot.rules if each.rule in DEFAULT_EGRESS)
    untouched = (each for each in defaults if not (each.managed or each.description))
    return {each.rule for each in untouched if each.id not in status.declared_rule_ids}


def _keeping_selected(desired: Desired, snapshot: Snapshot, group: LiveGroup) -> Desired:
    """A selector's rule stays unless its peer is known to match no longer."""
    peers, request = snapshot.peers, snapshot.request
    own = request.own_among(snapshot.rules)
    earlier: list[tuple[LiveRule, Selector]] = []
    readable: dict[str, LiveGroup] = {}
    unreadable: dict[LiveRule, Problem] = {}
    undecided: list[LiveRule] = []  # until the next plan, which reads the peer
    for live, selector in selected_earlier(snapshot.in_force, desired, own):
        peer = peers.groups.get(live.rule.peer.value)
        if isinstance(peer, Problem):
            unreadable[live] = peer
        elif peers.is_empty(live.rule.peer.value):
            continue
        elif peers.lost_its_object(live.rule.peer.value):
            undecided.append(live)
        else:
            earlier.append((live, selector))
            readable |= {peer.id: peer} if peer else {}
    if not (earlier or unreadable or undecided):
        return desired
    # A rule set's selectors look in its own namespace, whoever owns the group.
    referrer = replace(group, tags=request.owner.tags) if request.rule_owner else group
    desired = keeping_unrestored(desired, earlier, readable, referrer, peers.directory)
    staying = dict.fromkeys([*unreadable, *undecided])
    return replace(
        desired,
        rules=[*desired.rules, *(DesiredRule(e.rule, e.description) for e in staying)],
        violations=sorted(set(unreadable.values())),
        barred=frozenset(each.rule for each in staying),
    )


def out_of_reach(group_id: str, account: str) -> Problem:
    return Problem(
        Reason.REFERENCE_NOT_FOUND,
        f"The rule for {group_id} stays, since no class reaches its account, {account}, to tell"
        " whether a selector should match it. Restore that class, or revoke the rule by hand.",
    )
