"""A group has one owner, and changes hands only when `adopt.from` names that owner."""

import pytest

from tests.support.builders.legacy import (
    MATCHING,
    adopting,
    adopting_by_name,
    owner_tags,
    ownership,
    ports,
    reason_in,
    rule_ids,
    seed,
    written,
)
from tests.support.world import NAMESPACE, console

MADE_BY_WEB = {"sg-operator.dev/created-by": "test/default/web"}  # a handover leaves it
WEB = NAMESPACE, "web"
lags = pytest.mark.parametrize("lag", [0, 20], ids=["no lag", "lag"])


@pytest.fixture
def group(world):
    world.apply("web", MATCHING | {"name": "web"})
    world.converge()
    world.run(301)
    return console.group(world, "web")


@pytest.fixture
def other(world):
    """The API server of a second cluster."""
    api = world.new_cluster()
    world.add_operator(api, cluster_name="other")
    return api


@pytest.mark.parametrize("cluster", ["same", "other"])
@pytest.mark.parametrize(
    "way",
    [
        adopting,
        adopting_by_name,
        lambda group: adopting(group, "Observe"),
        lambda group: adopting(group, previous="test/default/we"),
        lambda group: {"name": group.name},
    ],
    ids=["ID", "name", "Observe", "wrong from", "no adopt"],
)
def test_a_second_object_conflicts_and_its_deletion_touches_nothing(
    world, group, other, cluster, way
):
    api, key = world.api if cluster == "same" else other, (NAMESPACE, "second")
    api.apply(key, way(group) | {"deletionPolicy": "Delete", "ingressRules": []})
    world.settle()
    assert reason_in(api, "second") == "OwnershipConflict"
    api.delete(key)
    world.converge()
    assert console.groups(world) == [group]


@lags
def test_of_two_objects_that_adopt_at_once_one_wins(world, lag):
    group = seed(world)
    world.lag(lag)
    owners = []
    world.after_write.append(lambda _: owners.append(ownership(world, group.id)))
    for name in "ab":
        world.apply(name, adopting(group) | {"deletionPolicy": "Delete"})
    world.run(400)
    by_reason = {world.reason(name): name for name in "ab"}
    assert by_reason.keys() == {"Synced", "OwnershipConflict"}
    world.delete(by_reason["OwnershipConflict"])
    world.converge()
    assert [each for each in owners if each != owner_tags(by_reason["Synced"])] == []
    assert written(world) == {"CreateTags"}


@lags
def test_of_two_clusters_that_adopt_at_once_one_wins(world, other, lag):
    group = seed(world)
    world.lag(lag)
    clusters = {"test": world.api, "other": other}
    for api in clusters.values():
        api.apply(WEB, adopting(group))
    world.run(400)
    by_reason = {reason_in(api, "web"): name for name, api in clusters.items()}
    assert by_reason.keys() == {"Synced", "OwnershipConflict"}
    assert ownership(world, group.id) == owner_tags("web", by_reason["Synced"])
    assert written(world) == {"CreateTags"}


@lags
def test_a_group_moves_between_running_clusters_with_no_rule_write(world, group, other, lag):
    world.lag(lag)
    mark = world.faults.mark()
    other.apply(WEB, adopting(group, previous="test/default/web"))
    assert "other/default/web" in world.wait_for("web", "OwnershipConflict")
    world.delete("web")
    world.converge()
    world.settle()
    assert written(world, mark) == {"CreateTags"}
    assert ownership(world, group.id) == owner_tags("web", "other") | MADE_BY_WEB
    assert rule_ids(world.ec2.group(group.id)) == rule_ids(group)


def test_the_previous_owner_stops_enforcing(world, group, other):
    other.apply(WEB, adopting(group, previous="test/default/web") | {"ingressRules": []})
    world.wait_for("web", "OwnershipConflict")
    world.restart()
    world.run(400)
    assert ports(world, group.id) == []
    assert (world.reason("web"), reason_in(other, "web")) == ("OwnershipConflict", "Synced")


@lags
def test_a_group_moves_to_another_object_of_the_same_cluster(world, group, lag):
    world.lag(lag)
    world.apply("renamed", adopting(group, previous="test/default/web"))
    world.run_until(lambda: ownership(world, group.id) == owner_tags("renamed") | MADE_BY_WEB)
    world.delete("web")
    world.converge()
    assert console.group_ids(world) == [group.id] == [world.group_id("renamed")]
    assert rule_ids(world.ec2.group(group.id)) == rule_ids(group)
