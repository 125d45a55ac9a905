"""The operator's copies of the objects that it watches."""

from typing import Any

from sg_operator.kube.cache import Cache
from sg_operator.model.base.key import Key
from sg_operator.model.stored.address_set import AddressSet
from sg_operator.model.stored.foreign import Namespace
from sg_operator.model.stored.group import GroupResource
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.kinds import ADDRESS_SETS, CLASSES, GROUPS, KINDS, NAMESPACES, VPCS


class Store(Cache[GroupResource]):
    """The SecurityGroups, with a cache for each other kind beside them."""

    def __init__(self) -> None:
        super().__init__(GROUPS)
        self.caches: dict[str, Cache[Any]] = {
            kind.name: self if kind is GROUPS else Cache(kind)
            for kind in (NAMESPACES, *KINDS.values(), VPCS)
        }
        self.classes: Cache[GroupClass] = self.caches[CLASSES.name]
        self.address_sets: Cache[AddressSet] = self.caches[ADDRESS_SETS.name]
        self.namespaces: Cache[Namespace] = self.caches[NAMESPACES.name]
        self._by_group_id: dict[str | None, GroupResource] = {}
        self._listeners.append(self._index)

    def find(self, key: Key) -> Any:
        """The object, of whichever kind, or None."""
        return self.caches[key.kind].get(key)

    def owner_of(self, group_id: str) -> GroupResource | None:
        """The object whose status records that it owns this group."""
        return self._by_group_id.get(group_id)

    def _index(self, before: GroupResource | None, after: GroupResource | None) -> None:
        if before and self._by_group_id.get(before.status.id) is before:
            del self._by_group_id[before.status.id]
        if after and after.status.owned:
            self._by_group_id[after.status.id] = after
