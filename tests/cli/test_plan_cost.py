"""The work of a plan grows no faster than its objects."""

from unittest.mock import patch

from sg_operator.model.lookup import GroupTags
from tests.support.builders.manifests import group
from tests.support.builders.specs import from_groups, ingress, tagged, tags
from tests.support.world.rollout import plan


def test_a_lookup_by_tags_does_not_examine_every_group(world):
    def comparisons(count):
        def member(number):
            peer = tagged(env="prod", role=str((number + 1) % count))
            spec = tags(env="prod", role=str(number)) | ingress(from_groups(1, peer))
            return group(f"g{number}", spec)

        with patch.object(
            GroupTags, "matches", autospec=True, side_effect=GroupTags.matches
        ) as spy:
            assert plan(world, [], [*map(member, range(count))])["result"] == "changes"
        return spy.call_count

    assert 0 < comparisons(40) <= 4 * comparisons(10)
