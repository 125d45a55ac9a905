"""The newest known version of every SecurityGroup, from watches, lists and our own patches."""

from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sg_operator.model.key import Key
from sg_operator.model.resource import Resource

Listener = Callable[[Resource | None, Resource | None], None]  # before, after


class Store:
    def __init__(self) -> None:
        self._resources: dict[Key, Resource] = {}
        self._names: dict[str, set[str]] = {}  # by namespace
        self._changes = 0
        self._listeners: list[Listener] = []

    def __iter__(self) -> Iterator[Resource]:
        return iter(list(self._resources.values()))

    def get(self, key: Key) -> Resource | None:
        return self._resources.get(key)

    def in_namespace(self, namespace: str) -> list[Resource]:
        names = sorted(self._names.get(namespace, ()))
        return [self._resources[Key(namespace, name)] for name in names]

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def put(self, body: Mapping[str, Any]) -> Resource:
        """Return `body` parsed, and keep it unless a newer version is known."""
        known = self.get(Key.of(body))
        if known and known.version == body["metadata"]["resourceVersion"]:
            return known
        resource = Resource.parse(body, known)
        if known is None or int(resource.version) > int(known.version):
            self._set(resource.key, resource)
        return resource

    def remove(self, key: Key, uid: str) -> None:
        if (known := self.get(key)) and known.uid == uid:
            self._set(key, None)

    async def replace(self, listed: AsyncIterable[Mapping[str, Any]]) -> bool:
        """Take a full list as the truth about every object that did not change while it was read.

        That finds deletions that a watch missed, and versions that went back with an etcd restore.
        Return whether any object came or changed meanwhile, which a watch must also deliver.
        """
        unlisted, changes = dict(self._resources), self._changes
        async for body in listed:
            key = Key.of(body)
            before = unlisted.pop(key, None)
            if before is None or before is not self.get(key):
                self.put(body)
            elif before.version != body["metadata"]["resourceVersion"]:
                self._set(key, Resource.parse(body))
        for key, before in unlisted.items():
            if before is self.get(key):
                self._set(key, None)
        return self._changes != changes

    def _set(self, key: Key, resource: Resource | None) -> None:
        before = self.get(key)
        self._changes += resource is not None
        if resource is None:
            del self._resources[key]
            self._names[key.namespace].remove(key.name)
            if not self._names[key.namespace]:
                del self._names[key.namespace]
        else:
            self._resources[key] = resource
            self._names.setdefault(key.namespace, set()).add(key.name)
        for listener in self._listeners:
            listener(before, resource)
