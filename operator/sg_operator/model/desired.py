"""The rules that a group should have, with every peer in the form that EC2 reports."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, Protocol

from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import Declared, DeclaredRule, GroupName, ObjectRef, Selector
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.lookup import NOT_ASKED, Answer, Answers, Failure, Lookup
from sg_operator.model.rule import SELF, Direction, Peer, PeerKind, Rule, Traffic

MAX_PEERS = 2000  # in one direction, each counted once for each of its ports

# The sets and lookups that give a rule, by name, each with the end of its own address.
Sources = Mapping[str, datetime | None]


def earliest(ends: Iterable[datetime | None]) -> datetime | None:
    """None, here and in `latest`, is never."""
    return min(filter(None, ends), default=None)


def latest(ends: Collection[datetime | None]) -> datetime | None:
    return None if None in ends else max(filter(None, ends))


def stand_in(traffic: Traffic, peer: object) -> Rule:
    """For a peer that has no ID yet. Like a group, it may overlap anything."""
    return Rule(traffic, Peer(PeerKind.GROUP, str(peer)))


class DesiredRule(NamedTuple):
    rule: Rule
    description: str = ""
    path: str = ""
    user_id: str | None = None
    expires_at: datetime | None = None


class Unresolved(NamedTuple):
    """An addition that cannot be sent. It holds the removals whose traffic it may take over."""

    rule: Rule  # a peer with no ID is a description
    path: str
    cause: str
    reason: Reason = Reason.REFERENCE_NOT_FOUND
    holds: bool = True
    gives: tuple[PeerKind, ...] = ()  # what a set or a lookup could turn out to be
    expires_at: datetime | None = None

    def __str__(self) -> str:
        return f"Cannot add {self.rule} ({self.path}): {self.cause}."


class Member(NamedTuple):
    """A SecurityGroup object, as a reference to it sees it."""

    key: Key
    labels: Mapping[str, str]
    group_id: str | None
    account: str | None = None
    region: str | None = None
    leaving: bool = False  # its group is empty and about to be deleted, or already is
    has_no_group: bool = False  # known for sure, which a missing ID alone is not
    adopts: str | None = None  # the ID in its spec
    is_seen: bool = True  # False if only its group's tags tell of it


class Directory(Protocol):
    def member(self, key: Key) -> Member | None: ...

    def members(self, namespace: str) -> Iterable[Member]: ...

    def sees(self, namespace: str) -> bool: ...

    def id_named(self, name: str) -> str | None:
        """The group of that name in the referrer's VPC. See `qualified_name`."""


def qualified_name(name: str, other_account: str | None) -> str:
    """How a Directory is asked for another account's group. No name can hold a %."""
    return f"{name}%{other_account}" if other_account else name


class Subject(NamedTuple):
    """The object and the group whose rules are being worked out."""

    key: Key
    group_id: str
    group_name: str
    account: str | None = None
    region: str | None = None

    def other_account(self, declared: DeclaredRule) -> str | None:
        """Whose group a name means, if not this account's. Accounts can share a VPC."""
        return declared.user_id if declared.user_id != self.account else None

    def can_refer_to(self, member: Member) -> bool:
        return not (self.region and member.region) or self.region == member.region


@dataclass(frozen=True, slots=True)
class Desired:
    rules: Sequence[DesiredRule]
    unresolved: Sequence[Unresolved] = ()
    violations: Sequence[Problem] = ()  # by what exists already
    barred: frozenset[Rule] = frozenset()  # these may stay, but must never be sent
    expired: Mapping[Rule, datetime] = field(default_factory=dict)  # by entries that are over
    next_expiry: datetime | None = None
    sources: Mapping[Rule, Sources] = field(default_factory=dict)

    @property
    def problems(self) -> list[Problem]:
        return [*self.violations, *(Problem(each.reason, str(each)) for each in self.unresolved)]


def resolve(
    declared: Iterable[DeclaredRule],
    subject: Subject,
    directory: Directory,
    answers: Answers | None = None,
    now: datetime | None = None,  # without it, nothing has expired
) -> Desired:
    """Of two rules that turn out to be the same, the first wins, and lasts as long as either."""
    declared, answers = list(declared), answers or {}
    sizes = _sizes(declared, answers, now) if answers else {}
    rules: dict[Rule, DesiredRule] = {}
    sources: dict[Rule, dict[str, datetime | None]] = {}
    unresolved, dates = [], []
    expired: dict[Rule, datetime] = {}
    for each in declared:
        if isinstance(each.peer, Lookup):
            answer, size = answers.get(each.peer, NOT_ASKED), sizes.get(_share(each, now), 0)
            targets = _matches(each, each.peer, answer, size, sources)
        else:
            targets = _targets(each, subject, directory)
        for target in targets:
            if each.refusal:
                target = Unresolved(
                    target.rule, each.path, each.refusal, Reason.INVALID_SPEC, True, (), None
                )
            if (end := target.expires_at) and now and end <= now:
                expired[target.rule] = max(end, expired.get(target.rule, end))
                continue
            dates += [end] if end else []
            if isinstance(target, Unresolved):
                unresolved.append(target)
            elif (first := rules.setdefault(target.rule, target)).expires_at:
                rules[target.rule] = first._replace(expires_at=latest([end, first.expires_at]))
    return Desired(
        [*rules.values()], unresolved, expired=expired, next_expiry=earliest(dates), sources=sources
    )


def _share(declared: DeclaredRule, now: datetime | None) -> tuple[Direction, bool]:
    """The limit is for each direction, and entries that are over take no room from the others."""
    return declared.traffic.direction, now is None or declared.is_in_force(now)


def _sizes(
    declared: Iterable[DeclaredRule], answers: Answers, now: datetime | None
) -> Mapping[tuple[Direction, bool], int]:
    """How many rules there would be, counted before any is built."""
    counts: Counter[tuple[Direction, bool]] = Counter()
    for each in declared:
        answer = answers.get(each.peer) if isinstance(each.peer, Lookup) else None
        counts[_share(each, now)] += len(answer) if isinstance(answer, Sequence) else 1
    return counts


def _matches(
    declared: DeclaredRule,
    lookup: Lookup,
    answer: Answer,
    size: int,
    sources: dict[Rule, dict[str, datetime | None]],
) -> Iterator[DesiredRule | Unresolved]:
    """It notes each rule in `sources`."""
    traffic, name, reason = declared.traffic, str(lookup), Reason.REFERENCE_NOT_FOUND
    if size > MAX_PEERS and PeerKind.IPV4 in lookup.gives:
        reason = Reason.INVALID_SPEC
        answer = Failure(
            f"the {traffic.direction} rules would expand to {size}, and the limit is {MAX_PEERS};"
            " move addresses into a prefix list, or split the group"
        )
    if isinstance(answer, Failure):
        rule, end = stand_in(traffic, name), declared.expires_at
        yield Unresolved(rule, declared.path, answer.cause, reason, True, lookup.gives, end)
        return
    for peer, description, own_end, refusal in answer:
        if refusal:
            yield Unresolved(Rule(traffic, peer), declared.path, refusal, Reason.INVALID_SPEC)
            continue
        given = sources.setdefault(rule := Rule(traffic, peer), {})
        given[name] = latest([own_end, given.get(name, own_end)])
        end = earliest([own_end, declared.expires_at])
        yield DesiredRule(rule, description or declared.description, declared.path, None, end)


def _targets(
    declared: DeclaredRule, subject: Subject, directory: Directory
) -> Iterator[DesiredRule | Unresolved]:
    def wanted(rule: Rule, account: str | None) -> DesiredRule:
        return DesiredRule(rule, declared.description, declared.path, account, declared.expires_at)

    def to_group(group_id: str, account: str | None = None) -> DesiredRule:
        foreign = account if account != subject.account else None
        rule = Rule(declared.traffic, Peer(PeerKind.GROUP, group_id))
        return wanted(rule, foreign or declared.user_id)

    def missing(peer: object, cause: str) -> Unresolved:
        rule = stand_in(declared.traffic, peer)
        return Unresolved(rule, declared.path, cause, expires_at=declared.expires_at)

    def to_member(member: Member) -> DesiredRule | Unresolved:
        if member.key == subject.key:
            return to_group(subject.group_id)
        if member.leaving:
            return missing(member.key, "that SecurityGroup is being deleted; remove the reference")
        if not subject.can_refer_to(member):
            cause = f"it is in {member.region}, and EC2 refers to no other region; use addresses"
            return missing(member.key, cause)
        if member.group_id is None:
            return missing(member.key, "that SecurityGroup has no group yet; see its conditions")
        return to_group(member.group_id, member.account)

    match declared.peer:
        case Peer() as peer if peer == SELF:
            yield to_group(subject.group_id)
        case Peer() as peer:
            yield wanted(Rule(declared.traffic, peer), declared.user_id)
        case GroupName(name) if owner := subject.other_account(declared):
            found = directory.id_named(qualified_name(name, owner))
            cause = "EC2 shows no such group in this VPC; correct it, or give its groupID"
            peer_name = f"{declared.peer} of account {owner}"
            yield to_group(found) if found else missing(peer_name, cause)
        case GroupName(name) if name.lower() == subject.group_name.lower():
            yield to_group(subject.group_id)
        case GroupName(name):
            found = directory.id_named(name)
            cause = (
                "this VPC has no such group of this account; create it, correct the name, or give"
                " the userID of the account that shares the VPC"
            )
            yield to_group(found) if found else missing(declared.peer, cause)
        case ObjectRef(namespace=str(other)) | Selector(namespace=str(other)) if not directory.sees(
            other
        ):
            cause = (
                "the operator does not watch it, or cannot list it; use a groupID, or add it to"
                " --namespace"
            )
            yield missing(f"a group in the namespace {other}", cause)
        case ObjectRef() as reference:
            member = directory.member(key := reference.key(subject.key))
            cause = "there is no such SecurityGroup; create it or correct the reference"
            yield to_member(member) if member else missing(key, cause)
        case Selector() as selector:
            for member in directory.members(selector.scope(subject.key)):
                usable = subject.can_refer_to(member) and not member.leaving
                if usable and selector.matches(member.labels):
                    target = to_member(member)
                    if isinstance(target, Unresolved):  # a group that is not there sends nothing
                        target = target._replace(holds=not member.has_no_group)
                    yield target


def selected_earlier(
    declared: Iterable[DeclaredRule], desired: Desired, live: Iterable[LiveRule]
) -> list[tuple[LiveRule, Selector]]:
    """Live rules that a selector could have made, and that nothing asks for now."""
    selectors = [(each.traffic, each.peer) for each in declared if isinstance(each.peer, Selector)]
    if not selectors:
        return []
    wanted = {each.rule for each in desired.rules}
    return [
        (each, selector)
        for each in live
        if each.managed and each.rule.peer.kind is PeerKind.GROUP and each.rule not in wanted
        for traffic, selector in selectors
        if traffic == each.rule.traffic
    ]


def keeping_unrestored(
    desired: Desired,
    candidates: Iterable[tuple[LiveRule, Selector]],
    peers: Mapping[str, LiveGroup],
    referrer: LiveGroup,
    directory: Directory,
) -> Desired:
    """Keep a selector's rule whose peer is the group of an object that is not fully restored.

    That object is missing, or it matches and has not found its group yet.
    """
    kept: dict[Rule, DesiredRule] = {}
    for live, selector in candidates:
        if referrer.owner is None:
            continue
        peer, scope = peers.get(live.rule.peer.value), selector.scope(referrer.owner.key)
        tagged = peer.owner if peer and peer.owner else None
        key = tagged.key if tagged and tagged[:2] == (referrer.owner.cluster, scope) else None
        owner = directory.member(key) if key else None
        members = [m for m in directory.members(scope) if m.adopts == live.rule.peer.value]
        members += [owner] if owner else []
        waiting = (not (m.group_id or m.leaving) and selector.matches(m.labels) for m in members)
        if any(waiting) or (key and not (owner and owner.is_seen)):
            kept[live.rule] = DesiredRule(live.rule, live.description, user_id=live.user_id)
    return replace(desired, rules=[*desired.rules, *kept.values()])


def new_literal_peers(
    declared: Declared, desired: Desired, live: Iterable[LiveRule], account: str
) -> set[str]:
    """The groups of this account that are named by ID and that no live rule proves to exist."""
    unproven = {each.peer for each in declared.rules} - {each.rule.peer for each in live} - {SELF}
    return {
        each.rule.peer.value
        for each in desired.rules
        if each.rule.peer.kind is PeerKind.GROUP
        and each.rule.peer in unproven
        and each.user_id in (None, account)
    }


def without_peers(desired: Desired, missing: Collection[str]) -> Desired:
    """For a preview, which cannot learn from EC2's refusal that these groups do not exist."""
    cause = "EC2 has no such group; correct the ID, or give the userID of its account"
    refused = [each for each in desired.rules if each.rule.peer.value in missing]
    return replace(
        desired,
        rules=[each for each in desired.rules if each.rule.peer.value not in missing],
        unresolved=[*desired.unresolved, *(Unresolved(e.rule, e.path, cause) for e in refused)],
    )
