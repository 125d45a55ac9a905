"""Which removals would cut traffic that the spec still allows."""

from collections.abc import Collection

from sg_operator.model.rule import Rule


def holders(removal: Rule, outstanding: Collection[Rule]) -> list[Rule]:
    """The additions that must exist before `removal` may go."""
    return [each for each in outstanding if each.may_overlap(removal)]


def can_become(removal: Rule, addition: Rule, outstanding: Collection[Rule]) -> bool:
    """Whether a held rule can be rewritten as `addition`, dropping nothing that another needs."""
    if removal.pool != addition.pool:
        return False
    return addition.covers(removal) or holders(removal, outstanding) == [addition]
