"""When each live rule is to go. Status stands in for a set or a lookup that is failing."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sg_operator.model.desired import Desired, Sources, earliest, latest, stand_in
from sg_operator.model.group.snapshot import Snapshot
from sg_operator.model.live import LiveRule


class Term(NamedTuple):
    end: datetime | None
    sources: Sources


def rule_terms(snapshot: Snapshot, desired: Desired) -> Mapping[str, Term]:
    """By rule ID, for the rules that expire or that come from a set or a lookup."""
    declared = snapshot.request.declared
    if not (declared.dates or declared.lookups):
        return {}
    recorded = {
        each.id: {source.name: source.expires_at for source in each.given_by or ()}
        for each in snapshot.choice.status.rules or ()
    }
    failing = [each for each in desired.unresolved if each.gives]
    entry_ends = {**desired.expired, **{each.rule: each.expires_at for each in desired.rules}}
    for each in failing:
        entry_ends[each.rule] = latest(
            [each.expires_at, entry_ends.get(each.rule, each.expires_at)]
        )
    doubtful = {each.rule for each in failing} | desired.expired.keys()

    def term(live: LiveRule) -> Term:
        rule, sources = live.rule, desired.sources.get(live.rule, {})
        ends = [entry_ends[rule]] if rule in entry_ends else []
        earlier = recorded.get(live.id)
        # With no record, any of them may have given it.
        if earlier is None and rule in desired.expired and not snapshot.leaving:
            givers = (
                e for e in failing if e.rule.traffic == rule.traffic and rule.peer.kind in e.gives
            )
            earlier = {each.rule.peer.value: None for each in givers}
        for name, own_end in (earlier or {}).items():
            if (entry := stand_in(rule.traffic, name)) in doubtful:
                sources = {name: own_end, **sources}
                ends.append(earliest([own_end, entry_ends[entry]]))
        return Term(latest(ends) if ends else None, sources)

    return {each.id: term(each) for each in snapshot.rules}
