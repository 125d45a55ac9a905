"""The reconciler of SecurityGroups. `enforce` and `delete` are the two ways through."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.stored.address_set import AddressSet
from sg_operator.model.stored.foreign import Vpc
from sg_operator.model.stored.group import GroupResource
from sg_operator.model.stored.rule_set import RuleSet
from sg_operator.reconcile.group.delete import delete
from sg_operator.reconcile.group.enforce import enforce
from sg_operator.reconcile.group.sweep import sweep
from sg_operator.reconcile.holder import HolderReconciler
from sg_operator.reconcile.kind import Swept


class Reconciler(HolderReconciler[GroupResource]):
    kind, enforce, delete = KIND, enforce, delete

    def track(self, before: GroupResource | None, after: GroupResource | None) -> None:
        super().track(before, after)
        if before and after is None and before.status.id and not before.status.owned:
            self.context.crd_deletions.observer_has_gone()
        stored = after.status.provenance if after and before is None else None
        if stored and stored.awaited_rule_sets and not stored.restored_at:
            self.context.store.rule_sets.note_missing_crd()  # as the process before this one did

    def affected_by(self, before: Any, after: Any) -> Iterable[Key]:
        """The referrers include rule sets."""
        referrers = self.context.referrers
        match after or before:
            case GroupResource():
                return referrers.affected_by(before, after)
            case AddressSet(key) if not (before and after) or before.answer != after.answer:
                return referrers.of_set(key)
            case Vpc(key):
                return referrers.of_vpc(key)
            case RuleSet() if not (before and after) or _rules_differ(before, after):
                ids = (
                    each for its in filter(None, (before, after)) for each in its.status.group_ids
                )
                return {each.key for each in map(self.context.store.owner_of, ids) if each}
        return super().affected_by(before, after)

    async def sweep(
        self, ec2: Ec2, resources: Sequence[GroupResource], enqueue: Callable[[Key], None]
    ) -> Swept:
        return await sweep(self.context, ec2, self.memory_of(ec2), resources, enqueue)


def _rules_differ(before: RuleSet, after: RuleSet) -> bool:
    old, new = before.status, after.status
    return old.provenance != new.provenance or old.rules != new.rules
