"""Observe and `plan` say what Enforce then does, also where only status knows the reason."""

import pytest

from tests.support.builders import legacy
from tests.support.builders.links import foreign_group
from tests.support.builders.specs import OFFICE, from_groups, ingress, ranges, ref, tags, tcp
from tests.support.world import console
from tests.support.world.commands import plan_json

OBSERVE = {"mode": "Observe"}
SSH_FROM_NOBODY = ingress(tcp(443), from_groups(22, ref("nobody")))
ANYWHERE = "0.0.0.0/0"


def plan(world, spec, *, with_status, classes=()):
    """The JSON for the object web with this spec. `kubectl get -o yaml` would include status."""
    manifest = world.get("web") | {"spec": spec}
    if not with_status:
        del manifest["status"]
    return plan_json(world, [manifest, *map(world.get_class, classes)])


def planned_ports(world, spec, *, with_status):
    """The ports that `plan` would hold, and those that it would remove."""
    (group,) = plan(world, spec, with_status=with_status)["groups"]
    return tuple([each["fromPort"] for each in group[key]] for key in ("held", "remove"))


def apply(world, spec):
    world.apply("web", spec)
    world.settle()


def observed(world, spec):
    apply(world, spec | OBSERVE)
    return world.status("web").get("pendingChanges", [])


def enforced_ports(world, spec):
    world.apply("web", spec)
    world.restart()
    world.settle()
    return legacy.ports(world, world.group_id("web"))


# Holds


@pytest.mark.parametrize("with_status", [False, True], ids=["no status", "status"])
def test_only_status_tells_plan_that_an_adoption_no_longer_holds_a_rule(world, with_status):
    """Without a status, it shows the outcome that leaves more open."""
    spec = legacy.adopting(legacy.seed(world))
    apply(world, spec)
    assert world.status("web")["adoption"] == "Complete"
    world.operator.stop()
    console.open_port(world, "web", 8080)

    spec |= ingress(tcp(22), tcp(443), from_groups(8080, ref("nobody")))
    said = planned_ports(world, spec, with_status=with_status)
    assert enforced_ports(world, spec) == [22, 443]
    assert said == (([], [8080]) if with_status else ([8080], []))


def test_before_an_adoption_all_three_hold_an_untagged_rule(world):
    spec = legacy.adopting(legacy.seed(world)) | SSH_FROM_NOBODY
    assert [each for each in observed(world, spec) if each.startswith("remove")] == []
    assert planned_ports(world, spec, with_status=False) == ([22], [])
    assert enforced_ports(world, spec) == [22, 443]


@pytest.mark.parametrize("with_status", [False, True], ids=["no status", "status"])
def test_plan_holds_the_rules_of_an_unfinished_adoption(world, with_status):
    spec = legacy.adopting(legacy.seed(world)) | SSH_FROM_NOBODY
    assert enforced_ports(world, spec) == [22, 443]
    assert world.status("web")["adoption"] == "Pending"
    assert planned_ports(world, spec, with_status=with_status) == ([22], [])


@pytest.fixture
def untagged_rules(world):
    """A group of ours, whose declared rules the operator is not allowed to tag."""
    legacy.seed(world, tags=legacy.owner_tags("web") | {"Name": "legacy"})
    world.faults.deny("CreateTags")
    apply(world, legacy.MATCHING)
    return world


def test_observe_holds_a_declared_rule_that_could_not_be_tagged(untagged_rules):
    said = observed(untagged_rules, SSH_FROM_NOBODY)
    assert enforced_ports(untagged_rules, SSH_FROM_NOBODY) == [22, 443]
    assert said == []


def test_plan_holds_a_declared_rule_that_could_not_be_tagged(untagged_rules):
    said = planned_ports(untagged_rules, SSH_FROM_NOBODY, with_status=True)
    assert enforced_ports(untagged_rules, SSH_FROM_NOBODY) == [22, 443]
    assert said == ([22], [])


# Tags


def test_plan_with_status_shows_the_tag_that_enforce_removes(world):
    apply(world, tags(team="shop", centre="42"))
    spec = tags(team="shop")
    (group,) = plan(world, spec, with_status=True)["groups"]
    (change,) = observed(world, spec)
    apply(world, spec)
    assert "centre" in change
    assert "centre" not in console.group(world, "web").tags
    assert group["pendingChanges"] == [change]


def test_observe_shows_no_removal_of_a_broken_classs_tags(make_world):
    world, spec = make_world(classes=True), ingress(tcp(443))
    world.apply_class("default", tags(centre="42"))
    apply(world, spec)
    world.apply_class("default", tags(centre="42") | {"gaurdrails": {}})

    said = observed(world, spec)
    apply(world, spec)
    assert console.group(world, "web").tags["centre"] == "42"
    assert said == []


# Guardrails


@pytest.fixture
def forbidden_rule(make_world):
    """Port 22 is open to the world, which the class has come to forbid."""
    world = make_world(classes=True)
    world.apply_class("default")
    apply(world, ingress(tcp(443), tcp(22, **ranges(ANYWHERE))))
    world.apply_class("default", {"guardrails": {"trustedCIDRs": [OFFICE]}})
    return world


@pytest.mark.parametrize(
    "mode",
    ["Enforce", "Observe"],
)
def test_a_held_rule_that_breaks_a_guardrail_is_reported_in_either_mode(forbidden_rule, mode):
    apply(forbidden_rule, SSH_FROM_NOBODY | {"mode": mode})
    assert forbidden_rule.reason("web") == "PolicyViolation"
    assert ANYWHERE in forbidden_rule.message("web")


def test_plan_reports_a_held_rule_that_breaks_a_guardrail(forbidden_rule):
    said = plan(forbidden_rule, SSH_FROM_NOBODY, with_status=False, classes=["default"])
    assert [each["peer"] for each in said["groups"][0]["held"]] == [ANYWHERE]
    messages = [each["message"] for each in said["findings"]]
    assert any("PolicyViolation" in each and ANYWHERE in each for each in messages)


# Peers by name


@pytest.mark.parametrize("paused", [False, True], ids=["observed", "paused"])
@pytest.mark.parametrize(
    "before",
    ["replaced", "missing"],
)
def test_a_preview_follows_a_named_peer_by_the_next_sweep(world, paused, before):
    old = foreign_group(world, "bastion") if before == "replaced" else None
    apply(world, {})
    spec = ingress(from_groups(22, {"groupName": "bastion"})) | ({} if paused else OBSERVE)
    world.apply("web", spec, annotations=legacy.PAUSED if paused else {})
    world.settle()

    if old:
        world.ec2.remove_group(old)
    new = foreign_group(world, "bastion")
    world.run(35)
    (change,) = world.status("web")["pendingChanges"]
    assert new in change


def test_a_preview_reports_a_named_peer_that_is_gone_by_the_next_sweep(world):
    bastion = foreign_group(world, "bastion")
    apply(world, {})
    assert bastion in observed(world, ingress(from_groups(22, {"groupName": "bastion"})))[0]

    world.ec2.remove_group(bastion)
    world.run(35)
    assert world.reason("web") == "ReferenceNotFound"
    assert "pendingChanges" not in world.status("web")
