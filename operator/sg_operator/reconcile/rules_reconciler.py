"""What the reconcilers of the two kinds that declare rules have in common."""

import math
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.gate import writing_only_while
from sg_operator.ec2.journal import monotonic
from sg_operator.ec2.turns import called_at
from sg_operator.ec2.urgency import stop_hurrying
from sg_operator.kube.events import Event
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.declared import Selector
from sg_operator.model.policy.placement import class_name_of
from sg_operator.model.stored.foreign import Namespace
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.kinds import KINDS
from sg_operator.model.stored.with_rules import ResourceWithRules
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.dead_cuts import forget_dead_cuts
from sg_operator.reconcile.kind import KindReconciler
from sg_operator.reconcile.outcome import Outcome, Trigger, Triggers, desired_state_changed
from sg_operator.reconcile.rule_memory import RuleMemory
from sg_operator.reconcile.scope import Scope, ec2_of
from sg_operator.reconcile.status_writer import StatusWriter

H = TypeVar("H", bound=ResourceWithRules)
_Pass = Callable[[Scope, StatusWriter], Awaitable[Outcome]]


class RulesReconciler(KindReconciler[H]):
    """The base of the reconcilers of SecurityGroups and rule sets.

    A subclass gives its `kind`, and the functions that `enforce` and `delete` an object.
    """

    kind: ClassVar[str]
    enforce: ClassVar[_Pass]
    delete: ClassVar[_Pass]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._memories: dict[Ec2, RuleMemory] = {}
        self._deletion_seen_at: dict[Key, float] = {}

    def memory_of(self, ec2: Ec2) -> RuleMemory:
        """The rules that this kind's earlier sweeps read in one account and region."""
        return self._memories.setdefault(ec2, RuleMemory(self.context, ec2))

    def stop_sweeping(self, ec2: Ec2) -> None:
        self._memories.pop(ec2, None)

    async def reconcile(self, resource: H, triggers: Triggers) -> Outcome:
        """Enforce or delete the object.

        Writes to EC2 stop as soon as its lifecycle settings change.
        """
        if resource.deleting and not resource.has_finalizer:
            return Outcome(released=1)
        if desired_state_changed(triggers) or Trigger.TIME in triggers:
            self.context.recurrences.forget(resource.key)
        scope = Scope.of(self.context, resource, triggers)
        scope = replace(scope, status=self.context.brake.begin(resource, scope.status, triggers))
        if scope.has_only_waited_for_brake:
            stop_hurrying()
            called_at.set(-math.inf)  # it came for no change in EC2, so any shared read will do
        if resource.deleting and (event := await self._reason_to_leave_ec2(scope)):
            await StatusWriter(scope).remove_finalizer()
            return Outcome(released=1, events=(event,))
        run = type(self).delete if resource.deleting else type(self).enforce
        if any(isinstance(entry.peer, Selector) for entry in resource.declared.rules):
            await self.context.crd_deletions.check_gone_observers()
        writer = StatusWriter(scope)
        with writing_only_while(lambda: self.context.has_same_lifecycle(resource)):
            outcome = await run(scope, writer)
        outcome = outcome.with_named_peers(partial(self._owner_of, resource))
        if outcome.released or outcome.interruptions:
            return outcome
        return outcome + await forget_dead_cuts(scope, writer)

    def _owner_of(self, resource: H, group_id: str) -> Key | None:
        """The SecurityGroup that owns a group. `resource` counts even if it has just gone."""
        is_own = self.kind == KIND and resource.status.id == group_id
        owner = resource if is_own else self.context.store.owner_of(group_id)
        return owner.key if owner else None

    async def _reason_to_leave_ec2(self, scope: Scope) -> Event | None:
        """An event that says why a deleted object is to go without any write to EC2, if it is."""
        result = "so EC2 stays as it is, for an object of this name to find."
        lifecycle = scope.request.resource.lifecycle
        if lifecycle.protected and not (lifecycle.is_unclear or scope.request.is_paused):
            return Event("Protected", f"It is protected, {result}", warning=True)
        seen_at = self._deletion_seen_at.get(scope.key, monotonic())
        if await self.context.crd_deletions.is_under_way(KINDS[self.kind], seen_at):
            return Event("CRDDeleted", f"Its CRD is being deleted, {result}", warning=True)
        return None

    def track(self, before: H | None, after: H | None) -> None:
        """Keep the in-memory records about an object up to date as it comes, changes or goes."""
        if after and after.deleting:
            if not (before and before.deleting and before.uid == after.uid):
                self._deletion_seen_at[after.key] = monotonic()
        elif before:
            self._deletion_seen_at.pop(before.key, None)
        self.context.referrers.update(before, after)
        self.context.brake.track(before, after)
        if before and (after is None or after.was_edited_since(before)):
            self.context.recurrences.forget(before.key)
            self.context.failed_deletes.forget(before.key)
        if before and after is None:
            self.context.refused_intents.forget(before.key)

    def affected_by(self, before: Any, after: Any) -> Iterable[Key]:
        """The objects of this kind whose class, or whose namespace's labels, have changed."""
        match after or before:
            case Namespace(key) if after and (before is None or before.labels != after.labels):
                objects = self.context.store.caches[self.kind].in_namespace(key.name)
                return [resource.key for resource in objects]
            case GroupClass():
                return self._affected_by_class(before, after)
        return ()

    def _affected_by_class(self, before: Any, after: Any) -> Iterable[Key]:
        """The objects of this kind that must be reconciled because their class changed."""
        same_policy = (
            before and after and (before.policy, before.deleting) == (after.policy, after.deleting)
        )
        # If only its finalizers changed, a create may be waiting for its namespace's.
        newly_used = after.used_in - before.used_in if same_policy else None
        if newly_used == set():
            return ()
        objects, name = self.context.store.caches[self.kind], (after or before).key.name
        members = (resource for resource in objects if class_name_of(resource) == name)
        return [
            resource.key
            for resource in members
            if not newly_used or resource.key.namespace in newly_used
        ]

    def ec2_of(self, resource: H) -> Ec2:
        return ec2_of(self.context, resource)

    def is_bulk(self, resource: H) -> bool:
        """True for a create or a deletion, which gives way to edits and repairs."""
        return resource.deleting or not resource.status.id
