"""The newest known version of each object of a kind, from watches, lists and our own patches."""

from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

from sg_operator.model.key import Key


class Versioned(Protocol):
    @property
    def key(self) -> Key: ...
    @property
    def uid(self) -> str: ...
    @property
    def version(self) -> str: ...


T = TypeVar("T", bound=Versioned)
Listener = Callable[[T | None, T | None], None]  # before, after


class Cache(Generic[T]):
    def __init__(self, parse: Callable[[Mapping[str, Any], T | None], T]) -> None:
        """`parse` also gets the previous version, if there is one."""
        self._parse = parse
        self._resources: dict[Key, T] = {}
        self._names: dict[str, set[str]] = {}  # by namespace
        # Namespaces that could not be listed, so that an object's absence there means nothing.
        self.unlisted: set[str] = set()
        self._changes = 0
        self._listeners: list[Listener[T]] = []

    def __iter__(self) -> Iterator[T]:
        return iter(list(self._resources.values()))

    def get(self, key: Key) -> T | None:
        return self._resources.get(key)

    def in_namespace(self, namespace: str) -> list[T]:
        names = sorted(self._names.get(namespace, ()))
        return [self._resources[Key(namespace, name)] for name in names]

    @contextmanager
    def listening(self, listener: Listener[T]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def put(self, body: Mapping[str, Any]) -> T:
        """Return `body` parsed, and keep it unless a newer version is known."""
        known = self.get(Key.of(body))
        if known and known.version == body["metadata"]["resourceVersion"]:
            return known
        resource = self._parse(body, known)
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
                self._set(key, self._parse(body, None))
        for key, before in unlisted.items():
            if before is self.get(key):
                self._set(key, None)
        return self._changes != changes

    def _set(self, key: Key, resource: T | None) -> None:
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
