"""A misspelt key or an empty value opens nothing, cuts nothing and lifts no protection."""

import json

import pytest

from sg_operator.model.mistakes.last_applied import LAST_APPLIED
from tests.support.builders.specs import OFFICE, from_groups, from_sets, ingress, ranges, rule, tcp
from tests.support.world import NAMESPACE, console

GUEST = "198.51.100.7/32"
END = "2131-03-01T18:00:00Z"
HTTPS = f"in tcp 443 {OFFICE}"


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def kubectl_apply(world, name, spec, kind=None, namespace=NAMESPACE):
    """The nulls are dropped from the spec, and remain in kubectl's annotation."""
    record = {LAST_APPLIED: json.dumps({"spec": spec})}
    world.api.apply((namespace, name), without_nulls(spec), None, record, kind)
    world.settle()


REFUSED_ENTRIES = {
    "expireAt": tcp(22) | {"expireAt": END},
    "ipRanges[0].expiresAt": tcp(22, ipRanges=[{"cidrIP": GUEST, "expiresAt": END}]),
    "[0].expiresAt": tcp(22) | {"expiresAt": None},
    "fromPort": rule("icmp", None),
    "groupID": from_groups(22, {"groupID": None}),
    "groupSelector": from_groups(22, {"groupSelector": {"matchLabels": {"tier": None}}}),
    "matchLabels.tier": from_groups(
        22, {"groupSelector": {"matchLabels": {"app": "shop", "tier": None}}}
    ),
    "from.namespace": from_groups(22, {"groupRef": {"from": {"name": "peer", "namespace": None}}}),
}


@pytest.mark.parametrize(("field", "entry"), REFUSED_ENTRIES.items(), ids=REFUSED_ENTRIES)
def test_a_refused_entry_opens_nothing_and_the_rest_is_enforced(world, field, entry):
    world.apply("peer", labels={"app": "shop"})
    kubectl_apply(world, "web", ingress(entry, tcp(443), tcp(80)))
    kubectl_apply(world, "web", ingress(entry, tcp(443)))
    assert console.lines(world, "web") == {HTTPS}
    assert world.reason("web") == "InvalidSpec"
    assert field in world.message("web")


def test_a_refused_entry_keeps_the_rule_that_it_has(world):
    kubectl_apply(world, "web", ingress(tcp(443)))
    before = console.rules(world, "web")
    kubectl_apply(world, "web", ingress(tcp(443, **ranges(OFFICE, GUEST)) | {"expireAt": END}))
    assert console.rules(world, "web") == before


def test_a_selector_without_terms_still_selects_all(world):
    world.apply("peer")
    kubectl_apply(world, "web", ingress(from_groups(22, {"groupSelector": {}})))
    assert (world.reason("web"), len(console.lines(world, "web"))) == ("Synced", 2)


def test_removing_a_null_lifts_the_refusal_though_the_stored_spec_is_the_same(world):
    kubectl_apply(world, "web", ingress(tcp(443) | {"expiresAt": None}))
    assert world.reason("web") == "InvalidSpec"
    world.apply("web", ingress(tcp(443)), annotations={})
    world.wait_for("web", "Synced", within=2)


@pytest.mark.parametrize("mistake", [{"expires": END}, {"expiresAt": None}], ids=str)
def test_a_refused_address_opens_nothing_and_the_sets_others_work(world, mistake):
    world.apply("web", ingress(from_sets(443, "office")))
    addresses = [{"cidr": GUEST} | mistake, {"cidr": OFFICE}]
    kubectl_apply(world, "office", {"addresses": addresses}, "AddressSet")
    assert console.lines(world, "web") == {HTTPS}
    assert world.reason("web") == "InvalidSpec"
    assert "AddressSet office, spec.addresses[0].expires" in world.message("web")
    ready = world.api.sets[NAMESPACE, "office"]["status"]["conditions"][0]
    assert (ready["type"], ready["status"], ready["reason"]) == ("Ready", "False", "InvalidSpec")

    addresses = [{"cidr": GUEST}, {"cidr": OFFICE}]
    kubectl_apply(world, "office", {"addresses": addresses}, "AddressSet")
    assert (world.reason("web"), len(console.lines(world, "web"))) == ("Synced", 2)


@pytest.mark.parametrize("field", ["vpcID", "vpcRef", "vpcTags", "className", "mode"])
def test_no_group_is_made_while_its_place_or_mode_is_empty(world, field):
    kubectl_apply(world, "web", {field: None})
    assert (world.reason("web"), console.groups(world)) == ("InvalidSpec", [])
    assert f"spec.{field}" in world.message("web")


def test_an_empty_vpc_does_not_stop_a_group_that_exists(world):
    kubectl_apply(world, "web", ingress(tcp(22), tcp(443)))
    kubectl_apply(world, "web", ingress(tcp(443)) | {"vpcID": None})
    assert (world.reason("web"), console.lines(world, "web")) == ("Synced", {HTTPS})


def test_a_rule_set_with_an_empty_vpc_does_not_take_the_default_vpcs_group(world):
    group_id = world.ec2.seed_group("db").id
    spec = ingress(tcp(22)) | {"target": {"groupName": "db", "vpcID": None}}
    kubectl_apply(world, "visit", spec, "SecurityGroupRuleSet")
    assert "spec.target.vpcID" in world.wait_for_rules("visit", "InvalidSpec", within=1)
    assert f"in tcp 22 {OFFICE}" not in console.rules_in(world, group_id)


@pytest.fixture
def web(world):
    world.apply("web", ingress(tcp(443)))
    world.settle()
    return world


def assert_that_deleting_it_leaves_its_group(world):
    world.delete("web")
    world.settle()
    assert console.lines(world, "web") == {HTTPS}


@pytest.mark.parametrize(
    "mistake",
    [
        {"deleteProtection": True},
        {"deletionpolicy": "Retain"},
        {"Mode": "Observe"},
        {"ingresRules": [tcp(443)]},
        {"mode": None},
    ],
    ids=lambda mistake: next(iter(mistake)),
)
def test_a_mistake_in_the_spec_itself_neither_revokes_nor_deletes(web, mistake):
    kubectl_apply(web, "web", mistake)
    assert (web.reason("web"), console.lines(web, "web")) == ("InvalidSpec", {HTTPS})
    assert_that_deleting_it_leaves_its_group(web)


@pytest.mark.parametrize("field", ["deletionProtection", "deletionPolicy"])
def test_an_empty_protection_protects_and_the_rules_are_still_enforced(world, field):
    kubectl_apply(world, "web", ingress(tcp(443)) | {field: None})
    assert f"spec.{field}" in world.wait_for("web", "InvalidSpec")
    assert_that_deleting_it_leaves_its_group(world)

    assert "Deletion waits, since a mistake may hide a protection" in world.message("web")
    kubectl_apply(world, "web", ingress(tcp(443)))
    world.converge()
    assert console.groups(world) == []


def test_a_misspelt_spec_neither_revokes_nor_deletes(web):
    body = web.get("web")
    body["sepc"], body["spec"] = body["spec"], {}
    body["metadata"]["generation"] += 1
    web.api.store((NAMESPACE, "web"), body)
    web.settle()
    assert "sepc: unknown field: write spec" in web.message("web")
    assert_that_deleting_it_leaves_its_group(web)


@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {"sg-operator.dev/pause": "true"}},
        {"annotations": {"ec2.sg-operator.dev/paused": "true"}},
        {"annotations": {"sg-operator.dev/pause-until": END}},
        {"labels": {"sg-operator.dev/paused": "true"}},
    ],
    ids=str,
)
def test_a_misspelt_pause_neither_enforces_nor_deletes(web, metadata):
    web.apply("web", ingress(tcp(443)), **metadata)
    web.wait_for("web", "InvalidSpec", within=2)
    web.apply("web", ingress(tcp(22)))
    web.settle()
    assert_that_deleting_it_leaves_its_group(web)


def test_a_protection_that_is_written_as_an_annotation_protects(web):
    web.apply("web", ingress(tcp(443)), annotations={"sg-operator.dev/deletion-protection": "true"})
    web.settle()
    assert_that_deleting_it_leaves_its_group(web)


@pytest.mark.parametrize(("key", "value"), [("pause", "false"), ("paused-by", "ana")])
def test_an_annotation_that_asks_for_no_pause_stops_nothing(world, key, value):
    world.apply("web", annotations={f"sg-operator.dev/{key}": value})
    world.converge()


@pytest.mark.parametrize(
    "mistake",
    [
        {"guardrails": None},
        {"assumeRole": None},
        {"vpcIDs": []},
        {"namespaceSelector": {"matchLabels": {"team": None}}},
    ],
    ids=lambda mistake: next(iter(mistake)),
)
def test_a_class_with_an_empty_limit_allows_no_addition_and_every_removal(make_world, mistake):
    world = make_world(classes=True)
    world.apply_class("default")
    kubectl_apply(world, "web", ingress(tcp(80), tcp(443)))
    kubectl_apply(world, "default", mistake, namespace="")
    kubectl_apply(world, "web", ingress(tcp(22), tcp(443)))
    assert (world.reason("web"), console.lines(world, "web")) == ("PolicyViolation", {HTTPS})
    ready = world.get_class("default")["status"]["conditions"][0]
    assert ready["reason"] == "InvalidSpec"
    assert f"spec.{next(iter(mistake))}" in ready["message"]


def test_a_class_that_is_refused_takes_no_rule_from_a_rule_set(make_world):
    world = make_world(classes=True)
    group_id = world.ec2.seed_group("db").id
    allowed = {"ruleTargets": [{"groupID": group_id}]}
    world.apply_class("default", allowed)
    world.apply_rules("visit", group_id, ingress(tcp(443)))
    world.converge()
    kubectl_apply(world, "default", allowed | {"vpcIDs": []}, namespace="")
    world.wait_for_rules("visit", "PolicyViolation", within=1)
    assert HTTPS in console.rules_in(world, group_id)
