"""Everything that a plan is made from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import Declared, DeclaredRule, KeepRule
from sg_operator.model.desired import (
    Desired,
    Directory,
)
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.request import Request
from sg_operator.model.group.takeover import was_taken_from_here
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.live_index import By, rules_having
from sg_operator.model.lookup import Answers, PrefixListName
from sg_operator.model.policy.guardrails import Facts
from sg_operator.model.policy.permit import Permit
from sg_operator.model.rule import DEFAULT_EGRESS, SELF, Peer, PeerKind, Rule
from sg_operator.model.stored.history import History


@dataclass(frozen=True, slots=True)
class Peers:
    """What is known of the groups that an object's rules name."""

    directory: Directory = field(default_factory=Directory)
    # Groups that a selector may have matched earlier, or why one cannot be read.
    groups: Mapping[str, LiveGroup | Problem] = field(default_factory=dict)
    missing: frozenset[str] = frozenset()  # asked for by a preview, since Enforce just tries
    empty: frozenset[str] = frozenset()  # deleted, or unused and being deleted
    answers: Answers = field(default_factory=dict)
    # For keepRules, by group ID. None is a name that EC2 does not show, and may yet.
    names: Mapping[str, str | None] = field(default_factory=dict)
    problems: Sequence[Problem] = ()  # met in reading those names
    lost_crd: bool = False  # the SecurityGroups went with their CRD, and may still be restored
    owners: Mapping[str, Key] = field(default_factory=dict)  # by group ID, for messages to name

    def is_empty(self, group_id: str) -> bool:
        """True for a group that can send and receive nothing."""
        return group_id in self.empty


_MAX_TAG_LENGTH = 256


def name_in_tags(rule_set: Owner | None) -> str:
    """How the tag kept-for names a rule set, or else the group's own object."""
    return str(rule_set.key)[:_MAX_TAG_LENGTH] if rule_set else KIND


def tagged_for(request: Request, rules: Sequence[LiveRule]) -> list[LiveRule]:
    """The rules whose tags say that an object made them, or that they are kept for it."""
    kept = rules_having(rules, By.KEPT_FOR, [name_in_tags(request.rule_owner)])
    return [*request.own_among(rules), *(live for live in kept if live.owner != request.rule_owner)]


class Claim(NamedTuple):
    """The rules that another object needs in the same group."""

    owner: Owner | None  # None is the group's own object
    rules: Mapping[Rule, datetime | None]  # each with its end
    can_inherit: bool  # it has its finalizer and its record of the group, so it would forget none
    is_awaited: bool = False  # it does not exist, but may still be restored
    # The rules that it declared until those times.
    ended: Mapping[Rule, datetime] = MappingProxyType({})


@dataclass(frozen=True)
class Snapshot:
    """One object's request and choice, with the rules, peers and claims that were read for it."""

    request: Request
    choice: Choice
    peers: Peers
    now: datetime
    account: str = ""
    rules: Sequence[LiveRule] = ()
    may_be_stale: bool = False  # the rules may predate a write that this process does not know of
    claims: Sequence[Claim] = ()
    may_hide_rules: bool = False  # a rule set may have made a rule that the read does not show
    removed_ids: Collection[str] = ()  # if the read may be stale, the rules that have surely gone
    leaving: Desired | None = None  # for a rule set's former target: no rules, but what holds them
    may_retag: bool = True  # False if IAM has lately denied that in this group
    # Another cluster's rules that a rule set is to take over. `rules` has them as its own already.
    to_take: Sequence[LiveRule] = ()
    is_forecast: bool = False  # which shows the end of what EC2 has under way

    @cached_property
    def history(self) -> History:
        """What the object's status remembers of its rules."""
        return History(self.choice.status, self.request.resource.uid, self.is_taking_over)

    @cached_property
    def is_taking_over(self) -> bool:
        """True if the object took over from a cluster whose other objects may yet follow."""
        cluster, group = self.request.settings.take_over_from, self.choice.group
        if not (cluster and group):
            return False
        own = self.request.own_among(self.rules) if self.request.rule_owner else [group]
        is_taken = any(tagged.taken_from == cluster for tagged in own)
        return is_taken or bool(self.choice.previous)

    @property
    def has_lost_target(self) -> bool:
        """True for a rule set in a group that another cluster has taken over from this one."""
        group = self.choice.group
        return bool(self.request.rule_owner and group and was_taken_from_here(self.request, group))

    @property
    def is_adopting(self) -> bool:
        """True from the choice to adopt a group until the object is first Ready."""
        if self.choice.previous:  # a takeover is an adoption only if the other cluster's was
            return self.request.resource.lifecycle.adopts
        return self.choice.action is Action.ADOPT or self.choice.status.adoption == "Pending"

    def is_own(self, live: LiveRule) -> bool:
        """True if the rule's tags or the status say that a spec of this object declared it."""
        is_tagged = live.managed and live.owner == self.request.rule_owner
        return is_tagged or live.id in self.history.forms_by_id

    def was_given(self, live: LiveRule) -> bool:
        """True for the object's own rules and, while it has no record, those kept for it."""
        if self.is_own(live):
            return True
        return not self.history.is_complete and live.kept_for == name_in_tags(
            self.request.rule_owner
        )

    def answers_for(self, live: LiveRule) -> bool:
        """True for the object's own rules and, for a SecurityGroup, any that rule sets left."""
        return self.is_own(live) or (live.managed and not self.request.rule_owner)

    @property
    def keep(self) -> list[KeepRule]:
        """The spec's keepRules, with each group name resolved to IDs."""
        entries = self.request.declared.keep
        return [resolved for entry in entries for resolved in entry.for_peers(self.peers.names)]

    @property
    def in_force(self) -> list[DeclaredRule]:
        """The spec's entries that have not expired."""
        return [entry for entry in self.request.declared.rules if entry.is_in_force(self.now)]

    @property
    def permits(self) -> list[Permit]:
        """The limits on the object: its class's and, for a rule set, those of its target."""
        return [self.request.permit.in_vpc(self.choice.vpc_id), *self.choice.limits]

    @property
    def facts(self) -> Facts:
        """What guardrails need to know beside a rule itself."""
        return Facts(self.choice.group.id if self.choice.group else SELF.value, self.peers.answers)


def lists_to_look_up(
    request: Request, choice: Choice, live: Iterable[LiveRule]
) -> set[PrefixListName]:
    """The prefix lists that the object's classes trust by name, if it has a use for any list."""
    rails = filter(None, (permit.guardrails for permit in (request.permit, *choice.limits)))
    if not (names := {name for guardrails in rails for name in guardrails.list_names}):
        return names
    peers = [
        *(entry.peer for entry in request.declared.rules),
        *(live_rule.rule.peer for live_rule in live),
    ]
    by_id = any(isinstance(peer, Peer) and peer.kind is PeerKind.PREFIX_LIST for peer in peers)
    return names if by_id or any(isinstance(peer, PrefixListName) for peer in peers) else set()


def peers_to_name(declared: Declared, live: Iterable[LiveRule]) -> dict[str, str | None]:
    """The groups whose names keepRules needs, each with its account if EC2 gives that."""
    if all(entry.group_name is None for entry in declared.keep):
        return {}
    others = (
        live_rule
        for live_rule in live
        if live_rule.rule.peer.kind is PeerKind.GROUP and not live_rule.managed
    )
    return {live_rule.rule.peer.value: live_rule.user_id for live_rule in others}


def peer_names(
    asked: Mapping[str, str | None], shown: Mapping[str, LiveGroup], account: str
) -> dict[str, str | None]:
    """The name of each peer that was asked about, by ID, for keepRules to match.

    A group of this account that EC2 does not show may be new, and gets None. Another account's may
    never show, so it is left out and matches no name.
    """
    own = {group_id for group_id, peer_account in asked.items() if peer_account in (None, account)}
    return dict.fromkeys(own) | {
        group_id: shown[group_id].name for group_id in asked if group_id in shown
    }


def rules_of_new_group(dual_stack: bool) -> list[LiveRule]:
    """The allow-all egress rules that EC2 puts in a new group."""
    return [LiveRule(SELF.value, rule) for rule in DEFAULT_EGRESS[: 2 if dual_stack else 1]]


def out_of_reach(group_id: str, account: str) -> Problem:
    """The problem for a selector's peer that is in an account which no class can read."""
    return Problem(
        Reason.REFERENCE_NOT_FOUND,
        f"no class reaches the account of {group_id}, {account}, to tell whether a selector should"
        " match it. Restore that class, or revoke the rule by hand",
    )
