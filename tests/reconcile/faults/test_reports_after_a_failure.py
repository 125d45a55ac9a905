"""What a reconcile did before a call failed is still reported, and reported rightly."""

from tests.support.builders.specs import from_groups, ingress, rule, selector, tags, tcp
from tests.support.world import NAMESPACE, Mishap, console


def reasons(world, name):
    return [each["reason"] for each in world.events(name)]


def test_a_rule_change_has_its_event_though_the_tags_could_not_be_recorded(world):
    world.apply("web", ingress(tcp(80)))
    world.settle()
    earlier = len(world.events("web"))
    world.inject(Mishap.ERROR, "PATCH status")
    world.apply("web", ingress(tcp(81)) | tags(team="a"))
    world.settle()
    assert reasons(world, "web")[earlier:] == ["RulesChanged", "TagsChanged"]


def test_a_failed_read_does_not_make_a_removed_rule_look_held(world):
    world.apply("web", ingress(tcp(80)))
    world.settle()
    world.run(7)
    world.inject(Mishap.ERROR, "DescribeSecurityGroupRules", skip=1)
    world.apply("web", ingress(rule("tcp", 80, 90)))
    assert "Keeping" not in world.wait_for("web", "AWSError")


def test_a_retried_move_from_one_selector_to_another_is_not_drift(world):
    world.apply("app", labels={"tier": "a"})
    rules = from_groups(80, selector(tier="a")), from_groups(443, selector(tier="b"))
    world.apply("db", ingress(*rules))
    world.settle()
    world.inject(Mishap.ERROR, "AuthorizeSecurityGroupIngress")
    world.apply("app", labels={"tier": "b"})
    world.settle()
    assert console.lines(world, "db") == {f"in tcp 443 {world.group_id('app')}"}
    assert "DriftRepaired" not in reasons(world, "db")


def test_a_restored_observer_that_cannot_read_its_group_yet_cuts_no_selectors_rule(world):
    world.ec2.seed_group("web")
    observing = {"name": "web", "mode": "Observe", "adopt": {"byName": True}}
    world.apply("web", observing, labels={"tier": "web"})
    world.apply("db", ingress(from_groups(5432, selector(tier="web"))))
    world.settle()
    before = console.rules(world, "db")
    world.operator.stop()
    world.api.store((NAMESPACE, "web"), world.get("web") | {"status": {"observedGeneration": -1}})
    world.faults.fail(
        "DescribeSecurityGroups", "InternalError", times=3, when=lambda call: call.mentions("web")
    )
    world.restart()
    world.settle()
    assert console.rules(world, "db") == before != {}


def test_a_status_from_an_earlier_release_learns_to_tell_drift_in_tags(world):
    world.apply("web", tags(team="a"))
    world.settle()
    world.operator.stop()
    body = world.get("web")
    del body["status"]["syncedDigest"]
    world.api.store((NAMESPACE, "web"), body)
    world.restart()
    for _ in range(2):
        world.run(400)
        group = console.group(world, "web")
        world.ec2.set_tags(group.id, group.tags | {"team": "x"})
    world.run(400)
    assert reasons(world, "web")[-1] == "DriftRepaired"
