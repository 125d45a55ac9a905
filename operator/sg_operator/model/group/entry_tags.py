"""The tags that entries and --default-rule-tags put on rules.

A rule's tags have one writer: the rule set that its ownership tags name, or else the group's own
object. That object removes only the keys that its status records for the rule.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from sg_operator.model.base.names import MAX_RULE_TAGS
from sg_operator.model.base.problem import some_of
from sg_operator.model.declared import DeclaredRule, Tags
from sg_operator.model.desired import Desired, DesiredRule, merged_tags
from sg_operator.model.group.snapshot import Snapshot
from sg_operator.model.live import LiveRule
from sg_operator.model.live_index import By, values_in
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.model.policy.permit import Permit
from sg_operator.model.rule import Rule
from sg_operator.model.stored.history import History
from sg_operator.model.stored.rule_tag_keys import RuleTagKeys, record_of_keys
from sg_operator.model.stored.status import Status


class TagEdit(NamedTuple):
    """What must change in the tags of one rule that stays. It is false if nothing can."""

    live: LiveRule
    put: Tags = ()
    remove: tuple[str, ...] = ()  # even those that the read lacks, since it may lag
    no_room: tuple[str, ...] = ()  # the keys that are left out

    def __bool__(self) -> bool:
        return bool(self.put or self.remove)

    @property
    def shown_removals(self) -> list[str]:
        """The keys to remove that the rule is seen to have."""
        return [key for key, _ in self.live.tags if key in self.remove]

    def changes(self) -> list[Change]:
        rule = self.live.rule
        return [
            *(Change(ChangeKind.UNTAG, f"{key} on {rule}") for key in self.shown_removals),
            *(Change(ChangeKind.TAG, f"{key}={value} on {rule}") for key, value in self.put),
        ]


def with_tags_to_write(desired: Desired, snapshot: Snapshot) -> Desired:
    """Give each desired rule the default tags, and set aside those that a class forbids."""
    defaults = tuple(sorted(snapshot.request.settings.default_rule_tags.items()))
    if not (defaults or snapshot.request.declared.has_rule_tags):
        return desired

    @cache
    def split(declared: Tags) -> tuple[Tags, Tags]:
        keys = dict(declared)
        refused = {key for permit in snapshot.permits for key in permit.refused_tags(keys)}
        allowed = tuple(tag for tag in declared if tag[0] not in refused)
        return merged_tags(allowed, defaults), tuple(tag for tag in declared if tag[0] in refused)

    return replace(
        desired,
        rules=[wanted._replace(tags=split(wanted.tags)[0]) for wanted in desired.rules],
        refused_tags={
            wanted.rule: refused for wanted in desired.rules if (refused := split(wanted.tags)[1])
        },
    )


def forbidden_keys(
    entries: Iterable[DeclaredRule], permit: Permit
) -> Iterator[tuple[str, str, str]]:
    """Each key that a class forbids in an entry: the path of the tags, the key, and the cause."""
    tagged = (entry for entry in entries if entry.tags) if permit.guardrails else ()
    for path, tags in {entry.entry_path: entry.tags for entry in tagged}.items():
        for key, cause in permit.refused_tags(dict(tags)).items():
            yield f"{path}.tags", key, cause


def plan_tag_edits(snapshot: Snapshot, desired: Desired) -> tuple[TagEdit, ...]:
    """Compare the tags of the object's own rules with the desired ones."""
    ours = snapshot.choice.status.rule_tag_keys
    # A typo in a class must not strip the tags of its rules.
    if not (_uses_tags(snapshot, ours) and all(permit.knows_tags for permit in snapshot.permits)):
        return ()
    edits, unsure = [], _with_a_failing_entry(snapshot, desired)
    for live, wanted in _tagged_by_this_object(snapshot, desired):
        tags, present = dict(wanted.tags), dict(live.tags)
        # A refused tag is not written, and is not removed while the spec has it.
        refused = dict(desired.refused_tags.get(live.rule, ()))
        tags |= {key: value for key, value in refused.items() if present.get(key) == value}
        dropped = ours.get(live.rule.fingerprint, frozenset()) - tags.keys() - refused.keys()
        if live.rule in unsure:
            tags, dropped = tags | present, frozenset()
        staying = sum(not key.startswith("aws:") for key in present.keys() - dropped)
        no_room = [key for key in tags if key not in present][max(0, MAX_RULE_TAGS - staying) :]
        put = [tag for tag in tags.items() - present.items() if tag[0] not in no_room]
        if put or dropped or no_room:
            edits.append(TagEdit(live, tuple(sorted(put)), tuple(sorted(dropped)), tuple(no_room)))
    return tuple(sorted(edits, key=lambda edit: edit.live.rule))


def keys_after(snapshot: Snapshot, desired: Desired, status: Status) -> RuleTagKeys | None:
    """The record of keys that a plan leaves: without the rules that have gone or changed hands.

    A desired tag that a rule has already counts as set, as after an adoption or a restore.
    """
    if not _uses_tags(snapshot, ours := status.rule_tag_keys):
        return None
    # A rule that the read lacks may only be too new for it.
    forms = {wanted.rule.fingerprint for wanted in desired.rules} | History(status).records.keys()
    forms = forms.difference(values_in(snapshot.rules, By.FINGERPRINT))
    forms |= {live.rule.fingerprint for live in snapshot.request.own_among(snapshot.rules)}
    keys = {form: set(ours[form]) for form in forms & ours.keys()}
    for live, wanted in _tagged_by_this_object(snapshot, desired):
        matching = (key for key, _ in set(wanted.tags).intersection(live.tags))
        keys.setdefault(live.rule.fingerprint, set()).update(matching)
    return record_of_keys(keys)


def no_room_warning(added: Iterable[DesiredRule], edits: Iterable[TagEdit]) -> SpecWarning | None:
    """The warning that some rules have no room for all their tags, if any has not."""
    left_out: dict[Rule, Sequence[str]] = {edit.live.rule: edit.no_room for edit in edits}
    left_out |= {wanted.rule: [*dict(wanted.tags[MAX_RULE_TAGS:])] for wanted in added}
    if not (rules := sorted(rule for rule, keys in left_out.items() if keys)):
        return None
    keys = sorted({key for rule in rules for key in left_out[rule]})
    return SpecWarning(
        Code.NO_ROOM_FOR_TAGS,
        "spec",
        f"a rule has room for {MAX_RULE_TAGS} tags beside the operator's own, so there is none for"
        f" {some_of(keys)} on {some_of(rules)}: remove some from the rule, or set fewer",
    )


def _uses_tags(snapshot: Snapshot, ours: Mapping[str, object]) -> bool:
    request = snapshot.request
    return bool(ours or request.settings.default_rule_tags or request.declared.has_rule_tags)


def _tagged_by_this_object(
    snapshot: Snapshot, desired: Desired
) -> Iterator[tuple[LiveRule, DesiredRule]]:
    """The rules that an entry gives now and that no other object made, each as it is desired."""
    wanted = {rule.rule: rule for rule in desired.rules if rule.rule not in desired.spared}
    for live in snapshot.request.own_among(snapshot.rules):
        if live.rule in wanted:  # a second copy is a lagging read
            yield live, wanted.pop(live.rule)


def _with_a_failing_entry(snapshot: Snapshot, desired: Desired) -> Container[Rule]:
    """The rules that an entry gave which now fails or is refused. Their tags may be its tags."""
    rules = {
        rule
        for failure in desired.unresolved
        for rule in (failure.rule, *(failure.would_give or ()))
    }
    failing = {failure.source for failure in desired.unresolved}
    for live in snapshot.rules if failing else ():
        record = snapshot.history.record_of(live)
        if any(giver.source in failing for giver in (record and record.given_by) or ()):
            rules.add(live.rule)
    return rules
