"""An adoption leaves alone a direction that its spec does not mention."""

import pytest

from tests.support.builders.legacy import adopting, inbound, seed
from tests.support.builders.specs import (
    OFFICE,
    from_sets,
    ingress,
    ranges,
    rule,
    tcp,
)
from tests.support.strict_ec2 import Rule
from tests.support.world import console

OUTBOUND = Rule("egress", "-1", -1, -1, "0.0.0.0/0")
OPEN = "out all 0.0.0.0/0"


@pytest.mark.parametrize("answer", [[], [rule("all", **ranges("0.0.0.0/0"))]], ids=["none", "all"])
def test_omitted_egress_stays_until_the_spec_says_what_it_wants(world, answer):
    group = seed(world, OUTBOUND, inbound(8080))
    world.apply("web", adopting(group))
    assert "write egressRules: [] for none" in world.wait_for("web", "InvalidSpec")
    world.restart()
    world.run(400)
    assert console.lines(world, "web") == {OPEN, f"in tcp 22 {OFFICE}", f"in tcp 443 {OFFICE}"}

    world.apply("web", adopting(group) | {"egressRules": answer})
    world.converge()
    assert (OPEN in console.lines(world, "web")) == bool(answer)


def test_omitted_ingress_stays_too(world):
    group = seed(world)
    world.apply("web", {"mode": "Enforce", "adopt": {"groupID": group.id}})
    assert "spec.ingressRules is omitted" in world.wait_for("web", "InvalidSpec")
    assert world.ec2.group(group.id).rules == group.rules


def test_after_the_adoption_an_omitted_list_means_none(world):
    group = seed(world, OUTBOUND)
    world.apply("web", adopting(group) | {"egressRules": [rule("all", **ranges("0.0.0.0/0"))]})
    world.converge()
    world.apply("web", adopting(group))
    world.converge()
    assert OPEN not in console.lines(world, "web")


def test_a_rule_that_the_spec_declared_goes_with_its_list_during_the_adoption(world):
    spec = adopting(seed(world)) | ingress(from_sets(22, "missing"))
    world.apply("web", spec | {"egressRules": [tcp(53)]})
    world.wait_for("web", "ReferenceNotFound")
    world.apply("web", spec)
    world.run(2)
    assert world.status("web")["adoption"] == "Pending"
    assert f"out tcp 53 {OFFICE}" not in console.lines(world, "web")
