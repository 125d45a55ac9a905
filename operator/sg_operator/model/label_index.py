"""Objects by their labels, which saves trying every selector on every object."""

from collections.abc import Iterable, Iterator, Mapping

from sg_operator.model.base.key import Key
from sg_operator.model.declared import Operator, Selector

_Labelled = dict[Key, Mapping[str, str]]


class LabelIndex:
    def __init__(self, objects: Iterable[tuple[Key, Mapping[str, str]]] = ()) -> None:
        self._shelves: dict[tuple[str, ...], _Labelled] = {}
        for each in objects:
            self.add(*each)

    def add(self, key: Key, labels: Mapping[str, str]) -> None:
        for place in places_of(key, labels):
            self._shelves.setdefault(place, {})[key] = labels

    def remove(self, key: Key, labels: Mapping[str, str]) -> None:
        for place in places_of(key, labels):
            del self._shelves[place][key]
            if not self._shelves[place]:
                del self._shelves[place]

    def matching(self, selector: Selector, namespace: str) -> Iterator[Key]:
        shortlists = (
            [self._shelves.get(place, {}) for place in places]
            for places in places_of_matches(selector, namespace)
        )
        shortest = min(shortlists, key=lambda shelves: sum(map(len, shelves)))
        return (key for each in shortest for key, its in each.items() if selector.matches(its))


def places_of(key: Key, labels: Mapping[str, str]) -> list[tuple[str, ...]]:
    """Its namespace, that with each label's key, and those with the value."""
    return [(key.namespace, *each) for each in ((), *zip(labels), *labels.items())]


def places_of_matches(selector: Selector, namespace: str) -> Iterator[list[tuple[str, ...]]]:
    """The places of any one list hold every match between them."""
    yield [(namespace,)]
    for term in selector.requirements:
        if term.operator is Operator.IN:
            yield [(namespace, term.key, value) for value in sorted(term.values)]
        elif term.operator is Operator.EXISTS:
            yield [(namespace, term.key)]
