"""The reconciler of SecurityGroups. `enforce` and `delete` are the two ways through."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.base.key import Key
from sg_operator.model.policy.placement import class_name_of
from sg_operator.model.stored.address_set import AddressSet
from sg_operator.model.stored.foreign import Namespace, Vpc
from sg_operator.model.stored.group import GroupResource
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.reconcile.group.delete import delete
from sg_operator.reconcile.group.enforce import enforce
from sg_operator.reconcile.group.sweep import sweep
from sg_operator.reconcile.kind import KindReconciler, Swept
from sg_operator.reconcile.outcome import Outcome, Triggers, goal_moved
from sg_operator.reconcile.scope import Scope, placement_of
from sg_operator.reconcile.status_writer import StatusWriter


class Reconciler(KindReconciler[GroupResource]):
    async def reconcile(self, resource: GroupResource, triggers: Triggers) -> Outcome:
        if resource.deleting and not resource.has_finalizer:
            return Outcome(released=1)
        if goal_moved(triggers):
            self.context.recurrences.forget(resource.key)
        scope = Scope.of(self.context, resource, triggers)
        return await (delete if resource.deleting else enforce)(scope, StatusWriter(scope))

    def track(self, before: GroupResource | None, after: GroupResource | None) -> None:
        self.context.referrers.update(before, after)
        if before and (after is None or after.was_edited_since(before)):
            self.context.recurrences.forget(before.key)
            self.context.failed_deletes.forget(before.key)

    def affected_by(self, before: Any, after: Any) -> Iterable[Key]:
        match after or before:
            case GroupResource():
                return self.context.referrers.affected_by(before, after)
            case AddressSet(key) if not (before and after) or before.answer != after.answer:
                return self.context.referrers.of_set(key)
            case Vpc(key):
                return self.context.referrers.of_vpc(key)
            case Namespace(key) if after and (before is None or before.labels != after.labels):
                return [each.key for each in self.context.store.in_namespace(key.name)]
            case GroupClass():
                return self._affected_by_class(before, after)
        return ()

    def _affected_by_class(self, before: Any, after: Any) -> Iterable[Key]:
        same_terms = (
            before and after and (before.policy, before.deleting) == (after.policy, after.deleting)
        )
        # If only its finalizers changed, a create may be waiting for its namespace's.
        newly_used = after.used_in - before.used_in if same_terms else None
        if newly_used == set():
            return ()
        members = (e for e in self.context.store if class_name_of(e) == (after or before).key.name)
        return [each.key for each in members if not newly_used or each.key.namespace in newly_used]

    def ec2_of(self, resource: GroupResource) -> Ec2:
        placement = placement_of(self.context, resource)
        return self.context.cloud.ec2(placement.region, placement.role)

    def is_bulk(self, resource: GroupResource) -> bool:
        return resource.deleting or not resource.status.id

    async def sweep(
        self, ec2: Ec2, resources: Sequence[GroupResource], enqueue: Callable[[Key], None]
    ) -> Swept:
        return await sweep(self.context, ec2, resources, enqueue)
