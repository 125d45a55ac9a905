"""The newest known version of each object of a kind, from watches, lists and our own patches."""

import asyncio
import logging
from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from sg_operator.model.base.key import Key
from sg_operator.model.stored.foreign import Namespace, Vpc
from sg_operator.model.stored.kinds import EVERYWHERE, Kind
from sg_operator.model.stored.resource import Resource

log = logging.getLogger(__name__)

_RESTORE_SECONDS = 30 * 60  # for objects to come back, once their CRD has

T = TypeVar("T", bound=Resource | Namespace | Vpc)
Listener = Callable[[T | None, T | None], None]  # before, after


class Cache(Generic[T]):
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self._resources: dict[Key, T] = {}
        self._names: dict[str, set[str]] = {}  # by namespace
        # Namespaces that could not be listed, so that an object's absence there means nothing.
        self.unlisted: set[str] = set()
        self.is_installed = True  # False while an optional kind has no CRD
        self._crd_missed_at = -float("inf")
        self._doubted: set[Key] = set()
        self._removed_during_lists: dict[object, set[str]] = {}  # UIDs
        self._released: set[str] = set()  # UIDs whose deletion the watch is still to tell of
        self._listeners: list[Listener[T]] = []

    def __iter__(self) -> Iterator[T]:
        return iter(list(self._resources.values()))

    def get(self, key: Key) -> T | None:
        return self._resources.get(key)

    def in_namespace(self, namespace: str) -> list[T]:
        names = sorted(self._names.get(namespace, ()))
        return [self._resources[Key(namespace, name, self.kind.name)] for name in names]

    def is_listed(self, namespace: str) -> bool:
        return self.unlisted.isdisjoint((EVERYWHERE, namespace))

    def note_missing_crd(self) -> None:
        """Remember that the kind's CRD has just been found absent, or being deleted."""
        self._crd_missed_at = asyncio.get_running_loop().time()

    @property
    def awaits_restore(self) -> bool:
        """True while objects that went with the kind's CRD may yet come back with it."""
        is_recent = asyncio.get_running_loop().time() < self._crd_missed_at + _RESTORE_SECONDS
        return is_recent or not self.is_installed

    @contextmanager
    def listening(self, listener: Listener[T]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def put(self, body: Mapping[str, Any]) -> T:
        """Return `body` parsed, and keep it unless a newer version is known."""
        key = Key.of(body, self.kind.name)
        known, is_news = self.get(key), self._is_news(body)
        if known and not is_news and known.version == body["metadata"]["resourceVersion"]:
            return known
        resource: T = self.kind.parse(body, known)
        if known and known == resource:
            self._doubted.discard(key)
            return known
        if is_news:
            self._set(key, resource)
        return resource

    def keep(self, resource: T) -> None:
        """Keep an object that comes from no API server, whatever its version."""
        self._set(resource.key, resource)

    def offer(self, body: Mapping[str, Any]) -> None:
        """Like `put`, but only log an unreadable object, which must not end a watch or a list."""
        try:
            if body["metadata"]["uid"] not in self._released and self._is_news(body):
                self.put(body)
        except Exception:
            log.exception("cannot read an object", extra={"object": str(Key.of(body))})

    def _is_news(self, body: Mapping[str, Any]) -> bool:
        """False for a version that is known, or that a write's reply has overtaken."""
        known = self.get(key := Key.of(body, self.kind.name))
        if known is None or key in self._doubted:
            return True
        return int(body["metadata"]["resourceVersion"]) > int(known.version)

    def remove(self, key: Key, uid: str, *, ahead_of_watch: bool = False) -> None:
        """Forget an object. With `ahead_of_watch`, ignore what the watch still delivers of it."""
        if not ahead_of_watch:
            self._released.discard(uid)
        elif (known := self.get(key)) and known.uid == uid:
            self._released.add(uid)
        for removed in self._removed_during_lists.values():
            removed.add(uid)
        if (known := self.get(key)) and known.uid == uid:
            self._set(key, None)

    def doubt_versions(self) -> None:
        """Believe the next copy of each object, whatever its version.

        After an etcd restore versions go back, and are then used again for other content.
        """
        self._doubted = set(self._resources)

    def forget_namespace(self, namespace: str) -> None:
        """Drop a namespace's objects, without claiming that it has none."""
        self.unlisted.add(namespace)
        for resource in self.in_namespace(namespace) if namespace else self:
            self._set(resource.key, None)

    async def replace(self, listed: AsyncIterable[Mapping[str, Any]], namespace: str = "") -> bool:
        """Take a full list as the truth about every object that did not change while it was read.

        The list is of one namespace, or else of all. If reading it fails, nothing is removed.
        Return whether it held any news.
        """
        missing = {
            resource.key: resource
            for resource in (self.in_namespace(namespace) if namespace else self)
        }
        news, ticket = False, object()
        removed = self._removed_during_lists[ticket] = set()
        try:
            async for body in listed:
                key, metadata = Key.of(body, self.kind.name), body["metadata"]
                before, known = missing.pop(key, None), self.get(key)
                if metadata["uid"] in removed:
                    continue
                if known and known is before and known.version != metadata["resourceVersion"]:
                    self._doubted.add(key)
                self._released.discard(metadata["uid"])  # a restore of etcd has brought it back
                self.offer(body)
                news |= self.get(key) is not known
        finally:
            del self._removed_during_lists[ticket]
        self.unlisted.discard(namespace)
        for key, before in missing.items():
            if before is self.get(key):
                self._set(key, None)
                news = True
        return news

    def _set(self, key: Key, resource: T | None) -> None:
        before = self.get(key)
        self._doubted.discard(key)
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
