"""Which removals would cut traffic that the spec still allows."""

from collections.abc import Iterable

from sg_operator.model.rule import Rule


def can_become(removal: Rule, addition: Rule, holders: Iterable[Rule]) -> bool:
    """Whether a held rule can be rewritten as `addition`, dropping nothing that another needs."""
    if removal.pool != addition.pool:
        return False
    return addition.covers(removal) or all(each == addition for each in holders)
