"""No object or class, however odd, ends the process or holds up another object.

The world fails a test on any error that the operator logs or that escapes a task.
ODD_EXAMPLES=2000 and --timeout=0 make a long run, with new examples each time.
"""

import os
from functools import cache

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest

from sg_operator.model.base.key import Key
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.with_rules import GroupResource
from tests.odd.bodies import odd_classes, odd_objects, odd_sets
from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.world import World, console

EXAMPLES = int(os.environ.get("ODD_EXAMPLES", 0))
INTERVAL = 5
NAMES = ("odd-0", "odd-1")


def examples(usual):
    return settings(
        max_examples=EXAMPLES or usual,
        derandomize=not EXAMPLES,
        database=None,
        phases=[Phase.generate],  # shrinking a world takes minutes
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def populate(world, classes):
    world.apply_class("default", {"allowAdoption": True})
    world.apply("web", ingress(tcp(443)))
    world.apply_set("odd", OFFICE)
    for name in NAMES:
        world.apply_class(name)
        world.apply(name, ingress(tcp(22)) | ({"className": name} if classes else {}))
    world.converge()


@cache
def ordinary():
    with World(classes=True) as world:
        populate(world, classes=True)
        return world.get(NAMES[0]), world.get_class(NAMES[0])


@examples(150)
@given(st.data())
def test_every_body_is_parsed(data):
    body, class_body = ordinary()
    resource = GroupResource.parse(data.draw(odd_objects(body)))
    # A spec that can be read keeps its meaning, even if a mistake then refuses the object.
    refusing = {*resource.lifecycle.errors, *(each.error for each in resource.reading.mistakes)}
    assert not (resource.declared.rules and set(resource.errors) - refusing)
    assert GroupClass.parse(data.draw(odd_classes(class_body))).policy.name == NAMES[0]


@examples(25)
@given(st.data(), st.booleans())
def test_a_healthy_object_beside_odd_ones_follows_edits_and_is_repaired(data, classes):
    with World(classes=classes, drift_interval=INTERVAL, consistency_window=2) as world:
        populate(world, classes)
        bodies = [data.draw(odd_objects(world.get(name))) for name in NAMES]
        bodies.append(data.draw(odd_sets(world.api.sets["default", "odd"])))
        if classes:
            bodies += [data.draw(odd_classes(world.get_class(name))) for name in NAMES]
        for body in bodies:
            world.api.store(Key.of(body), body)
        assert_served(world, 444)  # they came through the watch
        world.restart()
        assert_served(world, 445)  # and now in the first list


def assert_served(world, port):
    world.run(1)
    world.apply("web", ingress(tcp(port)))
    world.wait_for("web", "Synced", within=3)
    console.open_port(world, "web", 22)
    wanted = {f"in tcp {port} {OFFICE}"}
    world.run_until(lambda: console.lines(world, "web") == wanted, within=INTERVAL + 1)
    process = world.operator.process
    assert process.health.faults() == []
    assert b'sg_operator_groups{reason="Synced"}' in generate_latest(process.metrics.registry)
