"""The VPC objects of AWS Controllers for Kubernetes, which `vpcRef` names."""

from urllib.parse import quote

from sg_operator.kube.client import KubeClient, KubeError
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import ACK_GROUP
from sg_operator.model.stored.kinds import VPCS


class VpcUnknownError(Exception):
    """The message gives the cause and the remedy."""


class Vpcs:
    def __init__(self, client: KubeClient) -> None:
        self._client = client

    async def id_of(self, key: Key) -> str:
        namespace, name = (quote(part, safe="") for part in key[:2])
        try:
            vpc = await self._client.request("GET", f"{VPCS.path(namespace)}/{name}")
        except KubeError as error:
            raise VpcUnknownError(await self._explain(key, error)) from error
        if vpc_id := vpc.get("status", {}).get("vpcID"):
            return str(vpc_id)
        raise VpcUnknownError(f"the VPC object {key} has no status.vpcID yet; see its conditions")

    async def _explain(self, key: Key, error: KubeError) -> str:
        if error.forbidden:
            return f"the operator may not read the VPC object {key}; grant that, or use spec.vpcID"
        if not error.not_found:
            raise error
        if await self._client.serves(VPCS.api_path, VPCS.plural):
            return f"there is no VPC object {key}; create it or correct the reference"
        return f"the CRD vpcs.{ACK_GROUP} is not installed; install it, or use spec.vpcID"
