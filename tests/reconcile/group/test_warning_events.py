"""Each warning is raised once as an event, and stays in status while it applies."""

import pytest

from tests.support.builders import legacy
from tests.support.builders.specs import from_groups, ingress, ranges, selector, tcp


def warned(world, name):
    return [each["reason"] for each in world.events(name) if each["type"] == "Warning"]


def test_a_warning_is_raised_once_across_edits_and_restarts(world):
    world.apply("web", ingress(tcp(0)))
    world.settle()
    world.restart()
    world.apply("web", ingress(tcp(0), tcp(443)))
    world.settle()
    assert (world.reason("web"), warned(world, "web")) == ("Synced", ["CarriesNothing"])
    (line,) = world.status("web")["warnings"]
    assert line.startswith("CarriesNothing: spec.ingressRules[0]")

    world.apply("web", ingress(tcp(443)))
    world.settle()
    assert "warnings" not in world.status("web")


def test_a_misspelt_annotation_on_a_ready_object_is_warned_of(world):
    world.apply("web")
    world.settle()
    world.apply("web", annotations={"sg-operator.dev/resync": "true"})
    world.run(1)
    assert warned(world, "web") == ["AnnotationIgnored"]


def test_a_selector_is_warned_of_while_it_matches_nothing(world):
    world.apply("db", ingress(from_groups(5432, selector(tier="web"))))
    world.settle()
    assert warned(world, "db") == ["SelectsNothing"]
    world.apply("web", labels={"tier": "web"})
    world.settle()
    assert "warnings" not in world.status("db")


@pytest.mark.parametrize("mode", ["Observe", "Enforce"])
def test_a_group_with_no_room_for_the_ownership_tags_is_warned_of(world, mode):
    group = legacy.seed(world, tags={f"key-{n}": "" for n in range(49)})
    world.apply("web", legacy.adopting(group, mode) | {"egressRules": []})
    world.run(100)
    assert warned(world, "web").count("NoRoomForTags") == 1


def test_many_warnings_of_one_kind_make_one_event(make_world):
    world = make_world(ec2={"rule_quota": 200})
    world.apply("web", ingress(tcp(443, **ranges(*(f"10.0.{n}.1/24" for n in range(100))))))
    world.settle()
    assert warned(world, "web") == ["HostBitsCleared"]
    assert "97 more" in world.status("web")["warnings"][0]


def test_a_class_is_warned_of_once(make_world):
    world = make_world(classes=True)
    world.apply_class("default", {"namespaceSelector": {"matchLabels": {}}})
    world.settle()
    world.restart()
    world.settle()
    (event,) = world.events("default", namespace="")
    assert (event["reason"], event["type"]) == ("SelectsEverything", "Warning")
    assert event["involvedObject"]["kind"] == "SecurityGroupClass"


def test_a_tag_that_only_resembles_our_prefix_stays_valid(world):
    world.apply("web", {"tags": [{"key": "SG-Operator.dev/team", "value": "shop"}]})
    world.run(5)
    assert world.reason("web") == "Synced"
