from tests.support.builders.specs import tags
from tests.support.world import console


def test_a_tag_is_removed_once_though_setting_another_is_denied(world):
    world.apply("web", tags(team="shop"))
    world.converge()
    mark = world.faults.mark()
    world.faults.deny("CreateTags")
    world.apply("web", tags(tier="web"))
    world.run(400)
    assert console.actions(world.faults.writes(since=mark)).count("DeleteTags") == 1
    assert "keeps coming back" not in world.message("web")
