"""What `plan` says that the pruning of an object does to its rules."""

import pytest

from sg_operator.model.base.names import PAUSED_ANNOTATION
from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import ingress, ref, tcp, until
from tests.support.world.rollout import apply, as_stored, roll_out, run

KEPT, WEB = group("kept"), group("web")
SSH = ingress(tcp(22))


@pytest.mark.parametrize(
    ("pruned", "head"),
    [
        (rule_set("r", ref("web"), SSH | {"deletionProtection": True}), [KEPT, WEB]),
        (rule_set("r", ref("web"), SSH, annotations={PAUSED_ANNOTATION: "true"}), [KEPT, WEB]),
        (rule_set("r", ref("web"), SSH), [KEPT]),
    ],
    ids=["protected", "paused", "with its target"],
)
def test_a_rule_set_is_said_to_have_no_rules_only_while_it_has_none(world, pruned, head):
    base = [KEPT, WEB, pruned]
    assert "r: delete, though it has no rules in EC2" in run(world, base, head, "plan").output
    apply(world, [KEPT, WEB, rule_set("r", ref("web"), SSH)])
    assert "r: delete the rule set's rules" in run(world, base, head, "plan").output


@pytest.mark.parametrize("with_status", [False, True])
@pytest.mark.parametrize("kind", ["groups", "ruleSets"])
def test_a_retained_object_first_loses_its_expired_rules(world, kind, with_status):
    spec = {"deletionPolicy": "Retain"} | ingress(until(tcp(22), world.time_in(200)), tcp(80))
    pruned = group("a", spec) if kind == "groups" else rule_set("a", ref("kept"), spec)
    apply(world, base := [KEPT, pruned])
    world.operator.stop()
    world.run(400)
    said = roll_out(world, as_stored(world, base) if with_status else base, [KEPT])
    (retained,) = (entry for entry in said[kind] if entry["action"] == "retain")
    assert [(rule["fromPort"], rule["expired"]) for rule in retained["remove"]] == [(22, True)]
