"""An object that matches a selector, and is known to have no group, holds nobody's access open."""

import pytest

from tests.support.builders.links import rules_of
from tests.support.builders.specs import (
    MISSING_VPC,
    OFFICE,
    from_groups,
    ingress,
    ref,
    selector,
    tcp,
)

WEB = {"tier": "web"}
FROM_WEB = from_groups(5432, selector(**WEB))


def peers(world):
    return {form[1] for form in rules_of(world, "db")}


def add_a_match(world, spec):
    world.apply("groupless", spec, labels=WEB)
    world.run(10)
    assert world.group_id("groupless") is None


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param({"vpcID": MISSING_VPC}, id="create refused"),
        pytest.param({"ingressRules": [tcp(70000)]}, id="invalid spec"),
        pytest.param({"mode": "Observe"}, id="only observed"),
    ],
)
@pytest.mark.parametrize("direction", ["ingressRules", "egressRules"])
def test_a_group_that_loses_its_label_loses_its_access(world, spec, direction):
    for name in "ab":
        world.apply(name, labels=WEB)
    world.apply("db", {direction: [FROM_WEB]})
    add_a_match(world, spec)
    assert peers(world) == {world.group_id("a"), world.group_id("b")}

    world.apply("a", labels={"tier": "quarantined"})
    world.run(35)
    assert peers(world) == {world.group_id("b")}
    assert world.reason("db") == "ReferenceNotFound"
    assert "groupless" in world.message("db")


@pytest.mark.parametrize(
    "rule", [tcp(5432), from_groups(5432, ref("batch"))], ids=["range", "reference"]
)
def test_a_rule_that_is_taken_out_of_the_spec_goes(world, rule):
    world.apply("batch")
    world.apply("db", ingress(FROM_WEB, rule))
    add_a_match(world, {"vpcID": MISSING_VPC})
    assert peers(world) in ({OFFICE}, {world.group_id("batch")})

    world.apply("db", ingress(FROM_WEB))
    world.run(35)
    assert (peers(world), world.reason("db")) == (set(), "ReferenceNotFound")
