"""This process's recent writes to each group, to lay over reads that may not show them yet.

`Changes` records the writes and `Lookups` overlays the reads, so no caller has to.
"""

import asyncio
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, NamedTuple

from cachetools import TTLCache

from sg_operator.model.base.names import OWNER_TAGS
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.rule import Peer, Rule


def monotonic() -> float:
    """The event loop's clock, which no step of the wall clock moves."""
    return asyncio.get_running_loop().time()


def _expiring(window: float) -> TTLCache[Any, Any]:
    return TTLCache(math.inf, window, monotonic)


class Journals:
    """`window` is the longest that a read may lag a write, in seconds."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._started = monotonic() if window else -math.inf  # a command makes no writes
        self._by_group: TTLCache[str, Journal] = _expiring(window)
        self._maybe_tagged: TTLCache[Owner, bool] = _expiring(window)
        self._blank = Journal(window, self._started)

    def of(self, group_id: str) -> "Journal":
        """For reading. Ask again after each write, which may start the group's journal."""
        return (group_id in self._by_group and self._by_group.get(group_id)) or self._blank

    def record(self, group_id: str) -> "Journal":
        """For writing."""
        journal = self._by_group.get(group_id) or Journal(self._window, self._started)
        self._by_group[group_id], journal.is_blank = journal, False
        return journal

    def record_tagging(self, owner: Owner) -> None:
        """A create or an adoption has, or may have, put this owner's tags on a group."""
        self._maybe_tagged[owner] = True

    def may_hide_group_of(self, owner: Owner) -> bool:
        """An earlier process may have sent a create at any time before this one began."""
        return owner in self._maybe_tagged or self._blank.is_incomplete

    def forget_old(self) -> None:
        self._by_group.expire()
        self._maybe_tagged.expire()


class _Addition(NamedTuple):
    live: LiveRule
    asked: frozenset[Rule]  # what the call that made it asked for


class _Unseen(NamedTuple):
    fingerprint: str
    owner: Owner


class Journal:
    """Entries last for the window at most.

    One whose repetition would be harmless goes as soon as a read shows it, so that it cannot
    hide drift. Removals and rewrites stay: a stale read of them would look like a rule to rely on.
    """

    def __init__(self, window: float, started: float) -> None:
        self.is_blank = True  # as most are in a sweep, which then has nothing to merge
        self.absent = False
        self.confirmed: set[Rule] = set()  # known to exist from the answer to a write
        self.known_rewrite: datetime | None = None  # the one in status, if its outcome is in here
        self._window = window
        self._unknown_writes_at = started
        self._retag_denied_at = -math.inf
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
    def may_retag(self) -> bool:
        """False for a window after IAM denied it, so that an older policy costs few calls."""
        return monotonic() >= self._retag_denied_at + self._window

    @property
    def claimant(self) -> Owner | None:
        """The object here that has just written its tags. Only a read can show that it won."""
        return next((owner for owner, did in self._ownership.items() if did == "claimed"), None)

    def was_released_by(self, owner: Owner) -> bool:
        return self._ownership.get(owner) == "released"

    def awaits(self, rule: Rule) -> bool:
        """True if EC2 said that the rule exists, but has not yet told its ID."""
        return rule in self._awaited

    def may_hide_rules_of(self, rule_set: Owner) -> bool:
        has_made = any(each.owner == rule_set for each in self._unseen.values())
        return has_made or any(rule_set in each for each in self._suspects.values())

    def made_by(self, rule_set: Owner) -> dict[str, str]:
        """The fingerprints of the rules that it has lately made and still has, by their IDs."""
        made = self.as_written(self._made.values())
        return {rule.id: rule.rule.fingerprint for rule in made if rule.owner == rule_set}

    def may_be_too_new(self, rule_id: str) -> bool:
        """True if a read that lacks this rule may simply predate it."""
        return (self.is_incomplete or rule_id in self._made) and rule_id not in self._removed

    def misread_as(self, rule_id: str) -> frozenset[Rule]:
        """If EC2 made this rule in a form that was not asked for, what was asked."""
        return self._misread.get(rule_id, frozenset())

    def merge_rules(self, read: Sequence[LiveRule]) -> list[LiveRule]:
        """Drop the entries that this read shows, and return it with the rest applied."""
        pending = self._added, self._awaited, self._removed, self._marked, self._described
        of_rule_sets = self._heirs, self._suspects, self._unseen
        edits = self._rewritten, self._rule_tags
        if self.is_blank or not (any(pending) or any(edits) or any(of_rule_sets)):
            return list(read)
        for each in read:
            if addition := self._added.pop(each.id, None):
                self._check_form(each, addition.asked)
            if self._described.get(each.id) == each.description:
                self._described.pop(each.id, None)
            if (tags := self._rule_tags.get(each.id)) and each.with_tags(tags) == each:
                del self._rule_tags[each.id]
        unseen = [addition.live for addition in self._added.values()]
        rules = self.as_written([*unseen, *read])
        for each in rules:
            self._awaited.pop(each.rule, None)
            self._suspects.pop(each.rule, None)
            self._unseen.pop(each.id, None)
        return rules

    def merge_rules_to(self, peer: Peer, read: Sequence[LiveRule]) -> list[LiveRule]:
        """Those with one peer, without the cost of merging the rest."""
        if not self._rewritten:  # which can change a rule's peer
            read = [each for each in read if each.rule.peer == peer]
        return [each for each in self.merge_rules(read) if each.rule.peer == peer]

    def as_written(self, read: Iterable[LiveRule]) -> list[LiveRule]:
        return [self._newest(each) for each in read if each.id not in self._removed]

    def merge_group(self, read: LiveGroup) -> LiveGroup:
        """Likewise for tags."""
        for key, value in list(self._tags.items()):
            if read.tags.get(key) == value:
                self._tags.pop(key, None)
        released = read.owner is not None and self.was_released_by(read.owner)
        if not (self._tags or released):
            return read
        tags = {**read.tags, **self._tags, **dict.fromkeys(OWNER_TAGS if released else ())}
        return replace(read, tags={key: text for key, text in tags.items() if text is not None})

    def created(self) -> None:
        self._unknown_writes_at = -math.inf

    def changed_hands(self, previous: Owner | None, owner: Owner | None) -> None:
        if claimant := self.claimant:
            del self._ownership[claimant]
        if previous:
            self._ownership[previous] = "released"
        if owner:
            self._ownership[owner] = "claimed"

    def in_doubt(self) -> None:
        self._unknown_writes_at = monotonic()
        self.known_rewrite = None
        self.confirmed.clear()
        self._awaited.clear()

    def forget_additions(self) -> None:
        """For when a missing rule has more likely been removed than not shown yet."""
        self._added.clear()
        self._awaited.clear()

    def authorized(self, asked: Collection[Rule], reply: Sequence[LiveRule] = ()) -> None:
        """EC2 made these rules, or said that they exist."""
        forms = frozenset(asked)
        self.confirmed |= forms
        self._awaited.update(dict.fromkeys(forms - {each.rule for each in reply}, True))
        if self._unseen:  # an earlier rule of the same form as a new one is gone
            made = {each.rule.fingerprint for each in reply}
            for gone in [key for key, each in self._unseen.items() if each.fingerprint in made]:
                del self._unseen[gone]
        for each in reply:
            self._added[each.id], self._made[each.id] = _Addition(each, forms), each
            self._check_form(each, forms)

    def suspect(self, rule_set: Owner, rules: Iterable[Rule | None]) -> None:
        """It may have made these rules, which no read has shown. None stands for any rule."""
        for each in rules:
            self._suspects.setdefault(each, set()).add(rule_set)

    def missed(self, rule_set: Owner, fingerprints: Mapping[str, str]) -> None:
        """A read lacks these rules, given by ID, and may only be too old to show them."""
        for rule_id, fingerprint in fingerprints.items():
            self._unseen.setdefault(rule_id, _Unseen(fingerprint, rule_set))

    def handed_over(self, rules: Iterable[LiveRule], heir: Owner | None) -> None:
        self._heirs.update({each.id: heir for each in rules})

    def revoked(self, rules: Sequence[LiveRule]) -> None:
        self.superseded(rules)
        self.confirmed -= {each.rule for each in rules}

    def superseded(self, rules: Iterable[LiveRule]) -> None:
        """These IDs are dead, even if rules of the same form exist."""
        self._removed.update({each.id: True for each in rules})

    def marked(self, rules: Iterable[LiveRule]) -> None:
        self._marked.update({each.id: True for each in rules})

    def retagged(self, rules: Iterable[LiveRule], key: str, value: str | None) -> None:
        for rule in rules:
            self._rule_tags[rule.id] = self._rule_tags.get(rule.id, {}) | {key: value}

    def retag_denied(self) -> None:
        self._retag_denied_at = monotonic()

    def modified(self, before: LiveRule, after: LiveRule) -> None:
        self._described[after.id] = after.description
        if after.rule != before.rule:
            self._rewritten[after.id] = after.rule
            self.confirmed.discard(before.rule)
            self.confirmed.add(after.rule)

    def tagged(self, tags: Mapping[str, str | None]) -> None:
        self._tags.update(tags)

    def _check_form(self, live: LiveRule, asked: frozenset[Rule]) -> None:
        if live.rule not in asked and live.id not in self._rewritten:
            self._misread[live.id] = asked

    def _newest(self, read: LiveRule) -> LiveRule:
        if tags := self._rule_tags.get(read.id):
            read = read.with_tags(tags)
        return read._replace(
            rule=self._rewritten.get(read.id, read.rule),
            description=self._described.get(read.id, read.description),
            managed=read.managed or read.id in self._marked,
            owner=self._heirs.get(read.id, read.owner),
        )
