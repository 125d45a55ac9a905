"""Objects that come back with new UIDs and no status find their groups, and write nothing."""

from itertools import permutations

import pytest

from tests.support.builders.legacy import adopting, adopting_by_name, inbound, seed, written
from tests.support.builders.specs import from_groups, ingress, ref, selector, tags
from tests.support.world import NAMESPACE


@pytest.mark.parametrize("order", list(permutations(["web", "db", "cache"])), ids=" ".join)
@pytest.mark.parametrize("seconds_apart", [0, 65])
def test_a_restore_in_any_order_writes_nothing_to_ec2(world, order, seconds_apart):
    db, cache = seed(world, inbound(80, description="theirs")), seed(world, name="cache")
    specs = {
        "web": ingress(from_groups(80, ref("db"), ref("cache"))) | tags(team="shop"),
        "db": adopting(db)
        | ingress(from_groups(5432, selector(app="web")))
        | {"keepRules": [{"description": "theirs"}]},
        "cache": adopting_by_name(cache) | ingress(from_groups(6379, ref("web"))),
    }
    for name, spec in specs.items():
        world.apply(name, spec, labels={"app": name})
    world.converge()
    world.settle()
    before, mark = {name: world.group_id(name) for name in specs}, world.faults.mark()

    world.operator.stop()
    world.api.objects.clear()
    world.restart()
    for name in order:
        world.api.apply((NAMESPACE, name), specs[name], {"app": name})
        world.run(seconds_apart)
    world.converge()
    world.settle()
    assert {name: world.group_id(name) for name in specs} == before
    assert written(world, mark) == set()
