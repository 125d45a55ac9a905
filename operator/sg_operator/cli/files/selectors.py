"""Selectors that match none of the objects in the files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.declared import Operator, Selector
from sg_operator.model.mistakes.warnings import selects_nothing


def unmatched_among_neighbours(files: Manifests) -> Iterator[Finding]:
    """Judges a selector only if the files hold another group of the namespace that it searches."""
    sizes = Counter(each.key.namespace for each in files.groups)
    return unmatched_selectors(
        files, lambda key, scope: sizes[scope] > (key.kind == KIND and key.namespace == scope)
    )


def unmatched_selectors(
    files: Manifests, can_judge: Callable[[Key, str], bool]
) -> Iterator[Finding]:
    """`can_judge` is given the selector's object and the namespace in which it looks."""
    index = _LabelIndex(files.groups)
    for manifest in (*files.groups, *files.rule_sets):
        rules = manifest.declared.rules
        for path, selector in {
            e.path: e.peer for e in rules if isinstance(e.peer, Selector)
        }.items():
            scope = selector.scope(manifest.key)
            if can_judge(manifest.key, scope) and not index.has_match(selector, scope):
                yield manifest.source.warning(selects_nothing(path, scope, in_files=True))


class _LabelIndex:
    """Saves trying every selector on every object."""

    def __init__(self, groups: Sequence[Manifest]) -> None:
        self._labels: dict[tuple[str, ...], list[Mapping[str, str]]] = defaultdict(list)
        for each in groups:
            for label in ((), *each.resource.labels.items()):
                self._labels[each.key.namespace, *label].append(each.resource.labels)

    def has_match(self, selector: Selector, namespace: str) -> bool:
        shortlists = (
            [self._labels[namespace, term.key, value] for value in term.values]
            for term in selector.requirements
            if term.operator is Operator.IN
        )
        everything = [self._labels[(namespace,)]]
        shortest = min(shortlists, key=lambda lists: sum(map(len, lists)), default=everything)
        return any(selector.matches(labels) for each in shortest for labels in each)
