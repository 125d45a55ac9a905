"""Rule sets on the cluster's own groups, and what classes let them target."""

import pytest

from sg_operator.model.live import Owner
from tests.support.builders.specs import OFFICE, ingress, ranges, ref, tags, tcp
from tests.support.strict_ec2 import Rule
from tests.support.world import CLUSTER, NAMESPACE, console

TENANT = "tenant"
OWN = {"name": "db"} | tags(role="db") | ingress(tcp(22))
OPEN = OWN | {"acceptRulesFrom": [TENANT]}
SSH, HTTPS = f"in tcp 22 {OFFICE}", f"in tcp 443 {OFFICE}"


def targets(world):
    by_object = ref("db", namespace=NAMESPACE)
    return [world.group_id("db"), {"groupName": "DB"}, {"groupTags": {"role": "db"}}, by_object]


@pytest.fixture
def accepted(world):
    world.apply("db", OPEN)
    world.apply_rules("a", {"groupName": "db"}, ingress(tcp(443)), namespace=TENANT)
    world.settle()
    assert console.lines(world, "db") == {SSH, HTTPS}
    return world


def reasons(world):
    return {each["reason"] for each in world.api.events}


@pytest.mark.parametrize("way", range(4))
def test_another_namespace_needs_consent_however_it_names_the_group(world, way):
    world.apply("db", OWN)
    world.settle()
    mark = world.faults.mark()
    world.apply_rules("a", targets(world)[way], ingress(tcp(443)), namespace=TENANT)
    assert "acceptRulesFrom" in world.wait_for_rules("a", "PolicyViolation", TENANT)
    assert (world.faults.writes(since=mark), world.rules_status("a", TENANT).get("id")) == (
        [],
        None,
    )

    world.apply("db", OPEN)
    world.wait_for_rules("a", "Synced", TENANT, within=2)
    world.settle()
    assert console.actions(world.faults.writes(since=mark)) == ["AuthorizeSecurityGroupIngress"]
    world.apply("db", OWN)
    world.wait_for_rules("a", "PolicyViolation", TENANT, within=2)
    world.settle()
    assert console.lines(world, "db") == {SSH}
    assert "DriftRepaired" not in reasons(world)


def test_the_owners_status_shows_whose_rule_it_spares(accepted):
    (spared,) = (each for each in accepted.status("db")["rules"] if each["fromPort"] == 443)
    assert (spared["kept"], spared["ruleSet"]) == (True, f"{CLUSTER}/{TENANT}/a")
    accepted.delete_rules("a", TENANT)
    accepted.settle()
    assert (console.lines(accepted, "db"), "DriftRepaired" in reasons(accepted)) == ({SSH}, False)


@pytest.mark.parametrize("state", ["enforced", "observed", "absent"])
def test_copied_tags_shelter_nothing(accepted, state):
    world = accepted
    copied = next(each.tags for each in console.group(world, "db").rules if each.from_port == 443)
    if state == "observed":
        spec = ingress(tcp(443), tcp(23)) | {"mode": "Observe"}
        world.apply_rules("a", {"groupName": "db"}, spec, namespace=TENANT)
    copied = copied | {"sg-operator.dev/name": "absent"} if state == "absent" else copied
    world.ec2.add_rules(world.group_id("db"), [Rule("ingress", "tcp", 23, 23, OFFICE, tags=copied)])
    world.settle()
    assert console.lines(world, "db") == {SSH, HTTPS}


@pytest.mark.parametrize("first_to_go", ["owner", "rule set"])
@pytest.mark.parametrize("port", [22, 443], ids=["the owner made it", "the rule set made it"])
def test_a_rule_that_both_declare_stays_until_both_let_go(accepted, port, first_to_go):
    world, both = accepted, ingress(tcp(22), tcp(443))

    def ids():
        return [each.id for each in console.group(world, "db").rules if each.from_port == port]

    before = ids()
    world.apply(
        "db", OPEN | ingress(tcp(22) | {"description": "x"}, tcp(443) | {"description": "x"})
    )
    world.apply_rules("a", {"groupName": "db"}, both, namespace=TENANT)
    world.settle()
    steps = [lambda: world.apply("db", OPEN | ingress()), lambda: world.delete_rules("a", TENANT)]
    for step, left in zip(
        steps if first_to_go == "owner" else steps[::-1], (before, []), strict=True
    ):
        step()
        world.settle()
        assert ids() == left
    assert reasons(world).isdisjoint({"DriftRepaired", "NotConverging"})


@pytest.mark.parametrize("broken", ["owner", "rule set"])
def test_a_typo_in_either_object_cuts_nothing(accepted, broken):
    if broken == "owner":
        accepted.apply("db", OPEN | {"tpyo": 1})
    else:
        accepted.apply_rules("a", {"groupName": "db"}, {"tpyo": 1}, namespace=TENANT)
    accepted.settle()
    assert console.lines(accepted, "db") == {SSH, HTTPS}


def test_a_restore_without_status_writes_nothing(accepted):
    world, mark = accepted, accepted.faults.mark()
    world.operator.stop()
    for table in (world.api.objects, world.api.rule_sets):
        table.update({key: body | {"status": {}} for key, body in table.items()})
    world.restart()
    world.converge()
    assert world.faults.writes(since=mark) == []


def test_a_group_of_another_clusters_operator_is_refused(world):
    owner = {f"sg-operator.dev/{key}": "other" for key in ("cluster", "namespace", "name")}
    world.apply_rules("a", world.ec2.seed_group("theirs", tags=owner).id, ingress(tcp(443)))
    assert "other/other/other" in world.wait_for_rules("a", "OwnershipConflict")
    assert world.faults.writes() == []


def test_a_group_whose_object_is_gone_is_closed_to_other_namespaces(world):
    world.apply("db", OPEN)
    world.converge()
    world.operator.stop()
    world.api.objects.clear()
    world.restart()
    world.apply_rules("a", {"groupName": "db"}, ingress(tcp(443)), namespace=TENANT)
    assert "is missing" in world.wait_for_rules("a", "PolicyViolation", TENANT)


class TestClasses:
    @pytest.fixture
    def world(self, make_world):
        return make_world(classes=True)

    @pytest.mark.parametrize("by", ["groupID", "groupTags"])
    def test_a_foreign_group_must_be_in_rule_targets(self, world, eks, by):
        world.apply_class("default")
        world.apply_rules("a", eks.id, ingress(tcp(443)))
        assert "ruleTargets" in world.wait_for_rules("a", "PolicyViolation")
        allowed = {by: eks.id if by == "groupID" else {"aws:eks:cluster-name": "prod"}}
        world.apply_class("default", {"ruleTargets": [allowed]})
        world.wait_for_rules("a", "Synced", within=5)

        world.apply_class("default")
        world.apply_rules("a", eks.id, ingress(tcp(443), tcp(444)))
        world.wait_for_rules("a", "PolicyViolation")
        assert console.makers(world, eks.id) == {443: "a"}
        world.delete_class("default")
        world.run(5)
        assert world.get_class("default")
        world.delete_rules("a")
        world.run_until(lambda: world.get_class("default") is None, within=60)
        assert world.ec2.group(eks.id) == eks

    @pytest.mark.parametrize("strict", ["default", "lax"])
    def test_the_guardrails_of_both_classes_apply(self, world, strict):
        for name in ("default", "lax"):
            rails = {"guardrails": {"trustedCIDRs": [OFFICE]}}
            world.apply_class(name, rails if name == strict else {})
        world.apply("db", OPEN)
        spec = ingress(tcp(443), tcp(22, **ranges("0.0.0.0/0"))) | {"className": "lax"}
        world.apply_rules("a", {"groupName": "db"}, spec, namespace=TENANT)
        world.settle()
        assert f"he class {strict} allows" in world.wait_for_rules("a", "PolicyViolation", TENANT)
        assert console.lines(world, "db") == {SSH, HTTPS}

    def test_a_typo_in_the_owners_class_does_not_lift_its_guardrails(self, world):
        world.apply_class("default", {"guardrails": {}})
        world.apply_class("lax")
        world.apply("db", {"name": "db", "acceptRulesFrom": [TENANT]})
        world.apply_rules("a", {"groupName": "db"}, {"className": "lax"}, namespace=TENANT)
        world.converge()
        world.apply_class("default", {"guardrail": {}})
        spec = ingress(tcp(22)) | {"className": "lax"}
        world.apply_rules("a", {"groupName": "db"}, spec, namespace=TENANT)
        assert "is invalid" in world.wait_for_rules("a", "PolicyViolation", TENANT)
        assert console.lines(world, "db") == set()


@pytest.mark.parametrize("idle", [{"mode": "Observe"}, {"tpyo": 1}])
def test_tags_copied_from_a_rule_set_that_never_enforced_shelter_nothing(world, idle):
    world.apply("db", OPEN)
    world.apply_rules("a", {"groupName": "db"}, ingress(tcp(443)) | idle, namespace=TENANT)
    world.settle()
    copied = Owner(CLUSTER, TENANT, "a").tags
    world.ec2.add_rules(world.group_id("db"), [Rule("ingress", "tcp", 23, 23, OFFICE, tags=copied)])
    world.settle()
    assert console.lines(world, "db") == {SSH}


def test_the_owners_edit_does_not_wait_long_behind_sixty_rule_sets(accepted):
    for number in range(60):
        accepted.apply_rules(f"r{number}", {"groupName": "db"}, ingress(tcp(443)), namespace=TENANT)
    accepted.run(3)
    accepted.apply("db", OPEN | ingress())
    accepted.converge(within=10)
    assert console.lines(accepted, "db") == {HTTPS}
