"""From rest, `plan --base` of a change says all that the operator then does, to every group."""

from collections import Counter

from tests.promises.checks.plans import plan_of
from tests.promises.judge.manifest import is_deleting, is_protected
from tests.promises.judge.verdicts import WrongPreview
from tests.promises.specs import key_of
from tests.promises.steps.stage import SWEEP
from tests.support.world import rollout


def check_next_step(scenario, action, name, options):
    """`action` is the name of a user's step, which takes `name` and `options`."""
    before, groups = scenario.scene, scenario.ec2.groups()
    pruned = key_of(name) if action == "delete" else None
    # The admission policy refuses the deletion of a protected object.
    if not (pruned in before.holders and is_protected(before.holders[pruned])):
        getattr(type(scenario), action).__wrapped__(scenario, name, **options)
    after = scenario.holders
    # No manifest undoes a deletion, so an object that is going is in the base alone.
    going = {key: body for key, body in after.items() if is_deleting(body) or key == pruned}
    staying = [body for key, body in after.items() if key not in going]
    said = plan_of(scenario, (before.holders | going).values(), staying, before)
    scenario.let_the_operator_finish(SWEEP + 1)
    if said:
        scenario.compared_plans += 1
        foretold = Counter(rollout.foretold(said, groups))
        made = Counter(rollout.made(scenario.world, groups))
        if foretold != made:
            differences = f"{[*foretold - made]}, not {[*made - foretold]}"
            raise WrongPreview(f"of {action} {name}, plan --base alone said {differences}")
