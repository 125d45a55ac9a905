"""Selectors that match none of the objects in the files."""

from collections import Counter
from collections.abc import Callable, Iterator

from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.manifests import Manifests
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.declared import Selector
from sg_operator.model.label_index import LabelIndex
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
    index = LabelIndex((each.key, each.resource.labels) for each in files.groups)
    for manifest in (*files.groups, *files.rule_sets):
        rules = manifest.declared.rules
        for path, selector in {
            e.path: e.peer for e in rules if isinstance(e.peer, Selector)
        }.items():
            scope = selector.scope(manifest.key)
            if can_judge(manifest.key, scope) and not any(index.matching(selector, scope)):
                yield manifest.source.warning(selects_nothing(path, scope, in_files=True))
