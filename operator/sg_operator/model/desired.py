"""The rules that a group should have, with every peer in the form that EC2 reports."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import MAX_RULE_TAGS
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import Declared, DeclaredRule, GroupName, ObjectRef, Selector, Tags
from sg_operator.model.live import LiveRule
from sg_operator.model.lookup import NOT_ASKED, Answer, Answers, Failure, Lookup
from sg_operator.model.rule import SELF, Direction, Peer, PeerKind, Rule, Traffic
from sg_operator.model.stored.provenance import Giver

MAX_PEERS = 2000  # in one direction, each counted once for each of its ports
_NO_SUCH_PEER = {
    PeerKind.GROUP: "EC2 has no such group; correct the ID, or give the userID of its account",
    PeerKind.PREFIX_LIST: "EC2 has no such prefix list; correct the ID, or have the list shared",
}


def earliest(ends: Iterable[datetime | None]) -> datetime | None:
    """The earliest of some ends. None stands for never."""
    return min(filter(None, ends), default=None)


def latest(ends: Collection[datetime | None]) -> datetime | None:
    """The latest of some ends. None stands for never, and so wins."""
    return None if None in ends else max(filter(None, ends))


def merged_tags(first: Tags, second: Tags) -> Tags:
    """The tags of both, in that order. Where they have the same key, the first wins."""
    keys = dict(first)
    return (*first, *(tag for tag in second if tag[0] not in keys))


def stand_in(traffic: Traffic, peer: object) -> Rule:
    """A placeholder rule for a peer that has no ID yet. Like a group, it may overlap anything."""
    return Rule(traffic, Peer(PeerKind.GROUP, str(peer)))


class DesiredRule(NamedTuple):
    """A rule that the group should have, with the place in the spec that asks for it."""

    rule: Rule
    description: str = ""
    path: str = ""
    user_id: str | None = None
    expires_at: datetime | None = None
    tags: Tags = ()  # the last give way if the rule has no room for all

    @property
    def tags_at_creation(self) -> Tags:
        return self.tags[:MAX_RULE_TAGS]

    @property
    def batch_key(self) -> tuple[datetime | None, Tags]:
        """What the rules of one authorize call must share, since they all get the same tags."""
        return self.expires_at, self.tags_at_creation


class Unresolved(NamedTuple):
    """An addition that cannot be sent.

    One that is only refused or delayed has `holds_overlapping`: it holds every removal whose
    traffic it may take over. One whose peer is not there keeps just the rules that its `source`
    gave, and those that left the spec when it came.
    """

    rule: Rule  # a peer with no ID is a description
    path: str
    cause: str
    reason: Reason = Reason.REFERENCE_NOT_FOUND
    expires_at: datetime | None = None
    source: str | None = None  # see `source_of`
    holds_overlapping: bool = False
    would_give: frozenset[Rule] | None = None  # of a refused entry whose source resolves
    is_being_created: bool = False  # the group of the peer's object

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
    is_pending: bool = False  # its reconcile is about to find or create its group
    adopts: str | None = None  # the ID in its spec
    is_seen: bool = True  # False if only its group's tags tell of it


@dataclass(frozen=True, slots=True)
class Directory:
    """The other groups that one object's entries name, as they were at one moment."""

    members: Mapping[Key, Member] = field(default_factory=dict)  # at least those that entries mean
    ids_by_name: Mapping[str, str] = field(default_factory=dict)  # see `qualified_name`
    unseen: frozenset[str] = frozenset()  # namespaces whose objects cannot be seen

    def members_in(self, namespace: str) -> Iterator[Member]:
        """The objects of a namespace whose labels are known, for a selector to try."""
        return (
            member
            for key, member in self.members.items()
            if key.namespace == namespace and member.is_seen
        )

    def id_named(self, name: str) -> str | None:
        return self.ids_by_name.get(name.lower())


def qualified_name(name: str, other_account: str | None) -> str:
    """The name under which a Directory has a group: with `%account` if it is another's.

    No group's name can have a %.
    """
    return f"{name}%{other_account}" if other_account else name


class Subject(NamedTuple):
    """The object and the group whose rules are being worked out."""

    key: Key
    group_id: str
    group_name: str
    account: str | None = None
    region: str | None = None
    vpc_id: str | None = None
    vpc_ref: ObjectRef | None = None  # the object's own

    def is_other_vpc(self, named: str | ObjectRef | None) -> bool:
        """Whether an entry names a VPC that is not this group's, or an object that may not be."""
        if isinstance(named, ObjectRef):
            return not self.vpc_ref or named.key(self.key) != self.vpc_ref.key(self.key)
        return bool(named and self.vpc_id and named != self.vpc_id)

    def other_account(self, declared: DeclaredRule) -> str | None:
        """The account whose group an entry's name means, if not this one.

        Accounts can share VPCs.
        """
        return declared.user_id if declared.user_id != self.account else None

    def can_refer_to(self, member: Member) -> bool:
        """False if the other object's group is known to be in another region."""
        return not (self.region and member.region) or self.region == member.region


@dataclass(frozen=True, slots=True)
class Desired:
    """What a spec's entries resolve to: the rules to have, and those that cannot be added."""

    rules: Sequence[DesiredRule]
    unresolved: Sequence[Unresolved] = ()
    violations: Sequence[Problem] = ()  # by what exists already
    barred: frozenset[Rule] = frozenset()  # these may stay, but must never be sent
    expired: Mapping[Rule, datetime] = field(default_factory=dict)  # by entries that are over
    next_expiry: datetime | None = None
    sources: Mapping[str, DeclaredRule] = field(default_factory=dict)  # in force; see `source_of`
    ended: Mapping[str, DeclaredRule] = field(default_factory=dict)  # the sources that are over
    givers: Mapping[Rule, Mapping[str, Giver]] = field(default_factory=dict)  # each by its source
    spared: Mapping[Rule, Problem] = field(default_factory=dict)  # among `rules`, and why
    # Repeats of rules that outlast the earlier entry, and then give the rule its description.
    successors: Sequence[DesiredRule] = ()
    refused_tags: Mapping[Rule, Tags] = field(default_factory=dict)  # by a class

    @property
    def problems(self) -> list[Problem]:
        return [
            *self.violations,
            *(Problem(failure.reason, str(failure)) for failure in self.unresolved),
        ]


def source_of(declared: DeclaredRule, subject: Subject) -> str:
    """A fingerprint of an entry's traffic and peer, as written. Status stores it.

    For a peer that is written as an address or an ID, it is the rule's own fingerprint.
    """
    return _as_written(declared, subject).fingerprint


def resolve(
    declared: Iterable[DeclaredRule],
    subject: Subject,
    directory: Directory,
    answers: Answers | None = None,
    now: datetime | None = None,  # without it, nothing has expired
) -> Desired:
    """Turn a spec's entries into desired rules, by resolving each peer to addresses or IDs.

    An entry that is refused or cannot be resolved becomes an `Unresolved`. Of two rules that turn
    out to be the same, the first wins. It lasts as long as either, and has the tags of both.
    """
    entries, answers = list(declared), answers or {}
    sizes = _expanded_sizes(entries, answers, now) if answers else {}
    resolution = _Resolution(now)
    for entry in entries:
        is_address = isinstance(entry.peer, Peer) and entry.peer.is_cidr
        source = None if is_address else source_of(entry, subject)
        targets: Iterable[_Target]
        if isinstance(entry.peer, Peer):
            targets = [_wanted(entry, _as_written(entry, subject), entry.user_id)]
        elif isinstance(entry.peer, Lookup):
            answer, size = answers.get(entry.peer, NOT_ASKED), sizes.get(_limit_key(entry, now), 0)
            targets = _resolve_lookup(entry, entry.peer, answer, size, source)
        else:
            targets = _resolve_peer(entry, subject, directory, source)
        if refusal := _refusal(entry, subject):
            targets = [refusal._replace(would_give=_rules_among(targets))]
        resolution.add(entry, source, targets)
    return resolution.desired()


class _Given(NamedTuple):
    """A rule of a set or a lookup, with the end of its own address."""

    wanted: DesiredRule
    own_end: datetime | None


_Target = DesiredRule | _Given | Unresolved


class _Resolution:
    """Adds up what the entries of a spec resolve to."""

    def __init__(self, now: datetime | None) -> None:
        self._now = now
        self._rules: dict[Rule, DesiredRule] = {}
        self._successors: list[DesiredRule] = []
        self._unresolved: list[Unresolved] = []
        self._expired: dict[Rule, datetime] = {}
        self._ends: list[datetime | None] = []
        self._sources: dict[str, DeclaredRule] = {}
        self._working: set[str] = set()  # the sources of entries that resolve
        self._ended: dict[str, DeclaredRule] = {}  # the entry of each that ended last
        self._givers: dict[Rule, dict[str, Giver]] = {}

    def add(self, entry: DeclaredRule, source: str | None, targets: Iterable[_Target]) -> None:
        """Take in what one entry resolves to: its rules, its failures, and what has expired."""
        is_over, fails = self._is_past(entry.expires_at), False
        for target in targets:
            target, own_end = target if isinstance(target, _Given) else (target, None)
            if (end := target.expires_at) and self._is_past(end):
                self._expired[target.rule] = max(end, self._expired.get(target.rule, end))
                continue
            self._ends += [end] if end else []
            if isinstance(target, Unresolved):
                self._unresolved.append(target)
                fails |= target.source == source
            else:
                self._add_rule(target, None if isinstance(entry.peer, Peer) else source, own_end)
        if source and is_over:
            entries = entry, self._ended.get(source, entry)
            self._ended[source] = max(entries, key=attrgetter("expires_at"))
        elif source:
            self._sources.setdefault(source, entry)
            if not fails:
                self._working.add(source)

    def desired(self) -> Desired:
        """The sum of all the entries that were added."""
        # A refused entry has no rules of its own if a good twin gives them.
        unresolved = [
            failure._replace(source=None) if failure.source in self._working else failure
            for failure in self._unresolved
        ]
        return Desired(
            list(self._rules.values()),
            unresolved,
            expired=self._expired,
            next_expiry=earliest(self._ends),
            sources=self._sources,
            ended={key: last for key, last in self._ended.items() if key not in self._sources},
            givers=self._givers,
            successors=self._successors,
        )

    def _add_rule(self, wanted: DesiredRule, source: str | None, own_end: datetime | None) -> None:
        """Add a rule, or extend the end and the tags of an earlier one, and note its source."""
        if (first := self._rules.setdefault(wanted.rule, wanted)).tags != wanted.tags:
            first = first._replace(tags=merged_tags(first.tags, wanted.tags))
            self._rules[wanted.rule] = first
        if first.expires_at:
            end = latest([wanted.expires_at, first.expires_at])
            self._rules[wanted.rule] = first._replace(expires_at=end)
            if end != first.expires_at and wanted.description != first.description:
                self._successors.append(wanted)
        if source:
            givers = self._givers.setdefault(wanted.rule, {})
            ends = [own_end, givers[source].expires_at] if source in givers else [own_end]
            givers[source] = Giver(source, latest(ends))

    def _is_past(self, end: datetime | None) -> bool:
        return bool(end and self._now and end <= self._now)


def _rules_among(targets: Iterable[_Target]) -> frozenset[Rule] | None:
    """The rules that an entry resolves to, or None if a part fails and so may be any rule."""
    found = [target.wanted if isinstance(target, _Given) else target for target in targets]
    is_known = not any(isinstance(target, Unresolved) for target in found)
    return frozenset(target.rule for target in found) if is_known else None


def _as_written(declared: DeclaredRule, subject: Subject) -> Rule:
    """An entry as a rule, without resolving it: a named peer becomes a placeholder."""
    match declared.peer:
        case Peer() as peer:
            peer = Peer(PeerKind.GROUP, subject.group_id) if peer == SELF else peer
            return Rule(declared.traffic, peer)
        case ObjectRef() as reference:
            return stand_in(declared.traffic, reference.key(subject.key))
        case GroupName() if account := subject.other_account(declared):
            return stand_in(declared.traffic, f"{declared.peer} of account {account}")
    return stand_in(declared.traffic, declared.peer)


def _refusal(declared: DeclaredRule, subject: Subject) -> Unresolved | None:
    """The failure of an entry that is invalid or names another VPC, or None if it is usable."""
    cause = declared.refusal
    if not cause and subject.is_other_vpc(declared.peer_vpc):
        cause = (
            "the VPC beside it is not this group's own, and names and tags are looked up only"
            " there; give the peer's groupID"
        )
    if not cause:
        return None
    rule = _as_written(declared, subject)
    return Unresolved(
        rule, declared.path, cause, Reason.INVALID_SPEC, declared.expires_at, rule.fingerprint
    )


def _limit_key(declared: DeclaredRule, now: datetime | None) -> tuple[Direction, bool]:
    """Which count against MAX_PEERS an entry belongs to: its direction, and if it is in force.

    Entries that have expired so take no room from the others.
    """
    return declared.traffic.direction, now is None or declared.is_in_force(now)


def _expanded_sizes(
    declared: Iterable[DeclaredRule], answers: Answers, now: datetime | None
) -> Mapping[tuple[Direction, bool], int]:
    """How many rules the entries would expand to, for each limit, before any is built."""
    counts: Counter[tuple[Direction, bool]] = Counter()
    for entry in declared:
        answer = answers.get(entry.peer) if isinstance(entry.peer, Lookup) else None
        answer = (answer.known or None) if isinstance(answer, Failure) else answer
        counts[_limit_key(entry, now)] += 1 if answer is None else len(answer)
    return counts


def _resolve_lookup(
    declared: DeclaredRule, lookup: Lookup, answer: Answer, size: int, source: str | None
) -> Iterator[_Given | Unresolved]:
    """The rules that a set or a lookup gives, from its answer, or its failure.

    `size` is how many rules the entry's direction would have in all. Past the limit, a lookup of
    addresses fails.
    """
    traffic, name, reason = declared.traffic, str(lookup), Reason.REFERENCE_NOT_FOUND
    if size > MAX_PEERS and PeerKind.IPV4 in lookup.gives:
        reason = Reason.INVALID_SPEC
        answer = Failure(
            f"the {traffic.direction} rules would expand to {size}, and the limit is {MAX_PEERS};"
            " move addresses into a prefix list, or split the group"
        )
    if isinstance(answer, Failure):
        rule = stand_in(traffic, name)
        yield Unresolved(rule, declared.path, answer.cause, reason, declared.expires_at, source)
        answer = answer.known
    for peer, description, own_end, refusal in answer:
        rule, end = Rule(traffic, peer), earliest([own_end, declared.expires_at])
        if refusal:
            yield Unresolved(
                rule, declared.path, refusal, Reason.INVALID_SPEC, end, rule.fingerprint
            )
        else:
            text = description or declared.description
            yield _Given(DesiredRule(rule, text, declared.path, None, end, declared.tags), own_end)


def _wanted(declared: DeclaredRule, rule: Rule, account: str | None) -> DesiredRule:
    """One of an entry's rules, with the entry's description, end and tags."""
    return DesiredRule(
        rule, declared.description, declared.path, account, declared.expires_at, declared.tags
    )


def _resolve_peer(
    declared: DeclaredRule, subject: Subject, directory: Directory, source: str | None
) -> Iterator[DesiredRule | Unresolved]:
    """The rules for an entry whose peer is a name, a reference or a selector.

    Each peer that cannot be resolved gives an `Unresolved`, with the cause.
    """

    def to_group(group_id: str, account: str | None = None) -> DesiredRule:
        foreign = account if account != subject.account else None
        rule = Rule(declared.traffic, Peer(PeerKind.GROUP, group_id))
        return _wanted(declared, rule, foreign or declared.user_id)

    def missing(peer: object, cause: str) -> Unresolved:
        rule = stand_in(declared.traffic, peer)
        return Unresolved(rule, declared.path, cause, expires_at=declared.expires_at, source=source)

    def to_member(member: Member) -> DesiredRule | Unresolved:
        if member.key == subject.key:
            return to_group(subject.group_id)
        if member.leaving:
            return missing(member.key, "that SecurityGroup is being deleted; remove the reference")
        if not subject.can_refer_to(member):
            cause = f"it is in {member.region}, and EC2 refers to no other region; use addresses"
            return missing(member.key, cause)
        if member.group_id is None:
            cause = "that SecurityGroup has no group yet; see its conditions"
            return missing(member.key, cause)._replace(
                holds_overlapping=member.is_pending, is_being_created=member.is_pending
            )
        return to_group(member.group_id, member.account)

    match declared.peer:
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
        case ObjectRef(namespace=other) | Selector(namespace=other) if other in directory.unseen:
            cause = (
                "the operator does not watch it, or cannot list it; use a groupID, or add it to"
                " --namespace"
            )
            yield missing(f"a group in the namespace {other}", cause)
        case ObjectRef() as reference:
            member = directory.members.get(key := reference.key(subject.key))
            yield to_member(member) if member else missing(key, _no_such_object(key.name))
        case Selector() as selector:
            for member in directory.members_in(selector.scope(subject.key)):
                usable = subject.can_refer_to(member) and not member.leaving
                if usable and selector.matches(member.labels):
                    target = to_member(member)
                    if isinstance(target, Unresolved):
                        # The match fails, and not the selector. With no group, it sends nothing.
                        match_source = None if member.has_no_group else target.rule.fingerprint
                        target = target._replace(source=match_source)
                    yield target


def _no_such_object(name: str) -> str:
    """The cause and the remedy for a reference to a SecurityGroup that does not exist."""
    remedy = "create it or correct the reference"
    if name == "self":
        remedy = "for this group itself, write userIDGroupPairs: [{self: true}]"
    elif re.fullmatch("sg-[0-9a-f]{8,}", name):
        remedy = f"for a group by its ID, write userIDGroupPairs: [{{groupID: {name}}}]"
    return f"there is no such SecurityGroup; {remedy}"


def unproven_ids(declared: Declared, live: Iterable[LiveRule]) -> set[Peer]:
    """The groups and prefix lists that entries give by ID, and that no live rule refers to."""
    written = {entry.peer for entry in declared.rules if isinstance(entry.peer, Peer)}
    ids = {peer for peer in written if not peer.is_cidr} - {SELF}
    return ids - {live_rule.rule.peer for live_rule in live}


def without_peers(desired: Desired, missing: Collection[str], account: str) -> Desired:
    """Move the rules to peers that do not exist from `rules` to `unresolved`.

    Enforce learns that from EC2's refusal, so only a preview needs this. Reads do not show another
    account's group, so that is taken to exist.
    """
    rules, unresolved = [], list(desired.unresolved)
    for wanted in desired.rules:
        kind, peer_id = wanted.rule.peer
        if peer_id in missing and wanted.user_id in (None, account):
            unresolved.append(not_there(wanted, _NO_SUCH_PEER[kind]))
        else:
            rules.append(wanted)
    return replace(desired, rules=rules, unresolved=unresolved)


def not_there(wanted: DesiredRule, cause: str) -> Unresolved:
    """The failure of a rule whose peer is written as an ID that EC2 does not know."""
    rule, end = wanted.rule, wanted.expires_at
    return Unresolved(rule, wanted.path, cause, expires_at=end, source=rule.fingerprint)


def delayed(
    wanted: DesiredRule, cause: str, reason: Reason = Reason.REFERENCE_NOT_FOUND
) -> Unresolved:
    """The failure of a rule that cannot be added yet, though its peer exists.

    Its traffic may well be flowing, so it holds every removal that it overlaps.
    """
    return Unresolved(
        wanted.rule, wanted.path, cause, reason, wanted.expires_at, holds_overlapping=True
    )
