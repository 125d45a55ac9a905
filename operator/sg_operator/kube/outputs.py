"""Objects that carry a group's ID to workloads. Only ones that a SecurityGroup owns are touched."""

from collections.abc import Sequence

from sg_operator.kube.client import Body, KubeClient
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import API_VERSION, KIND, OUTPUT_ANNOTATION, OUTPUT_LABEL
from sg_operator.model.group.outputs import OutputKind
from sg_operator.model.stored.kinds import EVERYWHERE
from sg_operator.model.stored.resource import Resource


class NotOursError(Exception):
    pass


class KindMissingError(Exception):
    pass


_PER_PAGE = "500"  # they are small, and each sweep lists them


class Outputs:
    def __init__(self, client: KubeClient) -> None:
        self._client = client

    async def listed(self, kind: OutputKind, namespaces: Sequence[str]) -> dict[Key, Body]:
        """Every output of a kind that has our label."""
        return {
            Key.of(body, kind.name): body
            for namespace in namespaces or [EVERYWHERE]
            async for body in self._client.items(
                _path(kind, namespace), labelSelector=OUTPUT_LABEL, limit=_PER_PAGE
            )
        }

    async def put(self, owner: Resource, kind: OutputKind, name: str, content: Body) -> None:
        path = _path(kind, owner.key.namespace)
        if (found := await self._client.get(f"{path}/{name}")) is None:
            if not await self._client.serves(_api_path(kind), kind.plural):
                raise KindMissingError
            blank = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
            await self._client.request("POST", path, _filled(blank, owner, kind, content))
        elif not (_belongs_to(found, owner) or _is_unmarked_copy(found, kind, content)):
            raise NotOursError
        elif (wanted := _filled(found, owner, kind, content)) != found:
            await self._client.request("PUT", f"{path}/{name}", wanted)

    async def remove(self, owner: Resource, kind: OutputKind, name: str) -> None:
        path = f"{_path(kind, owner.key.namespace)}/{name}"
        if (found := await self._client.get(path)) and _belongs_to(found, owner):
            options = {"preconditions": {"resourceVersion": found["metadata"]["resourceVersion"]}}
            await self._client.request("DELETE", path, options)


def is_current(found: Body | None, owner: Resource, kind: OutputKind, content: Body) -> bool:
    return found is not None and found == _filled(found, owner, kind, content)


def _api_path(kind: OutputKind) -> str:
    return f"/{'apis' if '/' in kind.api_version else 'api'}/{kind.api_version}"


def _path(kind: OutputKind, namespace: str) -> str:
    return f"{_api_path(kind)}{f'/namespaces/{namespace}' if namespace else ''}/{kind.plural}"


def _owners(body: Body) -> list[Body]:
    return list(body["metadata"].get("ownerReferences", ()))


def _belongs_to(body: Body, owner: Resource) -> bool:
    """Whether an output is the owner's. Velero drops owner references, so an annotation counts."""
    if any(_names(reference, owner) for reference in _owners(body)):
        return True
    marked = body["metadata"].get("annotations", {}).get(OUTPUT_ANNOTATION) == owner.key.name
    return marked and not any(reference.get("controller") for reference in _owners(body))


def _is_unmarked_copy(body: Body, kind: OutputKind, content: Body) -> bool:
    """Whether an output with no owner names this very group, as one from an old backup does."""
    marked = OUTPUT_ANNOTATION in body["metadata"].get("annotations", {})
    return not (marked or _owners(body)) and body.get(kind.content) == content


def _names(reference: Body, owner: Resource) -> bool:
    """Whether an owner reference means that object. It goes by name, as a restore changes UIDs."""
    identity = reference["apiVersion"], reference["kind"], reference["name"]
    return identity == (API_VERSION, KIND, owner.key.name)


def _filled(body: Body, owner: Resource, kind: OutputKind, content: Body) -> Body:
    ours = {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "name": owner.key.name,
        "uid": owner.uid,
        "controller": True,
    }
    owners = [ours, *(reference for reference in _owners(body) if not _names(reference, owner))]
    metadata = body["metadata"]
    marks = {
        "ownerReferences": owners,
        "annotations": metadata.get("annotations", {}) | {OUTPUT_ANNOTATION: owner.key.name},
        "labels": metadata.get("labels", {}) | {OUTPUT_LABEL: "true"},
    }
    return body | {"metadata": metadata | marks, kind.content: content}
