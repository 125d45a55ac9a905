"""The reconciler of SecurityGroupRuleSets."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.lookups import group_ids_by_rule_set
from sg_operator.gather.target import read_target
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import RULE_SET_KIND
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.live_index import IndexedRules
from sg_operator.model.stored.with_rules import GroupResource, RuleSet
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.kind import SweepResult
from sg_operator.reconcile.rule_set.enforce import delete, enforce
from sg_operator.reconcile.rules_reconciler import RulesReconciler
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.sweeping import SweepReads


class Reconciler(RulesReconciler[RuleSet]):
    kind, enforce, delete = RULE_SET_KIND, enforce, delete

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._in_use: set[Ec2] = set()  # had rule sets or their rules at the last sweep

    def track(self, before: RuleSet | None, after: RuleSet | None) -> None:
        """Also note in the journal that an earlier process may have made rules that reads hide."""
        super().track(before, after)
        if before is None and after and after.status.unconfirmed:  # by an earlier process
            owner = Owner(self.context.settings.cluster_name, *after.key[:2])
            for group_id in after.status.group_ids:
                self.context.journals.record(group_id).suspect(owner, [None])

    def affected_by(self, before: Any, after: Any) -> Iterable[Key]:
        """The rule sets to reconcile because of a change to another object.

        Those are the ones on a group whose owner's consent or limit changed, deleted ones that may
        be waiting for another rule set to take over their rules, and the makers of rules whose
        sharers changed.
        """
        store, changed = self.context.store, after or before
        if isinstance(changed, GroupResource) and _consent(before) != _consent(after):
            return [rule_set.key for rule_set in store.rule_sets_on(*changed.status.group_ids)]
        if isinstance(after, GroupResource) and before and _limit_changed(before, after):
            return [rule_set.key for rule_set in store.rule_sets_on(*after.status.group_ids)]
        if isinstance(after, RuleSet) and before and before.status.id != after.status.id:
            neighbours = store.rule_sets_on(*after.status.group_ids)
            return [
                neighbour.key
                for neighbour in neighbours
                if neighbour.deleting and neighbour.key != after.key
            ]
        if isinstance(changed, RuleSet) and _shared(before) != _shared(after):
            makers = {maker for version in (before, after) for maker, _, _ in _shared(version)}
            names = (maker.split("/") for maker in sorted(makers))
            return [Key(name[-2], name[-1], RULE_SET_KIND) for name in names if len(name) > 2]
        return super().affected_by(before, after)

    async def sweep(
        self, ec2: Ec2, resources: Sequence[RuleSet], enqueue: Callable[[Key], None]
    ) -> SweepResult:
        """Check the rule sets of one account and region, and queue those that need work.

        Return the orphaned rules. Nothing is read where there are neither rule sets nor orphans.
        """
        if not (resources or ec2 in self._in_use):
            return SweepResult()
        made = await ec2.read.rules_of_rule_sets(self.context.settings.cluster_name)
        groups = await ec2.read.groups_by_id(
            sorted({resource.status.id for resource in resources if resource.status.id})
        )
        memory = self.memory_of(ec2)
        read = await memory.rules_of(groups, resources)
        indexed = {group_id: IndexedRules(rules) for group_id, rules in read.items()}
        reads = SweepReads(self.context, ec2, memory, groups, indexed)
        groups_by_rule_set = group_ids_by_rule_set(made)

        async def is_at_rest(scope: Scope) -> bool:
            choice = await read_target(scope, groups_by_rule_set.get(scope.request.owner, ()))
            # This comes first, since it also forgets the changes that have stopped coming back.
            problems = await reads.problems_at_rest(scope, choice)
            has_former_target = choice.group and choice.status.former_ids
            return problems is not None and not has_former_target

        await reads.check(resources, is_at_rest, enqueue)
        orphans = frozenset(rule.id for group_id, rule in made if self._is_orphan(group_id, rule))
        self._in_use = self._in_use | {ec2} if resources or orphans else self._in_use - {ec2}
        return SweepResult(orphans)

    def _is_orphan(self, group_id: str, rule: LiveRule) -> bool:
        """Whether a rule's tags name a rule set that is known not to exist."""
        context = self.context
        owners = [live.owner for live in context.journals.of(group_id).as_written([rule])]
        return any(
            context.settings.watches(owner.namespace)
            and context.store.rule_sets.is_listed(owner.namespace)
            and context.store.rule_sets.get(owner.rule_set_key) is None
            for owner in filter(None, owners)
        )


def _consent(owner: GroupResource | None) -> object:
    """What decides whose rule sets a SecurityGroup accepts, in a form that can be compared."""
    return owner and (owner.declared.accepts_rules_from, bool(owner.errors))


def _limit_changed(before: GroupResource, after: GroupResource) -> bool:
    return before.status.max_rules != after.status.max_rules


def _shared(rule_set: RuleSet | None) -> set[tuple[str, str, datetime | None]]:
    """The rules that a rule set shares with others, each as its maker, its ID and its end.

    The maker keeps a rule's expiry tag up to date, so it must learn when these change.
    """
    listed = (rule_set.status.rules or ()) if rule_set else ()
    return {(rule.rule_set, rule.id, rule.expires_at) for rule in listed if rule.rule_set}
