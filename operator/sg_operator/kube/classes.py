"""Reads and writes of SecurityGroupClass objects. Nothing here can write a spec."""

from collections.abc import Iterable

from sg_operator.kube.client import JSON_PATCH, MERGE_PATCH, KubeClient
from sg_operator.kube.objects import status_patch
from sg_operator.kube.store import Store
from sg_operator.model.base.names import API_VERSION, CLASS_PLURAL, IN_USE_PREFIX
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.status import ClassStatus

_PATH = f"/apis/{API_VERSION}/{CLASS_PLURAL}"


class Classes:
    def __init__(self, client: KubeClient, store: Store) -> None:
        self._client = client
        self._store = store

    async def hold_for(self, held: GroupClass, namespaces: Iterable[str]) -> GroupClass:
        others = [each for each in held.finalizers if not each.startswith(IN_USE_PREFIX)]
        finalizers = others + [IN_USE_PREFIX + each for each in sorted(namespaces)]
        patch = {"metadata": {"resourceVersion": held.version, "finalizers": finalizers}}
        path = f"{_PATH}/{held.key.name}"
        reply = await self._client.request("PATCH", path, patch, content_type=MERGE_PATCH)
        if held.deleting and not finalizers:
            self._store.classes.remove(held.key, held.uid)
            return held
        return self._store.classes.put(reply)

    async def set_status(self, group_class: GroupClass, status: ClassStatus) -> None:
        path, patch = (
            f"{_PATH}/{group_class.key.name}/status",
            status_patch(group_class.version, status),
        )
        self._store.classes.put(
            await self._client.request("PATCH", path, patch, content_type=JSON_PATCH)
        )
