"""Find some of a group's rules without going through them all.

Many rule sets can plan on one read of a group. An index keeps the cost of each plan to that of its
own rules. A read that serves only one plan is not worth indexing, so plain lists work here too.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from operator import attrgetter
from typing import Any

from more_itertools import map_reduce

from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Rule

_Index = dict[Hashable, frozenset[int]]  # the positions of the rules that have each value
_NOWHERE = frozenset[int]()


class By(Enum):
    """What a rule can be found by."""

    ID = attrgetter("id")
    FORM = attrgetter("rule")
    FINGERPRINT = attrgetter("rule.fingerprint")
    PORT = attrgetter("rule.traffic.only_port")
    PEER_KIND = attrgetter("rule.peer.kind")
    OWNER = attrgetter("owner")
    KEPT_FOR = attrgetter("kept_for")
    TAKEN_FROM = attrgetter("taken_from")


class IndexedRules(Sequence[LiveRule]):
    """Rules that never change, in their order. Each index is built when it is first used."""

    def __init__(self, rules: Iterable[LiveRule] = ()) -> None:
        self._rules = dict(enumerate(rules))
        self._next_position = len(self._rules)
        self._indexes: dict[By, _Index] = {}

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[LiveRule]:
        return iter(self._rules.values())

    def __getitem__(self, number: Any) -> Any:
        """A rule by its number. That takes a pass over them all, so iterate if you can."""
        return list(self)[number]

    def updated(self, ids: Iterable[str], rules: Iterable[LiveRule]) -> "IndexedRules":
        """A copy that has `rules` in place of those with these IDs. It inherits the indexes."""
        gone = {position: self._rules[position] for position in self._positions(By.ID, ids)}
        new = dict(enumerate(rules, self._next_position))
        copy = IndexedRules()
        copy._rules, copy._next_position = self._rules | new, self._next_position + len(new)
        for position in gone:
            del copy._rules[position]
        for key, index in self._indexes.items():
            copy._indexes[key] = index = index.copy()
            # A position that is toggled either leaves the index or joins it.
            for value, toggled in _index_of(gone | new, key).items():
                if positions := index.pop(value, _NOWHERE) ^ toggled:
                    index[value] = positions
        return copy

    def having(self, key: By, values: Iterable[Hashable]) -> list[LiveRule]:
        return [self._rules[position] for position in self._positions(key, values)]

    def index_by(self, key: By) -> _Index:
        if key not in self._indexes:
            self._indexes[key] = _index_of(self._rules, key)
        return self._indexes[key]

    def _positions(self, key: By, values: Iterable[Hashable]) -> list[int]:
        index = self.index_by(key)
        return sorted({position for value in values for position in index.get(value, ())})


def _index_of(rules: Mapping[int, LiveRule], key: By) -> _Index:
    value_of = key.value
    positions = map_reduce(rules, lambda position: value_of(rules[position]))
    return {value: frozenset(found) for value, found in positions.items()}


def rules_having(
    rules: Iterable[LiveRule], key: By, values: Collection[Hashable]
) -> list[LiveRule]:
    """The rules that have one of these values, in their order."""
    if isinstance(rules, IndexedRules):
        return rules.having(key, values)
    value_of = key.value
    return [live for live in rules if value_of(live) in values]


def rules_near(rules: Sequence[LiveRule], others: Iterable[Rule]) -> Sequence[LiveRule]:
    """The rules, less some that cannot overlap any of `others` because of their ports."""
    ports = {other.traffic.only_port for other in others}
    return rules if None in ports else rules_having(rules, By.PORT, ports | {None})


def values_in(rules: Iterable[LiveRule], key: By) -> Collection[Any]:
    """The values that the rules have, such as all their IDs. Looking one up takes one step."""
    return rules.index_by(key) if isinstance(rules, IndexedRules) else set(map(key.value, rules))
