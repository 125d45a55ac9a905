"""The operator's copies of the objects that it watches."""

from sg_operator.kube.cache import Cache
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.group_class import GroupClass, Namespace


class Store(Cache[Resource]):
    """SecurityGroups, and with --classes also the classes and namespaces that govern them."""

    def __init__(self) -> None:
        super().__init__(Resource.parse)
        self.classes: Cache[GroupClass] = Cache(GroupClass.parse)
        self.namespaces: Cache[Namespace] = Cache(Namespace.parse)
