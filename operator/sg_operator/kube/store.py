"""The operator's copies of the objects that it watches."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from sg_operator.kube.cache import Cache
from sg_operator.model.aims import aims_of, stakes_in, stakes_of
from sg_operator.model.base.key import Key
from sg_operator.model.declared import Selector
from sg_operator.model.label_index import LabelIndex
from sg_operator.model.live import LiveRule
from sg_operator.model.policy.class_policy import ClassPolicy
from sg_operator.model.stored.address_set import AddressSet
from sg_operator.model.stored.foreign import Namespace
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.kinds import (
    ADDRESS_SETS,
    CLASSES,
    GROUPS,
    KINDS,
    NAMESPACES,
    RULE_SETS,
    VPCS,
)
from sg_operator.model.stored.with_rules import GroupResource, ResourceWithRules, RuleSet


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
        self.by_label = LabelIndex()
        self._listeners.append(self._index)
        self.rule_sets: Cache[RuleSet] = self.caches[RULE_SETS.name]
        self._by_target: dict[Hashable, set[Key]] = {}
        self._by_stake: dict[Hashable, set[Key]] = {}
        self.rule_sets._listeners.append(self._index_rule_set)

    @property
    def with_rules(self) -> list[ResourceWithRules]:
        """Every object that declares rules."""
        return [*self, *self.rule_sets]

    def rule_sets_on(
        self, *targets: Hashable, also: Iterable[Key] = (), needing: Iterable[LiveRule] = ()
    ) -> list[RuleSet]:
        """The rule sets whose status records a group, given by its ID.

        An `Aim` adds those that are not Ready, and whose spec may mean the group. If `needing` has
        rules, those that surely need none of them are left out.
        """
        found = [*filter(None, map(self._by_target.get, targets)), set(also)]
        if stakes := {stake for live in needing for stake in stakes_in(live)}:
            holders = filter(None, map(self._by_stake.get, stakes))
            found = [keys & others for others in holders for keys in found]
        return list(filter(None, map(self.rule_sets.get, sorted(set[Key]().union(*found)))))

    def rewriters_in(self, group_id: str) -> list[ResourceWithRules]:
        """The objects in a group whose status records that they have modified a rule in place."""
        owner = self.owner_of(group_id)
        owners = [owner] if owner and owner.status.last_rewrite_time else []
        return [*owners, *self.rule_sets_on(_RewroteIn(group_id))]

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
        if before:
            self.by_label.remove(before.key, before.labels)
        if after:
            self.by_label.add(after.key, after.labels)

    def _index_rule_set(self, before: RuleSet | None, after: RuleSet | None) -> None:
        for index, terms_of in (self._by_target, _targets), (self._by_stake, stakes_of):
            if before:
                for term in set(terms_of(before)):
                    index[term].remove(before.key)
                    if not index[term]:
                        del index[term]
            if after:
                for term in terms_of(after):
                    index.setdefault(term, set()).add(after.key)


@dataclass(frozen=True)
class _RewroteIn:
    group_id: str


def _targets(rule_set: RuleSet) -> set[Hashable]:
    group_ids = rule_set.status.group_ids
    rewritten = map(_RewroteIn, group_ids if rule_set.status.last_rewrite_time else ())
    # One that is refused may attach as soon as the group's object changes, with no edit of its own.
    return {*group_ids, *rewritten, *(() if rule_set.is_ready else aims_of(rule_set))}


class StoreView:
    """The part of the gatherer's ObjectView that any store can answer."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def group(self, key: Key) -> GroupResource | None:
        return self.store.get(key)

    def selected(self, selector: Selector, namespace: str) -> Iterable[GroupResource]:
        return filter(None, map(self.store.get, self.store.by_label.matching(selector, namespace)))

    def owner_of(self, group_id: str) -> GroupResource | None:
        return self.store.owner_of(group_id)

    def rule_sets_on(
        self, *targets: Hashable, also: Iterable[Key] = (), needing: Iterable[LiveRule] = ()
    ) -> list[RuleSet]:
        return self.store.rule_sets_on(*targets, also=also, needing=needing)

    def classes(self) -> Iterable[ClassPolicy]:
        return (group_class.policy for group_class in self.store.classes)
