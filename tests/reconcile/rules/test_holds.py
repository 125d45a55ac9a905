"""A rule stays until whatever takes over its traffic exists, and nothing else is sheltered."""

import pytest

from tests.support.builders.specs import MISSING_GROUP, OFFICE, ingress, ranges, tcp
from tests.support.world import console

AUTHORIZE = "AuthorizeSecurityGroupIngress"
NARROW, WIDE = "10.1.0.0/24", "10.1.0.0/23"
OLD = f"in tcp 443 {NARROW}"
UNKNOWN_PEER = tcp(443, userIDGroupPairs=[{"groupID": MISSING_GROUP}])


@pytest.fixture
def world(world):
    world.apply("web", ingress(tcp(443, **ranges(NARROW))))
    world.converge()
    return world


@pytest.mark.parametrize("restart", [False, True])
def test_a_range_stays_until_the_wider_one_exists(world, restart):
    """Reported in aws-controllers-k8s/community#2951."""
    gaps = console.gaps(world, "web", OLD, f"in tcp 443 {WIDE}")
    with world.faults.fail(AUTHORIZE, "RequestLimitExceeded"):
        world.apply("web", ingress(tcp(443, **ranges(WIDE))))
        world.wait_for("web", "Throttled")
        if restart:
            world.restart()
        world.run(400)
        assert console.lines(world, "web") == {OLD}
    world.converge()
    assert console.lines(world, "web") == {f"in tcp 443 {WIDE}"}
    assert gaps == []


@pytest.mark.parametrize(
    ("addition", "held"),
    [
        pytest.param(ingress(tcp(443, **ranges("10.1.0.0/25"))), True, id="narrower range"),
        pytest.param(ingress(tcp(400, **ranges(NARROW)) | {"toPort": 500}), True, id="more ports"),
        pytest.param(ingress({"ipProtocol": "-1"} | ranges(NARROW)), True, id="all protocols"),
        pytest.param(ingress(tcp(443, userIDGroupPairs=[{}])), True, id="a group"),
        pytest.param(ingress(tcp(443, **ranges("10.2.0.0/24"))), False, id="disjoint range"),
        pytest.param(ingress(tcp(444, **ranges(NARROW))), False, id="other port"),
        pytest.param(
            ingress(tcp(443, **ranges(NARROW)) | {"ipProtocol": "udp"}), False, id="other protocol"
        ),
        pytest.param({"egressRules": [tcp(443, **ranges(NARROW))]}, False, id="other direction"),
    ],
)
def test_only_an_addition_that_could_carry_its_traffic_holds_a_rule(world, addition, held):
    world.faults.deny(AUTHORIZE)
    world.faults.deny("AuthorizeSecurityGroupEgress")
    world.apply("web", addition)
    assert ("Held" in world.wait_for("web", "AccessDenied")) == held
    assert console.lines(world, "web") == ({OLD} if held else set())


def test_the_condition_names_what_is_held_and_how_to_release_it(world):
    world.apply("web", ingress(UNKNOWN_PEER, tcp(22)))
    message = world.wait_for("web", "ReferenceNotFound")
    assert MISSING_GROUP in message
    assert f"ingress tcp 443 from {NARROW}" in message
    assert "take them out of the spec" in message
    assert console.lines(world, "web") == {OLD, f"in tcp 22 {OFFICE}"}

    world.apply("web", ingress(tcp(22)))
    world.converge()
    assert console.lines(world, "web") == {f"in tcp 22 {OFFICE}"}


def test_a_failing_addition_does_not_shelter_drift(world):
    world.apply("web", ingress(UNKNOWN_PEER))
    world.wait_for("web", "ReferenceNotFound")
    console.open_port(world, "web", 443)
    world.run(31)
    assert console.lines(world, "web") == {OLD}


def test_a_failing_addition_does_not_shelter_the_default_egress(world):
    world.apply("db", {"egressRules": [UNKNOWN_PEER]})
    world.wait_for("db", "ReferenceNotFound")
    assert console.lines(world, "db") == set()


def test_a_declared_default_egress_is_held_like_any_other_rule(world):
    world.apply("db", {"egressRules": [{"ipProtocol": "-1"} | ranges("0.0.0.0/0")]})
    world.converge()
    world.restart()
    world.apply("db", {"egressRules": [UNKNOWN_PEER]})
    world.wait_for("db", "ReferenceNotFound")
    assert console.lines(world, "db") == {"out all 0.0.0.0/0"}
