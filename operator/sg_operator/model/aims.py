"""Keys that find, among many rule sets, those that may mean a group or need one of its rules."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from sg_operator.model.base.key import Key
from sg_operator.model.declared import GroupName, ObjectRef
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.lookup import GroupTags
from sg_operator.model.rule import SELF, Peer
from sg_operator.model.stored.history import History
from sg_operator.model.stored.with_rules import ResourceWithRules


class Aim(NamedTuple):
    """An ID, a name in lower case, an object's key or a tag. It differs from the bare ID."""

    at: Hashable


def aims_of(rule_set: ResourceWithRules) -> Iterator[Aim]:
    """Every group that a rule set's target fits has one of these among its `aims_at`."""
    match rule_set.declared.target:
        case Peer(_, group_id):
            yield Aim(group_id)
        case GroupName(name):
            yield Aim(name.lower())
        case GroupTags(tags):
            yield Aim(max(tags, key=lambda tag: len(tag[1])))  # the longest is likely the rarest
        case ObjectRef() as reference:
            yield Aim(reference.key(rule_set.key))
            yield Aim(rule_set.status.id)  # of a group that its object only observes


def aims_at(group: LiveGroup, owner: Key | None) -> Iterator[Aim]:
    return map(Aim, filter(None, (group.id, group.name.lower(), owner, *group.tags.items())))


def stakes_of(rule_set: ResourceWithRules) -> Iterator[Hashable]:
    """Every rule that a rule set may need has one of these among its `stakes_in`.

    They come from its spec, whatever its peers resolve to, from its record, and from rules' tags.
    """
    for entry in rule_set.declared.rules:
        is_literal = isinstance(entry.peer, Peer) and entry.peer != SELF
        yield (entry.traffic, entry.peer) if is_literal else entry.traffic
    yield from History(rule_set.status).records
    yield str(rule_set.key)


def stakes_in(live: LiveRule) -> Iterator[Hashable]:
    rule, maker = live.rule, live.owner and str(live.owner.rule_set_key)
    return filter(None, (rule, rule.traffic, rule.fingerprint, maker, live.kept_for))
