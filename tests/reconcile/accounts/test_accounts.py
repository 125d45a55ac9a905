"""Objects in several accounts and regions, and references between them."""

import pytest

from tests.support.builders import fleet
from tests.support.builders.classes import PAYMENTS, role
from tests.support.builders.specs import OFFICE, from_groups, ingress, ref, selector, tcp
from tests.support.strict_ec2 import ACCOUNT
from tests.support.world import console

HTTPS = ingress(tcp(443))
SELECTING = ingress(from_groups(80, selector(tier="ledger")))
LABELS = {"tier": "ledger"}


@pytest.fixture
def world(make_world):
    world = make_world(classes=True, drift_interval=5, consistency_window=2)
    world.ec2.peer(world.ec2.default_vpc_id(), world.ec2.default_vpc_id(account=PAYMENTS))
    world.apply_class("default")
    world.apply_class("team", role(ACCOUNT))
    world.apply_class("payments", role(PAYMENTS))
    world.apply_class("ireland", {"region": "eu-west-1"})
    return world


def break_payments(world, code="UnauthorizedOperation"):
    world.faults.fail("*", code, when=lambda call: call.access_key == PAYMENTS)


@pytest.mark.parametrize("code", ["RequestLimitExceeded", "UnauthorizedOperation", "Unavailable"])
def test_an_account_that_fails_delays_no_other(world, code):
    fleet.throttle(world)
    break_payments(world, code)
    fleet.apply(world, 200, fleet.spec(1) | {"className": "payments"})
    world.run(5)

    world.apply("web", HTTPS)
    world.wait_for("web", "Synced", within=2)
    console.open_port(world, "web", 22)
    world.run_until(lambda: console.lines(world, "web") == {f"in tcp 443 {OFFICE}"}, within=5 + 1)


@pytest.mark.parametrize(
    ("name", "applies"),
    [("default", True), ("team", True), ("payments", False), ("ireland", False)],
)
def test_the_default_vpc_flag_is_for_the_operators_own_account_and_region(world, name, applies):
    vpc_id = world.ec2.seed_vpc()
    world.restart(default_vpc_id=vpc_id)
    world.apply("web", {"className": name})
    world.converge()
    assert (world.status("web")["vpcID"] == vpc_id) == applies


def test_a_group_in_another_region_is_named_by_a_reference_and_skipped_by_a_selector(world):
    world.apply("ledger", {"className": "ireland"}, labels=LABELS)
    world.converge()
    world.apply("web", SELECTING)
    world.apply("api", ingress(from_groups(80, ref("ledger"))))
    world.settle()
    assert (world.reason("web"), world.reason("api")) == ("Synced", "ReferenceNotFound")
    assert "it is in eu-west-1" in world.message("api")
    assert world.faults.calls("AuthorizeSecurityGroupIngress") == []


@pytest.mark.parametrize(("near", "far"), [("default", "payments"), ("payments", "default")])
def test_a_restore_keeps_a_selectors_rule_to_another_account(world, near, far):
    def apply_web():
        world.apply("web", SELECTING | {"className": near})

    def apply_ledger():
        world.apply("ledger", {"className": far}, labels=LABELS)

    apply_web()
    apply_ledger()
    world.settle()
    assert world.status("web")["ingressRuleCount"] == 1
    world.operator.stop()
    world.api.objects.clear()

    mark = world.faults.mark()
    world.restart()
    for restore in (apply_web, apply_ledger):
        restore()
        world.settle()
    assert (world.reason("web"), world.faults.writes(since=mark)) == ("Synced", [])


def test_a_selectors_rule_goes_when_its_peer_in_another_account_is_retained(world):
    world.apply("web", SELECTING)
    world.apply("ledger", {"className": "payments", "deletionPolicy": "Retain"}, labels=LABELS)
    world.settle()
    assert console.lines(world, "web")
    world.delete("ledger")
    world.run_until(lambda: not console.lines(world, "web"))


def test_a_selectors_rule_goes_with_its_peers_label_though_that_account_is_down(world):
    world.apply("web", SELECTING)
    world.apply("ledger", {"className": "payments"}, labels=LABELS)
    world.settle()
    assert console.lines(world, "web")
    break_payments(world)
    world.apply("ledger", {"className": "payments"}, labels={})
    world.run_until(lambda: not console.lines(world, "web"), within=2)


def test_a_deletion_drops_a_referrers_rule_with_the_referrers_credentials(world):
    world.apply("ledger", {"className": "team"})
    world.apply("web", ingress(from_groups(80, ref("ledger"))))
    world.converge()
    web = world.group_id("web")
    world.faults.deny(
        "*", when=lambda call: call.access_key == ACCOUNT and call.is_write and call.mentions(web)
    )
    world.delete("ledger")
    world.run_until(lambda: world.get("ledger") is None)
    assert console.group_ids(world) == [web]


def test_two_classes_with_one_role_and_different_external_ids_both_work(make_world):
    world = make_world(classes=True)
    for name in ("a", "b"):
        world.apply_class(name, role(PAYMENTS, externalID=f"team-{name}"))
        world.apply(name, {"className": name})
    world.converge()
    world.run(100)
    assert [world.reason(name) for name in ("a", "b")] == ["Synced", "Synced"]


def test_a_role_in_the_operators_own_account_shares_its_request_buckets(make_world):
    world = make_world(classes=True)
    world.apply_class("default")
    world.apply_class("same", role(ACCOUNT))
    world.run(5)
    fleet.apply(world, 35, {}, prefix="own")
    fleet.apply(world, 35, {"className": "same"}, prefix="role")
    world.converge()
    times = [each.time for each in world.calls if each.name == "CreateSecurityGroup"]
    assert times[-1] - times[0] >= (70 - 50) / 5  # EC2's burst, and its refill a second
