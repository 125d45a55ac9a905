"""No decision rests on `status.rules`, which is cut short to fit."""

import pytest

from tests.support.builders.specs import (
    from_sets,
    ingress,
    ref,
)
from tests.support.world import console

LAST = "in tcp 443 99.0.0.1/32"


@pytest.fixture
def world(make_world):
    return make_world(ec2={"rule_quota": 1000})


def apply_long_set(world, **last):
    described = (
        {"cidr": f"10.{n // 250}.{n % 250}.0/24", "description": "d" * 60} for n in range(999)
    )
    world.apply_set("long", *described, {"cidr": "99.0.0.1/32"} | last)


def test_the_owner_spares_all_the_rules_of_a_rule_set_whose_set_is_missing(world):
    apply_long_set(world)
    world.apply("web")
    world.apply_rules("https", ref("web"), ingress(from_sets(443, "long")))
    world.converge()
    world.delete_set("long")
    world.run(65)
    assert world.rules_status("https")["omittedRuleCount"]
    assert len(console.lines(world, "web")) == 1000


def test_an_address_that_the_list_omits_expires_though_its_set_is_missing(world):
    apply_long_set(world, expiresAt=world.time_in(60))
    world.apply("web", ingress(from_sets(443, "long")))
    world.converge()
    world.delete_set("long")
    world.run(62)
    assert world.status("web")["omittedRuleCount"]
    assert (len(lines := console.lines(world, "web")), LAST in lines) == (999, False)
