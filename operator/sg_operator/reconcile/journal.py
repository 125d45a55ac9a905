"""This process's recent writes to a group, laid over reads that may not show them yet."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from cachetools import TTLCache

from sg_operator.model.base.names import OWNER_TAGS
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.rule import Rule
from sg_operator.reconcile.clock import monotonic


class Journals:
    """One journal for each group. It outlives the object, as EC2's lag does."""

    def __init__(self, window: float) -> None:
        self.window = window
        self.started = monotonic()
        self._open: WeakValueDictionary[str, Journal] = WeakValueDictionary()
        self._recently_written: TTLCache[str, Journal] = self.expiring()

    def of(self, group_id: str) -> "Journal":
        if (journal := self._open.get(group_id)) is None:
            journal = self._open[group_id] = Journal(group_id, self)
        return journal

    def carries_no_traffic(self, group_id: str) -> bool:
        journal = self._open.get(group_id)
        return journal is not None and journal.carries_no_traffic

    def keep(self, journal: "Journal") -> None:
        self._recently_written[journal.group_id] = journal

    def forget_old(self) -> None:
        self._recently_written.expire()

    def expiring(self) -> TTLCache[Any, Any]:
        return TTLCache(math.inf, self.window, monotonic)


class _Addition(NamedTuple):
    live: LiveRule
    asked: frozenset[Rule]  # what the call that made it asked for


class Journal:
    """Entries last for the consistency window at most.

    One whose repetition would be harmless goes as soon as a read shows it, so that it cannot
    hide drift. Removals and rewrites stay: a stale read of them would look like a rule to rely on.
    """

    def __init__(self, group_id: str, journals: Journals) -> None:
        self.group_id = group_id
        self.absent = False
        self.vacated = False  # no interface uses the group, and its delete is under way
        self.confirmed: set[Rule] = set()  # known to exist from the answer to a write
        self.own_rewrite: datetime | None = None  # the one in status, if its outcome is in here
        self._journals = journals
        self._unknown_writes_at: float | None = journals.started
        self._added: TTLCache[str, _Addition] = journals.expiring()
        self._awaited: TTLCache[Rule, bool] = journals.expiring()
        self._removed: TTLCache[str, bool] = journals.expiring()
        self._marked: TTLCache[str, bool] = journals.expiring()
        self._rewritten: TTLCache[str, Rule] = journals.expiring()
        self._described: TTLCache[str, str] = journals.expiring()
        self._tags: TTLCache[str, str | None] = journals.expiring()
        self._ownership: TTLCache[Literal["claimed", "released"], Owner] = journals.expiring()
        self._misread: TTLCache[str, frozenset[Rule]] = journals.expiring()

    @property
    def carries_no_traffic(self) -> bool:
        return self.absent or self.vacated

    @property
    def blind(self) -> bool:
        """True while a read may predate a write that is not in this journal."""
        since, journals = self._unknown_writes_at, self._journals
        return since is not None and monotonic() < since + journals.window

    @property
    def claimant(self) -> Owner | None:
        """The object here that has just written its tags. Only a read can show that it won."""
        return self._ownership.get("claimed")

    def was_released_by(self, owner: Owner) -> bool:
        return self._ownership.get("released") == owner

    def awaits(self, rule: Rule) -> bool:
        """True if EC2 said that the rule exists, but has not yet told its ID."""
        return rule in self._awaited

    def misread_as(self, rule_id: str) -> frozenset[Rule]:
        """If EC2 made this rule in a form that was not asked for, what was asked."""
        return self._misread.get(rule_id, frozenset())

    def rules(self, read: Sequence[LiveRule]) -> list[LiveRule]:
        for each in read:
            if addition := self._added.pop(each.id, None):
                self._check_form(each, addition.asked)
            if self._described.get(each.id) == each.description:
                self._described.pop(each.id, None)
        unseen = [addition.live for addition in self._added.values()]
        rules = [self._newest(each) for each in [*unseen, *read] if each.id not in self._removed]
        for each in rules:
            self._awaited.pop(each.rule, None)
        return rules

    def group(self, read: LiveGroup) -> LiveGroup:
        for key, value in list(self._tags.items()):
            if read.tags.get(key) == value:
                self._tags.pop(key, None)
        released = read.owner is not None and self.was_released_by(read.owner)
        if not (self._tags or released):
            return read
        tags = {**read.tags, **self._tags, **dict.fromkeys(OWNER_TAGS if released else ())}
        return replace(read, tags={key: text for key, text in tags.items() if text is not None})

    def created(self) -> None:
        self._unknown_writes_at = None
        self._journals.keep(self)

    def deleted(self) -> None:
        self.absent = True
        self._journals.keep(self)

    def claimed(self, owner: Owner | None, previous: Owner | None = None) -> None:
        self._ownership.clear()
        if previous and previous != owner:
            self._ownership["released"] = previous
        if owner:
            self._ownership["claimed"] = owner
        self._journals.keep(self)

    def released(self, owner: Owner) -> None:
        self._ownership.clear()
        self._ownership["released"] = owner
        self._journals.keep(self)

    def in_doubt(self) -> None:
        self._unknown_writes_at = monotonic()
        self.own_rewrite = None
        self.confirmed.clear()
        self._awaited.clear()
        self._journals.keep(self)

    def forget_additions(self) -> None:
        """For when a missing rule has more likely been removed than not shown yet."""
        self._added.clear()
        self._awaited.clear()

    def authorized(self, asked: Collection[Rule], reply: Sequence[LiveRule] = ()) -> None:
        """EC2 made these rules, or said that they exist."""
        forms = frozenset(asked)
        self.confirmed |= forms
        self._awaited.update(dict.fromkeys(forms - {each.rule for each in reply}, True))
        for each in reply:
            self._added[each.id] = _Addition(each, forms)
            self._check_form(each, forms)
        self._journals.keep(self)

    def revoked(self, rules: Sequence[LiveRule]) -> None:
        self.superseded(rules)
        self.confirmed -= {each.rule for each in rules}

    def superseded(self, rules: Iterable[LiveRule]) -> None:
        """These IDs are dead, even if rules of the same form exist."""
        self._removed.update({each.id: True for each in rules})
        self._journals.keep(self)

    def marked(self, rules: Iterable[LiveRule]) -> None:
        self._marked.update({each.id: True for each in rules})
        self._journals.keep(self)

    def modified(self, before: LiveRule, after: LiveRule) -> None:
        self._described[after.id] = after.description
        if after.rule != before.rule:
            self._rewritten[after.id] = after.rule
            self.confirmed.discard(before.rule)
            self.confirmed.add(after.rule)
        self._journals.keep(self)

    def tagged(self, tags: Mapping[str, str | None]) -> None:
        self._tags.update(tags)
        self._journals.keep(self)

    def _check_form(self, live: LiveRule, asked: frozenset[Rule]) -> None:
        if live.rule not in asked and live.id not in self._rewritten:
            self._misread[live.id] = asked

    def _newest(self, read: LiveRule) -> LiveRule:
        return read._replace(
            rule=self._rewritten.get(read.id, read.rule),
            description=self._described.get(read.id, read.description),
            managed=read.managed or read.id in self._marked,
        )
