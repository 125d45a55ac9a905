"""Find a rule set's target. Nothing here writes, so the sweep runs it too."""

from collections.abc import Iterable
from dataclasses import replace

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.problem import ProblemError
from sg_operator.model.group.choose import Action, Choice, refusal_without_reading
from sg_operator.model.group.observed import without_previewed_group
from sg_operator.model.group.target import choose_target, kept_back
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.rules.claims import host_of
from sg_operator.reconcile.rules.snapshot import problem_of
from sg_operator.reconcile.rules.targets import find_target
from sg_operator.reconcile.scope import Scope


async def read_target(scope: Scope, hosts: Iterable[str] | None = None) -> Choice:
    """`hosts` are the groups in which EC2 shows its rules, if those have been read."""
    request, status = scope.request, scope.status
    if refusal := refusal_without_reading(request, status):
        return refusal
    try:
        await scope.check_account(status, afresh=False)
        if hosts is None:
            hosts = await scope.find.groups_with_rules_of(request.owner)
        target = await find_target(scope)
        choice = choose_target(request, status, host_of(scope.context, target))
        if choice.action is Action.REFUSE:
            others = [e for e in (*status.group_ids, *(hosts or ())) if e != target.id]
            if others and (present := await scope.find.group(others[0])):
                choice = kept_back(request, choice, host_of(scope.context, present))
    except (ProblemError, AwsError) as error:
        choice = Choice.refusal(without_previewed_group(status), problem_of(error))
    return replace(choice, status=with_former_targets(choice.status, hosts or ()))


def with_former_targets(status: Status, hosts: Iterable[str]) -> Status:
    """The rules' tags tell of those that a lost status has forgotten."""
    former = {*status.group_ids, *hosts} - {status.id}
    return status.but(former_ids=sorted(filter(None, former)) or None)
