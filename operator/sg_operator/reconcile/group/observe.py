"""Observe mode and pause: show in status what enforcing would do, and write nothing to EC2."""

import asyncio
from collections.abc import Sequence

from sg_operator.model.base.names import PAUSED_ANNOTATION
from sg_operator.model.base.problem import Problem
from sg_operator.model.declared import Declared
from sg_operator.model.desired import Desired, new_literal_peers, without_peers
from sg_operator.model.group.plan import Preview, preview_existing, preview_new
from sg_operator.model.group.status import with_identity, with_pending, with_rules
from sg_operator.model.group.tags import plan_tags, wanted_tags
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.mistakes.warnings import SpecWarning, no_room_for_tags
from sg_operator.model.rule import SELF
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.group.create import check_name_is_free, new_identity
from sg_operator.reconcile.rules.apply import read_rules
from sg_operator.reconcile.rules.peers import Peers


async def observe(attempt: Attempt, declared: Declared, group: LiveGroup) -> None:
    context, resource = attempt.context, attempt.resource
    live = await read_rules(attempt, group.id, expect_some=group.has_rules)
    desired = await _desired(attempt, declared, group, live)
    status = attempt.status.but(region=attempt.ec2.region, owned=bool(attempt.status.owned))
    attempt.status, problems = observed(context, resource, status, declared, desired, group, live)
    attempt.problems += problems
    attempt.warnings += tag_warnings(context, declared, status, group)


def tag_warnings(
    context: Context, declared: Declared, status: Status, group: LiveGroup
) -> list[SpecWarning]:
    wanted = wanted_tags(declared, context.settings)
    plan = plan_tags(wanted, group.tags, status.managed_tag_keys or (), group.name)
    return list(filter(None, [no_room_for_tags(group.tags.keys() - plan.remove, plan.put)]))


async def observe_absence(attempt: Attempt, declared: Declared) -> None:
    context, ec2 = attempt.context, attempt.ec2
    name, vpc_id = await new_identity(attempt, declared)
    await check_name_is_free(attempt, name, vpc_id)
    group = LiveGroup(SELF.value, name, "", vpc_id, await ec2.account(), "", {})
    desired = await _desired(attempt, declared, group, ())
    dual_stack = await ec2.read.is_dual_stack(vpc_id)
    preview = preview_new(declared, context.settings, desired, name, vpc_id, dual_stack)
    attempt.status = with_pending(attempt.status, preview.lines(), attempt.resource.size)
    attempt.problems += _problems(context, attempt.resource, preview)


async def _desired(
    attempt: Attempt, declared: Declared, group: LiveGroup, live: Sequence[LiveRule]
) -> Desired:
    desired = await Peers.of(attempt, declared, group).look_up(live)
    doubtful = new_literal_peers(declared, desired, live, group.account)
    found = await asyncio.gather(*map(attempt.ec2.find.group, doubtful))
    return without_peers(desired, doubtful - {each.id for each in found if each})


def observed(
    context: Context,
    resource: Resource,
    status: Status,
    declared: Declared,
    desired: Desired,
    group: LiveGroup,
    live: Sequence[LiveRule],
) -> tuple[Status, list[Problem]]:
    preview = preview_existing(
        declared,
        context.settings,
        context.owner(resource),
        desired,
        group,
        live,
        status.managed_tag_keys or (),
        status.adoption == "Pending",
    )
    status = with_pending(with_identity(status, group), preview.lines(), resource.size)
    status = with_rules(status, live, desired, preview.rules.keep, resource.size)
    return status, _problems(context, resource, preview)


def _problems(context: Context, resource: Resource, preview: Preview) -> list[Problem]:
    if resource.handling.observe:
        return preview.problems("Set spec.mode to Enforce to apply them.")
    return preview.problems(how_to_resume(context))


def how_to_resume(context: Context) -> str:
    if context.settings.paused:
        return "The operator runs with --paused; remove that to go on."
    return f"Remove the annotation {PAUSED_ANNOTATION} to go on."
