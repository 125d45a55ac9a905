"""Objects by their labels, which saves trying every selector on every object."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from sg_operator.model.base.key import Key
from sg_operator.model.declared import Operator, Selector

Labelled = tuple[Key, Mapping[str, str]]


class LabelIndex:
    def __init__(self, objects: Iterable[Labelled]) -> None:
        # By namespace, by namespace and label key, and by those and the value.
        self._objects: dict[tuple[str, ...], list[Labelled]] = defaultdict(list)
        for key, labels in objects:
            for label in ((), *((name,) for name in labels), *labels.items()):
                self._objects[key.namespace, *label].append((key, labels))

    def matching(self, selector: Selector, namespace: str) -> Iterator[Key]:
        shortlists = self._shortlists(selector, namespace)
        shortest = min(shortlists, key=lambda lists: sum(map(len, lists)))
        return (key for each in shortest for key, labels in each if selector.matches(labels))

    def _shortlists(self, selector: Selector, namespace: str) -> Iterator[list[list[Labelled]]]:
        """Each holds every match."""
        yield [self._objects[(namespace,)]]
        for term in selector.requirements:
            if term.operator is Operator.IN:
                yield [self._objects[namespace, term.key, value] for value in sorted(term.values)]
            elif term.operator is Operator.EXISTS:
                yield [self._objects[namespace, term.key]]
