"""The record of provenance that a plan leaves in status."""

from collections import defaultdict
from collections.abc import Iterator

from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.snapshot import name_in_tags
from sg_operator.model.group.traces import Trace, Tracer
from sg_operator.model.live import LiveRule
from sg_operator.model.stored.history import RESTORE_GRACE
from sg_operator.model.stored.provenance import Provenance, RuleRecord


def provenance_after(plan: GroupPlan, *, is_moving: bool) -> Provenance:
    """`is_moving` is true for a rule set that may still have rules in a former target."""
    snapshot, desired = plan.snapshot, plan.desired
    tracer = Tracer(snapshot, desired)
    alike: dict[tuple[Trace, bool], list[str]] = defaultdict(list)
    for live, entry, trace in _of_live_rules(plan):
        alike[trace, live.owner != snapshot.request.rule_owner].append(entry)
    recorded = {entry.partition(":")[0] for entries in alike.values() for entry in entries}
    for entry, trace in _of_unseen_rules(plan, tracer, recorded, is_moving):
        alike[trace, False].append(entry)
    held_for = sorted({tuple(sorted(trace.held_for)) for trace, _ in alike} - {()})
    holds = {frozenset(sources): str(number) for number, sources in enumerate(held_for)}
    records = [
        RuleRecord(
            sorted(entries),
            trace.end,
            list(trace.givers) or None,
            holds.get(trace.held_for),
            trace.is_removed or None,
            is_shared or None,
        )
        for (trace, is_shared), entries in alike.items()
    ]
    awaited = {name_in_tags(claim.owner) for claim in plan.awaited}
    deadline = plan.restore_deadline
    return Provenance(
        snapshot.request.resource.uid or None,
        sorted(records, key=lambda record: record.rules[0]) or None,
        sorted(desired.sources) or None,
        sorted(tracer.exhausted) or None,
        {name: sorted(sources) for sources, name in holds.items()} or None,
        deadline - RESTORE_GRACE if deadline else None,
        sorted(awaited) or None,
    )


def declared_rules(plan: GroupPlan) -> Iterator[LiveRule]:
    """The live rules that a spec of this object declares or once did."""
    going = {*plan.removals(), *plan.braked}
    spared = {*plan.rules.keep, *plan.unmentioned}
    for live in plan.snapshot.rules:
        was = live.id in plan.snapshot.history.forms_by_id
        if _is_declared(plan, live, was, live in going, live in spared):
            yield live


def _is_declared(plan: GroupPlan, live: LiveRule, was: bool, goes: bool, is_spared: bool) -> bool:
    """Other objects on the group go by this, so a rule set's record never rests on tags alone."""
    request, is_first = plan.snapshot.request, not plan.snapshot.history.is_complete
    if live.owner != request.rule_owner:
        is_shared = (
            plan.relies_on(live)
            and live.rule not in plan.desired.barred - plan.desired.spared.keys()
        )
        if request.rule_owner and request.resource.handling.observe and not is_first:
            return was and (goes or plan.relies_on(live))
        return is_shared or (was and goes)
    if request.rule_owner and request.resource.handling.observe and not is_first:
        return was
    by_tag = live.managed and (is_first or not request.rule_owner)
    if is_spared:
        return by_tag and live in plan.claimed
    return by_tag or was or plan.relies_on(live)


def _of_live_rules(plan: GroupPlan) -> Iterator[tuple[LiveRule, str, Trace]]:
    declared = set(declared_rules(plan))
    for live in plan.snapshot.rules:
        holder = plan.held.get(live)
        if live not in declared and holder is None:
            continue
        trace = plan.traces[live.rule]
        if holder or live in plan.claimed:
            # With the holder on record, the hold can pass to whatever replaces it.
            holders = {holder.fingerprint} if holder and trace.is_removed else set()
            holders = set() if trace.waits_for else holders
            trace = Trace(
                plan.end_of(live), trace.givers, trace.is_removed, trace.held_for | holders
            )
        # During an adoption, a rule that no spec has declared can be held too.
        rule_id = f":{live.id}" if live in declared else ""
        yield live, live.rule.fingerprint + rule_id, trace._replace(waits_for=None)


def _of_unseen_rules(
    plan: GroupPlan, tracer: Tracer, recorded: set[str], is_moving: bool
) -> Iterator[tuple[str, Trace]]:
    """The records that still matter of the rules which the read does not show as this object's."""
    snapshot, history = plan.snapshot, plan.snapshot.history
    # An object that only observes never gets a rule back on record, so it must not lose one.
    keeps_ids = snapshot.may_hide_rules and snapshot.request.only_observes
    if not (is_moving or keeps_ids or plan.desired.unresolved):
        return
    ids = {form: rule_id for rule_id, form in history.forms_by_id.items()} if keeps_ids else {}
    shown = recorded if is_moving else {rule.fingerprint for rule in plan.traces}
    for form, record in history.records.items():
        if form in shown:
            continue
        if form in ids and not record.shared:
            yield f"{form}:{ids[form]}", Trace(record.expires_at, tuple(record.given_by or ()))
        elif trace := tracer.carry(record, is_moving=is_moving):
            yield form, trace
