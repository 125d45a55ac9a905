"""The VPC objects of AWS Controllers for Kubernetes, which `vpcRef` names."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

from sg_operator.kube.client import KubeClient, KubeError
from sg_operator.model.key import Key
from sg_operator.model.names import ACK_GROUP, ACK_VERSION

_API = f"/apis/{ACK_GROUP}/{ACK_VERSION}"


class VpcUnknownError(Exception):
    """The message gives the cause and the remedy."""


class Vpcs:
    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._served = asyncio.Event()

    async def until_served(self) -> None:
        """Return once the CRD is installed: now, or when a reference next finds it."""
        self._served.clear()
        with suppress(KubeError):
            await self._check_served()
        await self._served.wait()

    async def id_of(self, key: Key) -> str:
        namespace, name = (quote(part, safe="") for part in key)
        try:
            vpc = await self._client.request("GET", f"{_API}/namespaces/{namespace}/vpcs/{name}")
        except KubeError as error:
            raise VpcUnknownError(await self._explain(key, error)) from error
        self._served.set()
        if vpc_id := vpc.get("status", {}).get("vpcID"):
            return str(vpc_id)
        raise VpcUnknownError(f"the VPC object {key} has no status.vpcID yet; see its conditions")

    async def _explain(self, key: Key, error: KubeError) -> str:
        if error.forbidden:
            return f"the operator may not read the VPC object {key}; grant that, or use spec.vpcID"
        if not error.not_found:
            raise error
        if await self._check_served():
            return f"there is no VPC object {key}; create it or correct the reference"
        return f"the CRD vpcs.{ACK_GROUP} is not installed; install it, or use spec.vpcID"

    async def _check_served(self) -> bool:
        if served := await self._client.serves(_API, "vpcs"):
            self._served.set()
        return served
