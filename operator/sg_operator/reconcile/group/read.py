"""Gather what is needed to choose a group. Nothing here writes, so the sweep runs it too."""

from dataclasses import replace

from sg_operator.ec2.errors import AwsError
from sg_operator.kube.vpcs import VpcUnknownError, vpc_id_of
from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.group import choose
from sg_operator.model.group.choose import Choice, Found, choose_group
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.group.locate import locate
from sg_operator.reconcile.rules.answers import unreadable
from sg_operator.reconcile.rules.snapshot import problem_of
from sg_operator.reconcile.scope import Scope


async def read_choice(
    scope: Scope, status: Status, *, name_may_be_taken: bool = False, ask_for_vpc: bool = True
) -> Choice:
    request = scope.request
    if refusal := choose.refusal_without_reading(request, status):
        return refusal
    try:
        status, found = await locate(scope, status)
        if ask_for_vpc or request.declared.vpc_tags or not found.own:
            found = replace(found, referenced_vpc=await _referenced_vpc(scope))
        if not found.own:
            found = await _with_candidate(scope, status, found, name_may_be_taken)
    except (ProblemError, AwsError) as error:
        return Choice.refusal(status, problem_of(error))
    return choose_group(request, status, found)


async def _referenced_vpc(scope: Scope) -> str | Problem | None:
    if tags := scope.request.declared.vpc_tags:
        try:
            return tags.among(await scope.find.vpcs())
        except AwsError as error:
            return tags.problem(unreadable(error))
    if (reference := scope.request.declared.vpc_ref) is None:
        return None
    key = reference.key(scope.key)
    try:
        return await vpc_id_of(scope.context.client, key)
    except VpcUnknownError as error:
        message = f"spec.vpcRef: {error}."
        if not scope.context.settings.watches(key.namespace):
            message += f" The operator does not watch {key.namespace}: add it to --namespace."
        return Problem(Reason.REFERENCE_NOT_FOUND, message)


async def _with_candidate(scope: Scope, status: Status, found: Found, may_be_taken: bool) -> Found:
    request = scope.request
    if request.permit.adoption_ban if request.declared.adopt else request.permit.ban:
        return found
    search = choose.search_for(request, status, found)
    if search and not (search.group_id or search.vpc_id):
        found = replace(found, default_vpc=await scope.default_vpc_id())
        search = choose.search_for(request, status, found)
    # A create finds out by itself that its name is taken, which saves most objects a read.
    conflicted = status.ready is not None and status.ready.reason == Reason.OWNERSHIP_CONFLICT
    by_name = may_be_taken or conflicted or request.only_observes or request.declared.adopt
    if search and search.group_id:
        group = await scope.find.group(search.group_id)
    elif search and search.vpc_id and by_name:
        group = await scope.find.group_named(search.name, search.vpc_id)
    else:
        return found
    claimant = scope.context.claimant_of(group.id) if group else None
    return replace(found, candidate=group, claimant=claimant)
