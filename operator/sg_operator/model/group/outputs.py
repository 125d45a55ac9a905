"""The objects that hand a group's ID to workloads: a ConfigMap, and an EKS SecurityGroupPolicy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.group.request import Request
from sg_operator.model.stored.status import Status


class OutputKind(NamedTuple):
    """A kind of object that the operator writes for workloads, and the fields that concern it."""

    api_version: str
    name: str
    plural: str
    content: str  # the top-level field that the operator fills
    spec_field: str  # the one that asks for it
    status_field: str  # the one that has its name while it exists
    chart_value: str  # the one that grants access to it


CONFIG_MAP = OutputKind(
    "v1", "ConfigMap", "configmaps", "data", "spec.export", "config_map_name", "exports.configMaps"
)
POD_POLICY = OutputKind(
    *("vpcresources.k8s.aws/v1beta1", "SecurityGroupPolicy", "securitygrouppolicies", "spec"),
    *("spec.podSelector", "pod_policy_name", "exports.podPolicies"),
)


class Output(NamedTuple):
    """One ConfigMap or pod policy to write or to remove."""

    kind: OutputKind
    name: str
    content: dict[str, Any] | None  # None if it must go


def plan_outputs(request: Request, status: Status, problems: Sequence[Problem]) -> list[Output]:
    """The ConfigMap and pod policy that an object should have, and the earlier ones to remove.

    Nothing changes while it is paused or invalid, or while the brake stops its deletion.
    """
    declared, resource = request.declared, request.resource
    if request.is_paused or (request.errors and not resource.deleting):
        return []
    is_braked = request.settings.removal_budget and status.id and status.owned
    state = status.cut_states.get(status.id or "")
    if resource.deleting and is_braked and not (state and state.may_proceed):
        return []
    data = {"id": status.id, "arn": status.arn, "vpcID": status.vpc_id, "name": status.name}
    spec = {"podSelector": declared.pod_selector, "securityGroups": {"groupIds": [status.id]}}
    wanted: list[tuple[OutputKind, str | None, dict[str, Any]]] = [
        (CONFIG_MAP, declared.config_map_name, data),
        (POD_POLICY, resource.key.name if declared.pod_selector else None, spec),
    ]
    if resource.deleting:  # new pods would take the group, and block its deletion for ever
        wanted = [(POD_POLICY, None, spec)]
    elif status.owner_id is None and any(
        problem.reason is Reason.POLICY_VIOLATION for problem in problems
    ):
        wanted = [(kind, None, content) for kind, _, content in wanted]  # no longer its to observe

    outputs = []
    for kind, name, content in wanted:
        published = getattr(status, kind.status_field)
        if published and published != name:
            outputs.append(Output(kind, published, None))
        # It first appears once the rules are right. From then on it follows the ID at once.
        if name and status.arn and (published or not problems):
            outputs.append(Output(kind, name, content))
    return outputs
