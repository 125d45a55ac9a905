"""The reconciler of SecurityGroups. `enforce` and `delete` are the two ways through."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.live import Owner
from sg_operator.model.stored.address_set import AddressSet
from sg_operator.model.stored.foreign import Vpc
from sg_operator.model.stored.with_rules import GroupResource, RuleSet
from sg_operator.reconcile.group.delete import delete
from sg_operator.reconcile.group.enforce import enforce
from sg_operator.reconcile.group.sweep import sweep
from sg_operator.reconcile.kind import SweepResult
from sg_operator.reconcile.rules_reconciler import RulesReconciler


class Reconciler(RulesReconciler[GroupResource]):
    kind, enforce, delete = KIND, enforce, delete

    def track(self, before: GroupResource | None, after: GroupResource | None) -> None:
        """Also note a group that is too new for reads, and the signs that a CRD was deleted."""
        super().track(before, after)
        first = after.status if after and before is None and after.status.owned else None
        if after and first and first.id and not self.context.recent.has_settled(first.owned_since):
            owner = Owner(self.context.settings.cluster_name, *after.key[:2])
            self.context.journals.record_new_group(owner, first.id)
        if before and after is None and before.status.id and not before.status.owned:
            self.context.crd_deletions.observer_has_gone()
        stored = after.status.provenance if after and before is None else None
        if stored and stored.awaited_rule_sets and not stored.restored_at:
            self.context.store.rule_sets.note_missing_crd()  # as the process before this one did

    def affected_by(self, before: Any, after: Any) -> Iterable[Key]:
        """The objects to reconcile because a peer, a set, a VPC, a rule set or a class changed.

        Those that refer to a changed object include rule sets. A rule set's change affects the
        SecurityGroups that own its targets.
        """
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
                    group_id
                    for rule_set in filter(None, (before, after))
                    for group_id in rule_set.status.group_ids
                )
                return {owner.key for owner in map(self.context.store.owner_of, ids) if owner}
        return super().affected_by(before, after)

    async def sweep(
        self, ec2: Ec2, resources: Sequence[GroupResource], enqueue: Callable[[Key], None]
    ) -> SweepResult:
        return await sweep(self.context, ec2, self.memory_of(ec2), resources, enqueue)


def _rules_differ(before: RuleSet, after: RuleSet) -> bool:
    """Whether two versions of a rule set record different rules in their status."""
    old, new = before.status, after.status
    return old.provenance != new.provenance or old.rules != new.rules
