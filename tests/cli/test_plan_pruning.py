"""What `plan` says that the pruning of an object does to its rules."""

import pytest

from sg_operator.model.base.names import PAUSED_ANNOTATION
from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import ingress, ref, tcp
from tests.support.world.rollout import apply, run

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
