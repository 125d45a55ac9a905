"""Long lists delay no removal, and nothing rests on `status.rules`, which is cut short to fit."""

import json

import pytest

from tests.reconcile.removal.grants import grant
from tests.support.builders.specs import (
    from_groups,
    from_sets,
    ingress,
    ref,
    tcp,
)
from tests.support.world import console

ETCD_LIMIT = 1536 * 1024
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


def apply_set_of_grants(world, seconds):
    """Each end needs an authorize call of its own, so adding them all takes minutes."""
    addresses = (
        {"cidr": f"10.{n // 250}.{n % 250}.0/24", "expiresAt": world.time_in(end)}
        for n, end in enumerate(seconds)
    )
    world.apply_set("grants", *addresses)


def has_ssh(world):
    return any(rule.from_port == 22 for rule in console.group(world, "web").rules)


@pytest.mark.parametrize("is_removed", [False, True], ids=["expired", "removed"])
def test_a_rule_goes_in_the_middle_of_a_long_run_of_additions(world, is_removed):
    ssh = tcp(22) if is_removed else grant(world, 60)
    world.apply("web", ingress(ssh))
    world.run(55)
    apply_set_of_grants(world, range(5000, 5400))
    world.apply("web", ingress(from_sets(443, "grants"), *([] if is_removed else [ssh])))
    world.run_until(lambda: not has_ssh(world), within=8)
    assert len(console.group(world, "web").rules) < 400


def test_a_grant_whose_time_passes_before_its_turn_is_never_added(world):
    world.apply("web")
    world.converge()
    apply_set_of_grants(world, [*range(5000, 5299), 10])
    world.apply("web", ingress(from_sets(443, "grants")))
    world.run(120)
    assert len(console.group(world, "web").rules) == 299
    assert "RevokeSecurityGroupIngress" not in console.actions(world.faults.writes())


def test_the_record_fits_when_many_sources_hold_many_rules(world):
    apply_set_of_grants(world, range(5000, 6000))
    world.apply("web", ingress(from_sets(22, "grants")))
    world.converge()
    world.apply("web", ingress(from_groups(22, *(ref(f"missing-{n}") for n in range(100)))))
    world.run(3)
    assert len(console.group(world, "web").rules) == 1000
    assert len(json.dumps(world.get("web"), separators=(",", ":"))) < ETCD_LIMIT
