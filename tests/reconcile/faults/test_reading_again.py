"""Duplicate and NotFound mean that EC2 has changed since it was read, so it is read again."""

from tests.support.account import MANAGED_TAG
from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.world import console


def just_before(world, action, interfere):
    """Let someone else act between the operator's read and its first such write."""
    pending = [interfere]

    def interfere_once(_):
        while pending:
            pending.pop()()
        return False

    world.faults.fail(action, "Unused", when=interfere_once)


def edit(world, before, after, action, interfere):
    """Return the error codes that the edit met."""
    world.apply("web", ingress(*before))
    world.converge()
    just_before(world, action, interfere)
    mark = world.faults.mark()
    world.apply("web", ingress(*after))
    world.converge(within=5)
    assert not [each for each in world.events("web") if each["type"] == "Warning"]
    return {each.code for each in world.faults.writes(since=mark)} - {"OK"}


def test_someone_adds_one_of_two_new_rules_first(world):
    """Reported in crossplane-contrib/provider-aws#503."""
    errors = edit(
        world,
        [],
        [tcp(80), tcp(443)],
        "AuthorizeSecurityGroupIngress",
        lambda: console.open_port(world, "web", 80, cidr=OFFICE),
    )
    assert errors == {"InvalidPermission.Duplicate"}
    assert console.lines(world, "web") == {f"in tcp 80 {OFFICE}", f"in tcp 443 {OFFICE}"}
    assert all(MANAGED_TAG in each.tags for each in console.group(world, "web").rules)


def test_someone_removes_one_of_two_old_rules_first(world):
    errors = edit(
        world,
        [tcp(80), tcp(443)],
        [],
        "RevokeSecurityGroupIngress",
        lambda: console.revoke(world, "web", f"in tcp 80 {OFFICE}"),
    )
    assert errors == {"InvalidSecurityGroupRuleId.NotFound"}
    assert console.lines(world, "web") == set()


def test_someone_removes_a_rule_that_is_about_to_be_described(world):
    errors = edit(
        world,
        [tcp(80)],
        [tcp(80, ipRanges=[{"cidrIP": OFFICE, "description": "office"}])],
        "UpdateSecurityGroupRuleDescriptionsIngress",
        lambda: console.revoke(world, "web", f"in tcp 80 {OFFICE}"),
    )
    assert errors == {"InvalidSecurityGroupRuleId.NotFound"}
    assert console.lines(world, "web") == {f"in tcp 80 {OFFICE} (office)"}
