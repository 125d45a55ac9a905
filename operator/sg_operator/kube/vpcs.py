"""The VPC objects of AWS Controllers for Kubernetes, which `vpcRef` names."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from sg_operator.kube.client import KubeClient, KubeError
from sg_operator.kube.kinds import VPCS
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import ACK_GROUP


class Vpc(NamedTuple):
    """Enough of a VPC object to notice that it has changed."""

    key: Key
    uid: str
    version: str
    vpc_id: str | None

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> "Vpc":
        metadata, vpc_id = body["metadata"], body.get("status", {}).get("vpcID")
        return cls(Key.of(body), metadata["uid"], metadata["resourceVersion"], vpc_id)


class VpcUnknownError(Exception):
    """The message gives the cause and the remedy."""


class Vpcs:
    def __init__(self, client: KubeClient) -> None:
        self._client = client

    async def id_of(self, key: Key) -> str:
        namespace, name = (quote(part, safe="") for part in key)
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
