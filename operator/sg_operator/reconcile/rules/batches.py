"""How rules are grouped into calls."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from more_itertools import chunked, map_reduce

from sg_operator.model.desired import DesiredRule
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Direction

MAX_RULES_PER_CALL = 500

AnyRule = TypeVar("AnyRule", DesiredRule, LiveRule)


def batches(rules: Sequence[AnyRule]) -> Iterator[Sequence[AnyRule]]:
    for direction in Direction:
        same = [each for each in rules if each.rule.traffic.direction is direction]
        yield from chunked(same, MAX_RULES_PER_CALL)


def addition_batches(rules: Sequence[DesiredRule]) -> Iterator[Sequence[DesiredRule]]:
    """The rules of one call get the same tags, so they must have the same end."""
    for ending_together in map_reduce(rules, lambda wanted: wanted.expires_at).values():
        yield from batches(ending_together)
