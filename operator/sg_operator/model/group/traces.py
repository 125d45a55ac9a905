"""Why each live rule exists and when it ends.

The spec tells first, then the record in status, and last the rule's own tag. A source that fails
keeps the rules that the record says it gave, and those that left the spec when it came.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from more_itertools import map_reduce

from sg_operator.model.base.problem import Reason
from sg_operator.model.desired import Desired, DesiredRule, Unresolved, earliest, latest
from sg_operator.model.group.snapshot import Snapshot
from sg_operator.model.live import LiveRule
from sg_operator.model.live_index import By, values_in
from sg_operator.model.lookup import AddressSetRef
from sg_operator.model.rule import Peer, Rule
from sg_operator.model.rule_index import RuleIndex
from sg_operator.model.stored.provenance import Giver, RuleRecord


class Trace(NamedTuple):
    """Why one live rule exists, and when it ends."""

    end: datetime | None = None  # None is never
    givers: tuple[Giver, ...] = ()
    is_removed: bool = False  # no entry gives it any longer, not even one that fails
    held_for: frozenset[str] = frozenset()  # the sources that came when it went
    waits_for: Rule | None = None  # one failing source that keeps it, as messages show it


def delay_by(addition: Rule) -> str:
    """How a record says that a removal waits for an addition that is only late or refused.

    It differs from the fingerprint, which would name a source that came with the removal.
    """
    return f"+{addition.fingerprint}"


class Tracer:
    """Traces the rules of one object in one group."""

    def __init__(self, snapshot: Snapshot, desired: Desired) -> None:
        self._snapshot, self._history, self._desired = snapshot, snapshot.history, desired
        self._wanted = {wanted.rule: wanted for wanted in desired.rules}
        self._failing: Mapping[str, Sequence[Unresolved]] = map_reduce(
            (failure for failure in desired.unresolved if failure.source),
            lambda failure: failure.source or "",
        )

    def trace(self, live: LiveRule) -> Trace:
        """Work out a live rule's sources and its end.

        If the spec no longer gives it, the trace also has the sources that it is held for.
        """
        rule, wanted = live.rule, self._wanted.get(live.rule)
        if wanted and not self._failing:
            return Trace(wanted.expires_at, self._present_givers(rule))
        record = self._history.record_of(live)
        known_end = record.expires_at if record else live.tagged_end
        if not (record or self._has_more_to_tell):  # as for most rules of a shared group
            return Trace(known_end, is_removed=True)
        kept = self._failing_givers(live, record, known_end, wanted)
        ends = [wanted.expires_at] if wanted else [*self._ends_in_spec(rule, record)]
        ends += (self._end_of(giver, known_end) for giver in kept)
        end = latest(ends) if ends else known_end
        givers = tuple(sorted({*self._present_givers(rule), *kept}, key=lambda giver: giver.source))
        if wanted:
            return Trace(end, givers)
        if kept:
            return Trace(end, givers, waits_for=self._failing[kept[0].source][0].rule)
        held_for = self._replacements_of(rule, record)
        failures = (self._failing[source][0].rule for source in sorted(held_for & {*self._failing}))
        return Trace(end, (), True, held_for, next(failures, None))

    def carry(
        self, form: str, record: RuleRecord, *, is_moving: bool, may_be_hidden: bool
    ) -> Trace | None:
        """The trace to keep on record for a rule that the read does not show, or None to drop it.

        `form` is its fingerprint. The read may be too old to show it, or it may be in a target
        that a rule set is leaving.
        """
        givers = [giver for giver in record.given_by or () if giver.source in self._failing]
        held_for = self._desired.sources.keys() & self._history.held_for(record)
        may_be_hidden = may_be_hidden and form not in self._possible_blockers  # and so it is to go
        if (is_moving or may_be_hidden) and not givers and self._goes_now(record):
            held_for |= self._new_sources
        # Without its record, a rule that shows later would pass for a failing source's.
        is_needed = may_be_hidden or givers or held_for & self._failing.keys()
        is_over = record.expires_at and record.expires_at <= self._snapshot.now
        if not (is_moving or (is_needed and not is_over)):
            return None
        return Trace(record.expires_at, tuple(givers), not givers, frozenset(held_for))

    @property
    def fully_recorded_sources(self) -> set[str]:
        """The sources that fail, and whose rules are now all on record."""
        return self._failing.keys() - self._sources_with_unseen_rules

    @cached_property
    def _sources_with_unseen_rules(self) -> set[str]:
        """The sources that have just begun to fail, if a stale read may hide their newest rules."""
        history = self._history
        if not self._snapshot.may_be_stale or history.is_from_list:
            return set()
        failing = set(filter(self._may_give_any_peer, self._failing))
        if history.sources is not None and not history.is_just_restored:
            failing &= history.sources  # one that has failed from the start has given nothing
        return failing - history.fully_recorded_sources

    def _present_givers(self, rule: Rule) -> tuple[Giver, ...]:
        """The sources that resolve to this rule now, sorted."""
        givers = self._desired.givers.get(rule)
        return tuple(giver for _, giver in sorted(givers.items())) if givers else ()

    def _failing_givers(
        self,
        live: LiveRule,
        record: RuleRecord | None,
        known_end: datetime | None,
        wanted: DesiredRule | None,
    ) -> list[Giver]:
        """The sources that fail now, and that keep this rule because they gave it.

        If nothing is on record for the rule, every failing source on the same ports that could have
        given it is assumed to have.
        """
        recorded = (record and record.given_by) or ()
        givers = [
            giver
            for giver in recorded
            if self._may_give(giver.source, live.rule) and not (giver.assumed and wanted)
        ]
        if (own := live.rule.fingerprint) in self._failing and not wanted:
            givers = [Giver(own), *(giver for giver in givers if giver.source != own)]
        if (
            givers
            or wanted
            or not (self._snapshot.was_given(live) and self._history.is_untraced(live))
        ):
            return givers
        return [
            Giver(source, self._own_end(source, known_end), assumed=True)
            for source, (failure, *_) in self._failing.items()
            if failure.rule.traffic == live.rule.traffic
            and source not in self._history.fully_recorded_sources
            and self._may_give_any_peer(source)
            and self._may_give(source, live.rule)
        ]

    def _may_give(self, source: str, rule: Rule) -> bool:
        """True if a source fails, and is not known to have stopped giving that rule."""
        failures = self._failing.get(source, ())
        return any(failure.would_give is None or rule in failure.would_give for failure in failures)

    def _own_end(self, source: str, known_end: datetime | None) -> datetime | None:
        """The end to record for an assumed giver: the rule's known end, unless that is the entry's.

        An entry's end is not recorded, since the spec may yet extend it.
        """
        entry = self._desired.sources[source]
        has_addresses = isinstance(entry.peer, AddressSetRef)
        is_end_of_entry = entry.expires_at and (entry.expires_at == known_end or not has_addresses)
        return None if is_end_of_entry else known_end

    def _may_give_any_peer(self, source: str) -> bool:
        """True for a set, a lookup or a reference. An address or an ID gives only its own rule."""
        entry = self._desired.sources.get(source)
        return entry is not None and not isinstance(entry.peer, Peer)

    def _ends_in_spec(self, rule: Rule, record: RuleRecord | None) -> Iterator[datetime | None]:
        """The ends that the spec still has for a rule that is not wanted here and now.

        They come from entries that have expired, and from additions that are delayed.
        """
        desired = self._desired
        if rule in desired.expired:
            yield desired.expired[rule]
        if rule in self._delayed:
            yield self._delayed[rule]
        sources = (giver.source for giver in (record and record.given_by) or ())
        yield from (
            desired.ended[source].expires_at for source in sources if source in desired.ended
        )

    def _end_of(self, giver: Giver, known_end: datetime | None) -> datetime | None:
        """The end of a rule that a failing source keeps.

        A refused entry may have lost its end, so it can shorten a grant and not extend it.
        """
        return latest(
            [
                earliest([giver.expires_at, failure.expires_at, known_end if is_refused else None])
                for failure in self._failing[giver.source]
                for is_refused in [failure.reason is Reason.INVALID_SPEC]
            ]
        )

    def _replacements_of(self, rule: Rule, record: RuleRecord | None) -> frozenset[str]:
        """The sources that a rule which has left the spec is held for.

        They are those on record that are still outstanding and, if the rule leaves just now, the
        new ones that overlap it.
        """
        held_for = frozenset(
            source
            for source in (self._history.held_for(record) if record else ())
            if source in self._replacements
            # A rule set that moves records every new source, since it cannot see the rule then.
            if source not in self._failing or self._failing[source][0].rule.may_overlap(rule)
        )
        if self._new_sources and (record is None or self._goes_now(record)):
            return held_for.union(
                *map(self._new_by_rule.__getitem__, self._new_rule_index.overlapping(rule))
            )
        return held_for

    def _goes_now(self, record: RuleRecord) -> bool:
        """True if this reconcile is the first to see the rule, or what it was held for, go."""
        return not record.removed or not self._possible_blockers.issuperset(
            self._history.held_for(record)
        )

    @cached_property
    def _has_more_to_tell(self) -> bool:
        """False if the spec can neither hold nor end a rule that is unwanted and has no record."""
        return bool(self._desired.unresolved or self._desired.expired or self._new_sources)

    @cached_property
    def _delayed(self) -> Mapping[Rule, datetime | None]:
        """The rules whose addition is only delayed, and not failing, each with its end."""
        unresolved = self._desired.unresolved
        return {
            failure.rule: failure.expires_at for failure in unresolved if failure.source is None
        }

    @cached_property
    def _replacements(self) -> Mapping[str, Sequence[Rule]]:
        """By source, the additions that are outstanding. Any may turn out not to resolve."""
        desired, present = self._desired, values_in(self._snapshot.rules, By.FORM)
        pairs = [
            (source, failure.rule)
            for source, failures in self._failing.items()
            for failure in failures
        ]
        for rule in (self._wanted.keys() | desired.givers.keys()).difference(present):
            written_as_id = () if rule.peer.is_cidr else [rule.fingerprint]
            sources = (*desired.givers.get(rule, ()), *written_as_id)
            pairs += ((source, rule) for source in sources if source in desired.sources)
        return map_reduce(pairs, itemgetter(0), itemgetter(1))

    @cached_property
    def _possible_blockers(self) -> frozenset[str]:
        """The fingerprints of all that a rule can be held for."""
        rules = [*self._wanted, *(failure.rule for failure in self._desired.unresolved)]
        return frozenset(
            [*self._desired.sources, *(rule.fingerprint for rule in rules), *map(delay_by, rules)]
        )

    @cached_property
    def _new_sources(self) -> set[str]:
        """The outstanding sources that the last reconcile did not see in the spec.

        Without a record of the last spec, nothing shows that a source is new. An adoption is the
        exception, since it has had no earlier spec.
        """
        seen = self._history.sources
        if seen is None and not self._snapshot.is_adopting:
            return set()
        return self._replacements.keys() - (seen or ())

    @cached_property
    def _new_by_rule(self) -> Mapping[Rule, list[str]]:
        """The new sources, by each rule that they would add."""
        pairs = (
            (rule, source) for source in self._new_sources for rule in self._replacements[source]
        )
        return map_reduce(pairs, itemgetter(0), itemgetter(1))

    @cached_property
    def _new_rule_index(self) -> RuleIndex:
        """An index of the rules that the new sources would add."""
        return RuleIndex(self._new_by_rule)
