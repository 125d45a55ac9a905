"""Objects by their labels, which saves trying every selector on every object."""

from collections.abc import Iterable, Iterator, Mapping

from sg_operator.model.base.key import Key
from sg_operator.model.declared import Operator, Selector

_Labelled = dict[Key, Mapping[str, str]]


class LabelIndex:
    """Finds the objects that a selector matches. Each is filed under all its `places_of`."""

    def __init__(self, objects: Iterable[tuple[Key, Mapping[str, str]]] = ()) -> None:
        self._buckets: dict[tuple[str, ...], _Labelled] = {}
        for labelled in objects:
            self.add(*labelled)

    def add(self, key: Key, labels: Mapping[str, str]) -> None:
        for place in places_of(key, labels):
            self._buckets.setdefault(place, {})[key] = labels

    def remove(self, key: Key, labels: Mapping[str, str]) -> None:
        for place in places_of(key, labels):
            del self._buckets[place][key]
            if not self._buckets[place]:
                del self._buckets[place]

    def matching(self, selector: Selector, namespace: str) -> Iterator[Key]:
        """The objects of a namespace that match, found among the fewest candidates possible."""
        shortlists = (
            [self._buckets.get(place, {}) for place in places]
            for places in places_of_matches(selector, namespace)
        )
        shortest = min(shortlists, key=lambda buckets: sum(map(len, buckets)))
        return (
            key for bucket in shortest for key, labels in bucket.items() if selector.matches(labels)
        )


def places_of(key: Key, labels: Mapping[str, str]) -> list[tuple[str, ...]]:
    """The index keys of an object: its namespace alone, with each label key, and each label."""
    return [(key.namespace, *suffix) for suffix in ((), *zip(labels), *labels.items())]


def places_of_matches(selector: Selector, namespace: str) -> Iterator[list[tuple[str, ...]]]:
    """Lists of index keys. Every object that the selector matches is under a key of each list."""
    yield [(namespace,)]
    for term in selector.requirements:
        if term.operator is Operator.IN:
            yield [(namespace, term.key, value) for value in sorted(term.values)]
        elif term.operator is Operator.EXISTS:
            yield [(namespace, term.key)]
