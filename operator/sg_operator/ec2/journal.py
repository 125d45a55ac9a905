"""This process's recent writes to each group, to lay over reads that may not show them yet.

`Changes` records the writes and `Lookups` overlays the reads, so no caller has to.
"""

import asyncio
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

from cachetools import Cache, TTLCache

from sg_operator.model.base.names import OWNER_TAGS
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.live_index import By, IndexedRules
from sg_operator.model.rule import Peer, Rule

_LONGEST_REUSE_SECONDS = 60  # of a read, which lacks what others have since changed in EC2
_KEYS_PER_LOOKUP = 20  # listing this many keys of a cache takes as long as looking one up


def monotonic() -> float:
    """The event loop's clock, which no step of the wall clock moves."""
    return asyncio.get_running_loop().time()


def _expiring(window: float) -> TTLCache[Any, Any]:
    """A mapping whose entries are forgotten `window` seconds after they are set."""
    return TTLCache(math.inf, window, monotonic)


def _ids_in(cache: TTLCache[str, Any]) -> Iterator[str]:
    """The keys that are in date. A cache's own iterator would ask the clock about each."""
    if Cache.__len__(cache):
        cache.expire()
    return Cache.__iter__(cache)


def _ids_among(rules: Collection[LiveRule], *caches: TTLCache[str, Any]) -> set[str]:
    """The caches' keys, or at least those that are IDs of these rules, whichever is quicker."""
    ids: set[str] = set()
    for cache in filter(Cache.__len__, caches):
        is_large = Cache.__len__(cache) > _KEYS_PER_LOOKUP * len(rules)
        ids.update((live.id for live in rules if live.id in cache) if is_large else _ids_in(cache))
    return ids


class Journals:
    """The journals of all groups. `window` is the longest that a read may lag, in seconds."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._started = monotonic() if window else -math.inf  # a command makes no writes
        self._by_group: TTLCache[str, Journal] = _expiring(window)
        self._maybe_tagged: TTLCache[Owner, bool] = _expiring(window)
        self._newly_tagged: TTLCache[Owner, str] = _expiring(window)
        self._blank = Journal(window, self._started)

    def of(self, group_id: str) -> "Journal":
        """A group's journal, for reading only. It is a shared blank one if the group has none.

        Ask again after each write, which may start the group's journal.
        """
        return (group_id in self._by_group and self._by_group.get(group_id)) or self._blank

    def record(self, group_id: str) -> "Journal":
        """A group's journal, for writing. It is started if need be, and kept for another window."""
        journal = self._by_group.get(group_id) or Journal(self._window, self._started)
        self._by_group[group_id], journal.is_blank = journal, False
        return journal

    def record_tagging(self, owner: Owner) -> None:
        """Note that a create or an adoption has, or may have, put this owner's tags on a group."""
        self._maybe_tagged[owner] = True

    def may_hide_group_of(self, owner: Owner) -> bool:
        """Whether a group may carry this owner's tags, though reads do not show it yet.

        An earlier process may have sent a create at any time before this one began.
        """
        return owner in self._maybe_tagged or self._blank.is_incomplete

    def record_new_group(self, owner: Owner, group_id: str) -> None:
        """Note that this group has just been given the owner's tags."""
        self._newly_tagged[owner] = group_id

    def new_group_of(self, owner: Owner) -> str | None:
        """The group that was lately given an owner's tags, if it still has them."""
        group_id = self._newly_tagged.get(owner)
        journal = self.of(group_id or "")
        return None if journal.absent or journal.was_released_by(owner) else group_id

    def forget_read(self, group_id: str) -> None:
        """Note that a write to the group failed, so that it may not be as it was last read."""
        self.of(group_id).forget_read()

    def forget_old(self) -> None:
        """Free the entries that are older than the window."""
        self._by_group.expire()
        self._maybe_tagged.expire()
        self._newly_tagged.expire()


class _Addition(NamedTuple):
    """A rule that this process added, and that no read has shown yet."""

    live: LiveRule
    asked: frozenset[Rule]  # what the call that made it asked for


class _Unseen(NamedTuple):
    """A rule set's rule that a read lacked, perhaps only because the read was too old."""

    fingerprint: str
    owner: Owner


@dataclass(slots=True)
class _KeptRead:
    """A group's rules, with the writes up to its last use applied."""

    rules: IndexedRules
    began: float
    until: float
    outdated: set[str] = field(default_factory=set)  # the IDs of the rules written since that use


class Journal:
    """This process's writes to one group, each kept for the consistency window at most.

    An entry whose write could harmlessly be repeated goes as soon as a read shows it, so that it
    cannot hide drift. Removals and rewrites stay: a stale read of them would look like a rule to
    rely on.
    """

    def __init__(self, window: float, started: float) -> None:
        self.is_blank = True  # as most are in a sweep, which then has nothing to merge
        self.absent = False
        self.confirmed: set[Rule] = set()  # known to exist from the answer to a write
        self.known_rewrite: datetime | None = None  # the one in status, if its outcome is in here
        self._window = window
        self._unknown_writes_at = started
        self._retag_denied_at = -math.inf
        self._kept: _KeptRead | None = None
        self._rule_tags: TTLCache[str, dict[str, str | None]] = _expiring(window)
        self._added: TTLCache[str, _Addition] = _expiring(window)
        self._awaited: TTLCache[Rule, bool] = _expiring(window)
        self._removed: TTLCache[str, bool] = _expiring(window)
        self._marked: TTLCache[str, bool] = _expiring(window)
        self._rewritten: TTLCache[str, Rule] = _expiring(window)
        self._described: TTLCache[str, str] = _expiring(window)
        self._tags: TTLCache[str, str | None] = _expiring(window)
        self._ownership: TTLCache[Owner, Literal["claimed", "released"]] = _expiring(window)
        self._made: TTLCache[str, LiveRule] = _expiring(window)  # even once a read has shown them
        self._heirs: TTLCache[str, Owner | None] = _expiring(window)
        self._suspects: TTLCache[Rule | None, set[Owner]] = _expiring(window)
        self._unseen: TTLCache[str, _Unseen] = _expiring(window)
        self._misread: TTLCache[str, frozenset[Rule]] = _expiring(window)

    @property
    def is_incomplete(self) -> bool:
        """True while a read may predate a write that is not in this journal."""
        return monotonic() < self._unknown_writes_at + self._window

    @property
    def removed_ids(self) -> set[str]:
        """The rules that are known to have gone, whatever a read shows."""
        return set(_ids_in(self._removed))

    @property
    def may_retag(self) -> bool:
        """False for a window after IAM denied a retag, so that an older policy costs few calls."""
        return monotonic() >= self._retag_denied_at + self._window

    @property
    def claimant(self) -> Owner | None:
        """The object that has just put its tags on the group. Only a read can show that it won."""
        return next((owner for owner, did in self._ownership.items() if did == "claimed"), None)

    def was_released_by(self, owner: Owner) -> bool:
        """Whether this process has just taken that owner's tags off the group."""
        return self._ownership.get(owner) == "released"

    def awaits(self, rule: Rule) -> bool:
        """True if EC2 said that the rule exists, but has not yet told its ID."""
        return rule in self._awaited

    def may_hide_rules_of(self, rule_set: Owner) -> bool:
        """Whether the rule set has, or may have, a rule in the group that no read has shown."""
        has_made = any(unseen.owner == rule_set for unseen in self._unseen.values())
        return has_made or any(rule_set in rule_sets for rule_sets in self._suspects.values())

    def made_by(self, rule_set: Owner, besides: Collection[str] = ()) -> dict[str, str]:
        """The fingerprints of the rules that a rule set lately made and still has, by their IDs."""
        ids = sorted(filterfalse(besides.__contains__, _ids_in(self._made)))
        made = self.as_written([*filter(None, map(self._made.get, ids))])
        return {live.id: live.rule.fingerprint for live in made if live.owner == rule_set}

    def may_be_too_new(self, rule_id: str) -> bool:
        """True if a read that lacks this rule may simply predate it."""
        return (self.is_incomplete or rule_id in self._made) and rule_id not in self._removed

    def misread_as(self, rule_id: str) -> frozenset[Rule]:
        """If EC2 made this rule in a form that was not asked for, what was asked."""
        return self._misread.get(rule_id, frozenset())

    def merge_rules(self, read: Sequence[LiveRule]) -> Sequence[LiveRule]:
        """Return a read of the rules with this process's writes applied.

        The entries that the read already shows are dropped from the journal.
        """
        self._kept = None  # it may need those entries
        pending = self._added, self._awaited, self._removed, self._marked, self._described
        of_rule_sets = self._heirs, self._suspects, self._unseen
        edits = self._rewritten, self._rule_tags
        if self.is_blank or not (any(pending) or any(edits) or any(of_rule_sets)):
            return read
        for live in read if self._added or self._described or self._rule_tags else ():
            if addition := self._added.pop(live.id, None):
                self._check_form(live, addition.asked)
            if self._described.get(live.id) == live.description:
                self._described.pop(live.id, None)
            if (tags := self._rule_tags.get(live.id)) and live.with_tags(tags) == live:
                del self._rule_tags[live.id]
        unseen = [addition.live for addition in self._added.values()]
        rules = self.as_written([*unseen, *read])
        for live in rules if self._awaited or self._suspects or self._unseen else ():
            self._awaited.pop(live.rule, None)
            if live.owner in self._suspects.pop(live.rule, ()):
                self._made[live.id] = live  # since a later read may be older, and lack it again
            self._unseen.pop(live.id, None)
        return rules

    def reusable_until(self) -> float:
        """Until when a read that begins now can be used again, with later writes laid over it.

        That ends when those writes may be forgotten, or when a read would be trusted more than now.
        """
        if self._awaits_read:
            return -math.inf
        return (self._unknown_writes_at if self.is_incomplete else monotonic()) + self._window

    def keep_read(self, merged: Sequence[LiveRule], began: float, until: float) -> None:
        until = min(until, began + _LONGEST_REUSE_SECONDS)
        self._kept = _KeptRead(IndexedRules(merged), began, until)

    def forget_read(self) -> None:
        self._kept = None

    def reuse_read(self, after: float) -> IndexedRules | None:
        """The kept read with the writes since then applied, or None if only EC2 can tell.

        A read that did not begin `after` that time will not do.
        """
        kept = self._kept
        if kept is None or kept.began <= after or kept.until <= monotonic() or self._awaits_read:
            return None
        if ids := sorted(kept.outdated):
            added = (addition.live for addition in map(self._added.get, ids) if addition)
            latest = {live.id: live for live in (*added, *kept.rules.having(By.ID, ids))}
            kept.rules = kept.rules.updated(ids, self.as_written(latest.values()))
            kept.outdated.clear()
        return kept.rules

    def check_kept_read(self, ids: Collection[str], read: Sequence[LiveRule]) -> bool:
        """Merge a new read of these IDs, and return whether the kept read agrees with it.

        Merging drops the kept read. It is kept again only if it agrees, and no write has come
        between its use and this check.
        """
        if (kept := self._kept) is None or kept.outdated or self._awaits_read:
            return False
        merged = {live for live in self.merge_rules(read) if live.id in ids}
        if agrees := merged == set(kept.rules.having(By.ID, ids)):
            self._kept = kept
        return agrees

    def _note(self, writes: TTLCache[str, Any], rule_id: str, effect: Any) -> None:
        """Record a write to a rule, for later reads and for the kept one."""
        writes[rule_id] = effect
        if self._kept:
            self._kept.outdated.add(rule_id)

    @property
    def _awaits_read(self) -> bool:
        """True if the group may have a rule that only a read can tell of."""
        return bool(self._awaited or self._suspects or self._unseen)

    def merge_rules_to(self, peer: Peer, read: Sequence[LiveRule]) -> list[LiveRule]:
        """Like `merge_rules` for the rules with one peer, without the cost of merging the rest."""
        if not self._rewritten:  # which can change a rule's peer
            read = [live for live in read if live.rule.peer == peer]
        return [live for live in self.merge_rules(read) if live.rule.peer == peer]

    def as_written(self, read: Collection[LiveRule]) -> list[LiveRule]:
        """These rules as this process has since changed them, without those that it removed."""
        removed = _ids_among(read, self._removed)
        edited = _ids_among(
            read, self._rule_tags, self._rewritten, self._described, self._marked, self._heirs
        )
        return [
            self._newest(live) if live.id in edited else live
            for live in read
            if live.id not in removed
        ]

    def merge_group(self, read: LiveGroup) -> LiveGroup:
        """Return a read of the group with this process's writes of tags applied.

        The entries that the read already shows are dropped from the journal.
        """
        for key, value in list(self._tags.items()):
            if read.tags.get(key) == value:
                self._tags.pop(key, None)
        released = read.owner is not None and self.was_released_by(read.owner)
        if not (self._tags or released):
            return read
        tags = {**read.tags, **self._tags, **dict.fromkeys(OWNER_TAGS if released else ())}
        return replace(read, tags={key: text for key, text in tags.items() if text is not None})

    def created(self) -> None:
        """Note that this process made the group, so that no earlier write to it can be unknown."""
        self._unknown_writes_at = -math.inf

    def changed_hands(self, previous: Owner | None, owner: Owner | None) -> None:
        """Note that the ownership tags went from `previous` to `owner`. Either can be nobody."""
        if claimant := self.claimant:
            del self._ownership[claimant]
        if previous:
            self._ownership[previous] = "released"
        if owner:
            self._ownership[owner] = "claimed"

    def in_doubt(self) -> None:
        """Note a write whose effect is unknown. For a window, any read may then be stale."""
        self._unknown_writes_at = monotonic()
        self.known_rewrite = self._kept = None
        self.confirmed.clear()
        self._awaited.clear()

    def forget_additions(self) -> None:
        """Stop adding this process's new rules to reads.

        It is for when a missing rule has more likely been removed than not shown yet.
        """
        self._kept = None
        self._added.clear()
        self._awaited.clear()

    def authorized(self, asked: Collection[Rule], reply: Sequence[LiveRule] = ()) -> None:
        """Note that EC2 made the rules that were `asked` for, or said that they exist.

        `reply` has those that it returned with their IDs. The others are awaited until a read shows
        them.
        """
        forms = frozenset(asked)
        self.confirmed |= forms
        self._awaited.update(dict.fromkeys(forms - {live.rule for live in reply}, True))
        if self._unseen:  # an earlier rule of the same form as a new one is gone
            made = {live.rule.fingerprint for live in reply}
            for gone in [
                rule_id for rule_id, unseen in self._unseen.items() if unseen.fingerprint in made
            ]:
                del self._unseen[gone]
        for live in reply:
            self._note(self._added, live.id, _Addition(live, forms))
            self._made[live.id] = live
            self._check_form(live, forms)

    def suspect(self, rule_set: Owner, rules: Iterable[Rule | None]) -> None:
        """Note that a rule set may have made these rules, unseen. None stands for any rule."""
        for rule in rules:
            self._suspects.setdefault(rule, set()).add(rule_set)

    def missed(self, rule_set: Owner, fingerprints: Mapping[str, str]) -> None:
        """Note that a read lacks these rules of a rule set, and may only be too old to show them.

        `fingerprints` are by rule ID.
        """
        for rule_id, fingerprint in fingerprints.items():
            self._unseen.setdefault(rule_id, _Unseen(fingerprint, rule_set))

    def handed_over(self, rules: Iterable[LiveRule], heir: Owner | None) -> None:
        """Note that these rules' tags now name `heir`, or no rule set for None."""
        for live in rules:
            self._note(self._heirs, live.id, heir)

    def revoked(self, rules: Sequence[LiveRule]) -> None:
        """Note that these rules were removed."""
        self.superseded(rules)
        self.confirmed -= {live.rule for live in rules}

    def superseded(self, rules: Iterable[LiveRule]) -> None:
        """Note that these rules' IDs are gone, even if rules of the same form exist."""
        for live in rules:
            self._note(self._removed, live.id, True)
            self._made.pop(live.id, None)

    def marked(self, rules: Iterable[LiveRule], *, is_managed: bool = True) -> None:
        """These rules have been given the managed tag, or have lost it."""
        for live in rules:
            self._note(self._marked, live.id, is_managed)

    def retagged(self, rules: Iterable[LiveRule], tags: Mapping[str, str | None]) -> None:
        """Note that tags were set on these rules, or removed where the value is None."""
        for rule in rules:
            self._note(self._rule_tags, rule.id, {**self._rule_tags.get(rule.id, {}), **tags})

    def retag_denied(self) -> None:
        self._retag_denied_at = monotonic()

    def modified(self, before: LiveRule, after: LiveRule) -> None:
        """Note a rule's new description and, if it was modified in place, its new form."""
        self._note(self._described, after.id, after.description)
        if after.rule != before.rule:
            self._note(self._rewritten, after.id, after.rule)
            self.confirmed.discard(before.rule)
            self.confirmed.add(after.rule)

    def tagged(self, tags: Mapping[str, str | None]) -> None:
        """Note that these tags were set on the group, or removed where the value is None."""
        self._tags.update(tags)

    def _check_form(self, live: LiveRule, asked: frozenset[Rule]) -> None:
        """Note a new rule that EC2 reports in a form that the call did not ask for."""
        if live.rule not in asked and live.id not in self._rewritten:
            self._misread[live.id] = asked

    def _newest(self, read: LiveRule) -> LiveRule:
        """A rule as it was read, with this process's later changes to it applied."""
        if tags := self._rule_tags.get(read.id):
            read = read.with_tags(tags)
        return read._replace(
            rule=self._rewritten.get(read.id, read.rule),
            description=self._described.get(read.id, read.description),
            managed=self._marked.get(read.id, read.managed),
            owner=self._heirs.get(read.id, read.owner),
        )
