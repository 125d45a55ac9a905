"""Give each object its group or its target, as the operator's first steps would."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from sg_operator.forecast.cluster import Cluster
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.max_rules import managed_limits
from sg_operator.model.group.observed import with_identity, with_ownership
from sg_operator.model.group.planner import plan_group_tags
from sg_operator.model.group.snapshot import rules_of_new_group
from sg_operator.model.group.tags import tags_at_creation
from sg_operator.model.group.takeover import tags_to_take
from sg_operator.model.live import LiveGroup

_ONLY_PREVIEWED = Problem(Reason.CHANGES_PENDING, "It is observed or paused.")


async def acquire_groups(cluster: Cluster, keys: Sequence[Key]) -> dict[Key, Choice]:
    """Create, adopt and tag each SecurityGroup's group in memory, and return the choices.

    This comes before any rule is planned, so that groups can be looked up by name and tags. An
    object whose group another has just taken chooses again.
    """
    choices = dict(zip(keys, await asyncio.gather(*map(cluster.choose, keys)), strict=True))
    # Read the VPCs together now, so that the loop below finds the answers cached.
    new = (key for key in keys if choices[key].action is Action.CREATE)
    await asyncio.gather(*(_creates_in_dual_stack_vpc(cluster, key, choices[key]) for key in new))
    taken: set[tuple[str, str]] = set()  # the VPC and name of each group created or adopted

    def priority(key: Key) -> tuple[bool, bool]:
        """Sort key: of two objects that want one group, an enforced one wins, then the first."""
        return choices[key].action is Action.USE, cluster.scope(key).request.only_observes

    for key in sorted(keys, key=priority):
        if (vpc_and_name := (choices[key].vpc_id, choices[key].name.lower())) in taken:
            choices[key] = await cluster.choose(key)
        if await _acquire(cluster, key, choices[key]):
            taken.add(vpc_and_name)
    return choices


async def attach_rule_sets(cluster: Cluster, keys: Sequence[Key]) -> dict[Key, Choice]:
    """Choose each rule set's target, store that in its status, and return the choices."""
    choices = dict(zip(keys, await asyncio.gather(*map(cluster.choose, keys)), strict=True))
    for key, choice in choices.items():
        previewed = [_ONLY_PREVIEWED] if cluster.scope(key).request.only_observes else []
        cluster.store(key, choice.status, choice.problems or previewed)
    return choices


async def _creates_in_dual_stack_vpc(cluster: Cluster, key: Key, choice: Choice) -> bool:
    is_new = choice.action is Action.CREATE
    return is_new and await cluster.scope(key).find.is_dual_stack(choice.vpc_id)


async def _acquire(cluster: Cluster, key: Key, choice: Choice) -> bool:
    """Carry out one object's choice in memory: create or tag its group, and store its status.

    Returns whether a group was created or adopted. A new group has no ID yet, so its object's
    namespace and name stand in for one.
    """
    scope = cluster.scope(key)
    request, ec2 = scope.request, cluster.ec2_for(scope.request.resource)
    status, group = choice.status, choice.group
    if choice.action is Action.REFUSE or request.only_observes:
        cluster.store(key, status, choice.problems or [_ONLY_PREVIEWED])
        return False
    limits = managed_limits(request, choice)
    max_rules = limits.new if limits else choice.max_rules  # which its rule sets go by
    if group is None:
        tags = tags_at_creation(request.tags, choice.name, request.owner)
        group = LiveGroup(
            str(key),
            choice.name,
            "",
            choice.vpc_id,
            await ec2.account(),
            "",
            tags,
            max_rules=max_rules,
        )
        ec2.create(
            group, rules_of_new_group(await _creates_in_dual_stack_vpc(cluster, key, choice))
        )
        status = with_identity(status, group).but(owned=True, region=request.region)
    else:
        tags_to_set, tags_to_remove = plan_group_tags(request, choice)
        kept_tags = {
            name: value for name, value in group.tags.items() if name not in tags_to_remove
        }
        claim = tags_to_take(group, choice.previous, request.owner) if choice.previous else {}
        tags = kept_tags | tags_to_set | request.owner.tags | claim
        group = replace(group, tags=tags, max_rules=max_rules, max_rules_update=None)
        ec2.update(group)
        status = status if choice.owns_group else with_ownership(request, status, group)
    cluster.store(key, cluster.with_class_name(key, status), choice.problems)
    return choice.action is not Action.USE
