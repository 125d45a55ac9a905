"""Only a change made outside Kubernetes is drift: in events, the metric and the audit log."""

import logging

import pytest

from tests.support.builders import legacy
from tests.support.builders.links import rules_of
from tests.support.builders.specs import (
    OFFICE,
    from_groups,
    ingress,
    ranges,
    ref,
    selector,
    tags,
    tcp,
)
from tests.support.world import Mishap, console

HTTPS = ingress(tcp(443))
WEB = {"tier": "web"}
SELECTING = ingress(from_groups(5432, selector(**WEB)))
NOWHERE, EVERYWHERE = set(), {"event", "metric", "audit log"}


@pytest.fixture
def drift_shown(caplog):
    """A function that lets the world settle, and says where drift has been reported."""
    caplog.set_level(logging.INFO, "sg_operator.audit")

    def shown(world):
        world.settle()
        registry = world.operator.process.metrics.registry
        places = {
            "event": any(each["reason"] == "DriftRepaired" for each in world.api.events),
            "metric": registry.get_sample_value("sg_operator_drift_repairs_total"),
            "audit log": any(getattr(each, "cause", "") == "drift" for each in caplog.records),
        }
        return {place for place, seen in places.items() if seen}

    return shown


def at_rest(world, **specs):
    for name, spec in specs.items():
        world.apply(name, spec)
    world.settle()


def peers_of(world, name):
    return {peer for _, peer in rules_of(world, name)}


# Changes made in Kubernetes


@pytest.mark.parametrize(
    "after", [{"env": "test", "team": "shop"}, {"env": "prod"}, {}], ids=["add", "change", "remove"]
)
def test_new_default_tags_are_not_drift(make_world, drift_shown, after):
    world = make_world(default_tags={"env": "test"})
    at_rest(world, web=HTTPS)
    world.restart(default_tags=after)
    shown, live = drift_shown(world), console.group(world, "web").tags
    assert {key: live[key] for key in live.keys() & {"env", "team"}} == after
    assert shown == NOWHERE


@pytest.mark.parametrize(
    "down",
    [False, True],
    ids=["running", "down"],
)
def test_new_tags_of_a_class_are_not_drift(make_world, drift_shown, down):
    world = make_world(classes=True)
    world.apply_class("default", tags(centre="41"))
    at_rest(world, web=HTTPS)
    world.apply_class("default", tags(centre="42"))
    if down:
        world.restart()
    shown = drift_shown(world)
    assert console.group(world, "web").tags["centre"] == "42"
    assert shown == NOWHERE


@pytest.mark.parametrize("down", [False, True], ids=["running", "down"])
def test_a_rule_that_a_wider_guardrail_lets_in_is_not_drift(make_world, drift_shown, down):
    world = make_world(classes=True)
    world.apply_class("default", {"guardrails": {"trustedCIDRs": [OFFICE]}})
    at_rest(world, web=HTTPS)
    at_rest(world, web=ingress(tcp(443), tcp(22, **ranges("10.9.0.0/16"))))
    assert world.reason("web") == "PolicyViolation"
    world.apply_class("default", {"guardrails": {"trustedCIDRs": ["10.0.0.0/8"]}})
    if down:
        world.restart()
    shown = drift_shown(world)
    assert peers_of(world, "web") == {OFFICE, "10.9.0.0/16"}
    assert shown == NOWHERE


def test_two_peers_labelled_in_quick_succession_are_not_drift(world, drift_shown):
    at_rest(world, a={}, b={}, db=SELECTING)
    for hundredths in range(1, 30, 2):  # the second label lands at each step of the reconcile
        for labels, count in ((WEB, 2), ({}, 0)):
            world.apply("a", labels=labels)
            world.run(hundredths / 100)
            world.apply("b", labels=labels)
            world.run(35)
            assert len(peers_of(world, "db")) == count
    assert drift_shown(world) == NOWHERE


@pytest.mark.parametrize(("before", "after"), [({}, WEB), (WEB, {})], ids=["put on", "taken off"])
def test_a_label_changed_while_the_operator_was_down_is_not_drift(
    world, drift_shown, before, after
):
    world.apply("web", labels=before)
    at_rest(world, db=SELECTING)
    world.apply("web", labels=after)
    world.restart()
    shown = drift_shown(world)
    assert peers_of(world, "db") == ({world.group_id("web")} if after else set())
    assert shown == NOWHERE


def test_an_edit_made_while_the_operator_was_down_is_not_drift(world, drift_shown):
    at_rest(world, web=HTTPS)
    world.apply("web", ingress(tcp(22)))
    world.restart()
    assert drift_shown(world) == NOWHERE
    assert set(rules_of(world, "web")) == {(22, OFFICE)}


def test_switching_many_objects_from_observe_to_enforce_is_not_drift(world, drift_shown):
    groups = {f"web-{n}": legacy.seed(world, name=f"legacy-{n}") for n in range(25)}
    at_rest(world, **{name: legacy.adopting(each, "Observe") for name, each in groups.items()})
    for name, group in groups.items():
        world.apply(name, legacy.adopting(group))
    shown = drift_shown(world)
    assert {world.status(name)["adoption"] for name in groups} == {"Complete"}
    assert shown == NOWHERE


@pytest.mark.parametrize(
    "annotation", [legacy.PAUSED, {f"{legacy.ACK}read-only": "true"}], ids=["paused", "read-only"]
)
def test_an_adoption_that_an_annotation_held_back_is_not_drift(world, drift_shown, annotation):
    spec = legacy.adopting(legacy.seed(world))
    world.apply("web", spec, annotations=annotation)
    world.settle()
    world.apply("web", spec, annotations={})
    shown = drift_shown(world)
    assert world.status("web")["adoption"] == "Complete"
    assert shown == NOWHERE


def test_an_edit_made_during_a_pause_is_not_drift(world, drift_shown):
    at_rest(world, web=HTTPS)
    world.apply("web", ingress(tcp(22)), annotations=legacy.PAUSED)
    world.settle()
    world.apply("web", ingress(tcp(22)), annotations={})
    assert drift_shown(world) == NOWHERE
    assert set(rules_of(world, "web")) == {(22, OFFICE)}


@pytest.mark.parametrize("pair", [ref("web"), selector(**WEB)], ids=["reference", "selector"])
@pytest.mark.parametrize(
    "crash",
    [False, True],
    ids=["running", "crash"],
)
def test_a_rule_put_back_after_its_peers_deletion_failed_is_not_drift(
    world, drift_shown, pair, crash
):
    world.apply("web", labels=WEB)
    at_rest(world, db=ingress(from_groups(5432, pair)))
    web = world.group_id("web")

    world.delete("web")
    world.run_until(lambda: not world.ec2.group(world.group_id("db")).rules)
    world.ec2.attach(web)
    if crash:
        world.restart()
    shown = drift_shown(world)
    assert (world.reason("web"), peers_of(world, "db")) == ("DeletionBlocked", {web})
    assert shown == NOWHERE


# Changes made outside


def open_a_port(world):
    console.open_port(world, "web", 22)


def revoke_a_rule(world):
    console.revoke(world, "web", f"in tcp 443 {OFFICE}")


def change_a_tag(world):
    world.client.create_tags(
        Resources=[world.group_id("web")], Tags=[{"Key": "team", "Value": "other"}]
    )


def remove_a_tag(world):
    world.client.delete_tags(Resources=[world.group_id("web")], Tags=[{"Key": "team"}])


TAGGED = HTTPS | tags(team="shop")
by_hand = pytest.mark.parametrize(
    "change", [open_a_port, revoke_a_rule, change_a_tag, remove_a_tag]
)


def is_repaired(world):
    team = console.group(world, "web").tags.get("team")
    return (set(rules_of(world, "web")), team) == ({(443, OFFICE)}, "shop")


@by_hand
@pytest.mark.parametrize("down", [False, True], ids=["running", "down"])
def test_a_change_by_hand_is_drift(world, drift_shown, change, down):
    at_rest(world, web=TAGGED)
    change(world)
    if down:
        world.restart()
    assert drift_shown(world) == EVERYWHERE
    assert is_repaired(world)


@by_hand
def test_a_change_by_hand_during_a_pause_is_drift(world, drift_shown, change):
    at_rest(world, web=TAGGED)
    world.apply("web", TAGGED, annotations=legacy.PAUSED)
    world.run(1)
    change(world)
    assert drift_shown(world) == NOWHERE

    world.apply("web", TAGGED, annotations={})
    assert drift_shown(world) == EVERYWHERE
    assert is_repaired(world)


@pytest.mark.parametrize(
    ("change", "repair"),
    [
        pytest.param(open_a_port, "RevokeSecurityGroupIngress", id="open port"),
        pytest.param(revoke_a_rule, "AuthorizeSecurityGroupIngress", id="revoked rule"),
        pytest.param(change_a_tag, "CreateTags", id="changed tag"),
    ],
)
def test_a_change_by_hand_is_still_drift_when_the_first_repair_fails(
    world, drift_shown, change, repair
):
    at_rest(world, web=TAGGED)
    failure = world.inject(Mishap.ERROR, repair)
    change(world)
    assert drift_shown(world) == EVERYWHERE
    assert failure.hits == 1
    assert is_repaired(world)


@by_hand
def test_a_change_by_hand_is_drift_beside_an_unresolved_reference(world, drift_shown, change):
    at_rest(world, web=TAGGED | ingress(tcp(443), from_groups(80, ref("nobody"))))
    assert world.reason("web") == "ReferenceNotFound"
    change(world)
    shown = drift_shown(world)
    assert is_repaired(world)
    assert shown == EVERYWHERE
