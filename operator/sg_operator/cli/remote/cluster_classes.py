"""The classes of the cluster that KUBECONFIG points to."""

from contextlib import aclosing

from sg_operator.kube.client import KubeClient, KubeError, load_configuration
from sg_operator.model.base.names import API_VERSION, CLASS_PLURAL
from sg_operator.model.policy.class_policy import ClassPolicy
from sg_operator.model.stored.group_class import GroupClass


async def cluster_classes() -> dict[str, ClassPolicy]:
    try:
        async with aclosing(KubeClient(await load_configuration())) as client:
            bodies = [each async for each in client.items(f"/apis/{API_VERSION}/{CLASS_PLURAL}")]
    except KubeError as error:
        raise KubeError(
            f"cannot list the cluster's classes ({error}): check KUBECONFIG's context, the CRD and"
            " your permissions"
        ) from error
    return {each.key.name: each.policy for each in map(GroupClass.parse, bodies)}
