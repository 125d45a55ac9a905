"""Reads and writes of SecurityGroup objects. Nothing here can write a spec."""

from collections.abc import Iterable

from sg_operator.kube.client import JSON_PATCH, MERGE_PATCH, Body, KubeClient, KubeError
from sg_operator.kube.store import Store
from sg_operator.model.base.names import API_VERSION, FINALIZER, PLURAL
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.status import ClassStatus, Status


class ObjectGoneError(Exception):
    """The object was deleted, and perhaps another was created under its name."""


def status_patch(version: str, status: Status | ClassStatus) -> list[Body]:
    return [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
        {"op": "add", "path": "/status", "value": status.as_stored()},
    ]


class Objects:
    """Every write names the version that it is based on, and its reply goes to the store."""

    def __init__(self, client: KubeClient, store: Store) -> None:
        self._client = client
        self._store = store

    async def reload(self, resource: Resource) -> Resource:
        return await self._request("GET", resource)

    async def add_finalizer(self, resource: Resource) -> Resource:
        return await self._set_finalizers(resource, [*resource.finalizers, FINALIZER])

    async def remove_finalizer(self, resource: Resource) -> None:
        others = [each for each in resource.finalizers if each != FINALIZER]
        await self._set_finalizers(resource, others)
        if not others:
            self._store.remove(resource.key, resource.uid)

    async def set_status(self, resource: Resource, status: Status) -> Resource:
        patch = status_patch(resource.version, status)
        return await self._request("PATCH", resource, patch, JSON_PATCH, "/status")

    async def _set_finalizers(self, resource: Resource, finalizers: Iterable[str]) -> Resource:
        patch = {"metadata": {"resourceVersion": resource.version, "finalizers": list(finalizers)}}
        return await self._request("PATCH", resource, patch, MERGE_PATCH)

    async def _request(
        self,
        method: str,
        resource: Resource,
        body: object = None,
        content_type: str = "application/json",
        subresource: str = "",
    ) -> Resource:
        namespace, name = resource.key
        path = f"/apis/{API_VERSION}/namespaces/{namespace}/{PLURAL}/{name}{subresource}"
        try:
            reply = await self._client.request(method, path, body, content_type=content_type)
        except KubeError as error:
            if not error.not_found:
                raise
            self._store.remove(resource.key, resource.uid)
            raise ObjectGoneError from error
        current = self._store.put(reply)
        if current.uid != resource.uid:
            raise ObjectGoneError
        return current
