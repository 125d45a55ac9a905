"""Classes with different roles in one account see each other's changes in a plan."""

import pytest

from tests.support.builders.classes import PAYMENTS, class_manifest, role
from tests.support.builders.manifests import group
from tests.support.builders.specs import from_groups, ingress, ref, tagged, tags
from tests.support.world.rollout import apply, roll_out

CLASSES = [
    class_manifest("a", role(PAYMENTS)),
    class_manifest("b", role(PAYMENTS, roleARN=f"arn:aws:iam::{PAYMENTS}:role/other")),
]
WEB = group("web", {"className": "b"} | tags(role="web"))


def db(*peers):
    return group("db", {"className": "a"} | ingress(*(from_groups(1, peer) for peer in peers)))


@pytest.mark.parametrize(
    ("base", "head"),
    [([db()], [WEB, db(tagged(role="web"))]), ([WEB, db(ref("web"))], [db()])],
    ids=["a lookup finds a new group", "a removal frees a deletion"],
)
def test_two_roles_in_one_account_share_one_view_of_it(world, monkeypatch, base, head):
    groups = world.ec2.groups  # `roll_out` is to compare that account
    monkeypatch.setattr(world.ec2, "groups", lambda **_: groups(account=PAYMENTS))
    world.ec2.region().vpcs.update(world.ec2.region(PAYMENTS).vpcs)
    apply(world, [*CLASSES, *base], classes=True)
    said = roll_out(world, [*CLASSES, *base], [*CLASSES, *head], "--classes", classes=True)
    assert said["result"] == "changes"
