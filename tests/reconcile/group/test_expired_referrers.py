"""An entry whose time has passed does not stand in the way of its peer's deletion."""

import pytest

from tests.support.builders.specs import from_groups, ingress, ref, tagged, tags
from tests.support.world import console


@pytest.mark.parametrize("named_by", ["groupID", "groupName", "groupTags"])
def test_an_entry_blocks_the_deletion_only_until_it_expires(world, named_by):
    world.apply("web", {"name": "web"} | tags(tier="web"))
    world.converge()
    peer = {
        "groupID": {"groupID": world.group_id("web")},
        "groupName": {"groupName": "web"},
        "groupTags": tagged(tier="web"),
    }[named_by]
    visit = from_groups(22, peer) | {"expiresAt": world.time_in(200)}
    world.apply("db", ingress(from_groups(5432, ref("web")), visit))
    world.converge()

    world.delete("web")
    world.wait_for("web", "DeletionBlocked", within=100)
    world.run_until(lambda: world.get("web") is None, within=300)
    assert console.group_ids(world) == [world.group_id("db")]
