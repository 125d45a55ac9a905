"""Hand a group's ID to workloads: in a ConfigMap, and in an EKS SecurityGroupPolicy."""

from collections.abc import Iterator
from typing import NamedTuple

from sg_operator.kube.client import Body, KubeError
from sg_operator.kube.outputs import CONFIG_MAP, POD_POLICY, Kind, KindMissingError, NotOursError
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import Declared
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.context import Context


class _Output(NamedTuple):
    kind: Kind
    spec_field: str
    status_field: str  # it holds the name that was last published
    name: str | None  # None if there should be none
    content: Body


def _outputs(resource: Resource, declared: Declared, status: Status) -> Iterator[_Output]:
    data = {"id": status.id, "arn": status.arn, "vpcID": status.vpc_id, "name": status.name}
    yield _Output(CONFIG_MAP, "spec.export", "config_map_name", declared.config_map_name, data)

    # While it stands, new pods would take the group and block its deletion for ever.
    name = resource.key.name if declared.pod_selector and not resource.deleting else None
    spec = {"podSelector": declared.pod_selector, "securityGroups": {"groupIds": [status.id]}}
    yield _Output(POD_POLICY, "spec.podSelector", "pod_policy_name", name, spec)


async def withdraw_pod_policy(attempt: Attempt) -> None:
    _, policy = _outputs(attempt.resource, Declared(), attempt.status)
    await _converge(attempt, policy, in_sync=False)


async def publish(attempt: Attempt, declared: Declared) -> None:
    in_sync = not attempt.problems
    forbidden = any(each.reason is Reason.POLICY_VIOLATION for each in attempt.problems)
    if forbidden and attempt.status.owner_id is None:  # it may no longer observe the group
        declared = Declared()
    for output in _outputs(attempt.resource, declared, attempt.status):
        await _converge(attempt, output, in_sync)


async def is_published(context: Context, resource: Resource) -> bool:
    for output in _outputs(resource, resource.declared or Declared(), resource.status):
        if output.name != getattr(resource.status, output.status_field):
            return False
        try:
            if output.name and not await context.outputs.is_current(
                resource, output.kind, output.name, output.content
            ):
                return False
        except KubeError:
            return False
    return True


async def _converge(attempt: Attempt, output: _Output, in_sync: bool) -> None:
    outputs, resource, kind = attempt.context.outputs, attempt.resource, output.kind
    published = getattr(attempt.status, output.status_field)
    try:
        if published and published != output.name:
            await outputs.remove(resource, kind, published)
            attempt.status = attempt.status.but(**{output.status_field: None})
        # It first appears once the rules are right. From then on it follows the ID at once.
        if output.name and attempt.status.arn and (in_sync or published):
            if published != output.name:  # recorded first, so that no crash leaves it behind
                attempt.status = attempt.status.but(**{output.status_field: output.name})
                await attempt.save()
            await outputs.put(resource, kind, output.name, output.content)
    except NotOursError:
        message = f"The {kind.name} {output.name} is not this object's. Delete it, or change"
        attempt.problems.append(
            Problem(Reason.OWNERSHIP_CONFLICT, f"{message} {output.spec_field}.")
        )
    except KindMissingError:
        message = (
            f"{output.spec_field} needs the {kind.name} CRD ({kind.api_version}), which is not"
            " installed. It comes with EKS; elsewhere, remove the field."
        )
        attempt.problems.append(Problem(Reason.REFERENCE_NOT_FOUND, message))
    except KubeError as error:
        if error.conflict or error.status is None:
            raise
        if error.forbidden and output.name is None:  # its owner reference will see to it
            attempt.status = attempt.status.but(**{output.status_field: None})
        else:
            attempt.problems.append(_refusal(output, error))


def _refusal(output: _Output, error: KubeError) -> Problem:
    """A quota, a webhook or an immutable ConfigMap can refuse, as well as RBAC."""
    cause = f"{output.spec_field}: the API server refuses the {output.kind.name}."
    if error.forbidden:
        remedy = f"Set the chart's value {output.kind.chart_value} to true, if it is not."
        return Problem(Reason.ACCESS_DENIED, f"{cause} {remedy} {error}")
    return Problem(Reason.PROGRESSING, f"{cause} It is retried. {error}")
