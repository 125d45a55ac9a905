"""Replacing every rule of a large group compares each rule with few others."""

import pytest

from sg_operator.model.rule import Traffic
from tests.support.builders.specs import ingress, ranges, tcp
from tests.support.world import console

COUNT = 120
SPECS = {
    "ranges": lambda base: ingress(
        tcp(443, **ranges(*(f"10.{base}.{n}.0/24" for n in range(COUNT))))
    ),
    "wider ranges": lambda base: ingress(
        tcp(443, **ranges(*(f"10.0.{2 * n}.0/{25 - base}" for n in range(COUNT))))
    ),
    "ports": lambda base: ingress(*(tcp(1000 * base + n) for n in range(COUNT))),
}


@pytest.mark.parametrize("quota", [COUNT, 3 * COUNT])
@pytest.mark.parametrize("shape", SPECS)
def test_comparisons_grow_with_the_rules_straight_after_a_start(
    make_world, monkeypatch, shape, quota
):
    world = make_world(ec2={"rule_quota": quota})
    world.apply("big", SPECS[shape](1))
    world.converge()
    before = console.lines(world, "big")
    world.restart()
    world.run(5)

    compared, writes = [], len(world.api.writes)
    for name in ("overlaps", "covers"):
        compare = getattr(Traffic, name)
        monkeypatch.setattr(Traffic, name, lambda *pair, f=compare: compared.append(1) or f(*pair))
    world.apply("big", SPECS[shape](2))
    world.converge()
    assert len(console.lines(world, "big") - before) == COUNT
    assert len(compared) < 20 * COUNT
    assert len(world.api.writes) - writes < 10
