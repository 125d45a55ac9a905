"""The reconciler of SecurityGroupRuleSets."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.lookups import hosts_by_rule_set
from sg_operator.gather.target import read_target
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import RULE_SET_KIND
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.stored.group import GroupResource
from sg_operator.model.stored.rule_set import RuleSet
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.holder import HolderReconciler
from sg_operator.reconcile.kind import Swept
from sg_operator.reconcile.rule_set.enforce import delete, enforce
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.sweeping import Pages


class Reconciler(HolderReconciler[RuleSet]):
    kind, enforce, delete = RULE_SET_KIND, enforce, delete

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._in_use: set[Ec2] = set()  # had rule sets or their rules at the last sweep

    def track(self, before: RuleSet | None, after: RuleSet | None) -> None:
        super().track(before, after)
        if before is None and after and after.status.unconfirmed:  # by an earlier process
            owner = Owner(self.context.settings.cluster_name, *after.key[:2])
            for each in after.status.group_ids:
                self.context.journals.record(each).suspect(owner, [None])

    def affected_by(self, before: Any, after: Any) -> Iterable[Key]:
        """Consent is in the owner's spec. A rule set that leaves may be waiting for its heir."""
        store, either = self.context.store, after or before
        if isinstance(either, GroupResource) and _consent(before) != _consent(after):
            return [each.key for each in store.rule_sets_on(*either.status.group_ids)]
        if isinstance(after, RuleSet) and before and before.status.id != after.status.id:
            neighbours = store.rule_sets_on(*after.status.group_ids)
            return [e.key for e in neighbours if e.deleting and e.key != after.key]
        if isinstance(either, RuleSet) and _shared(before) != _shared(after):
            makers = {maker for its in (before, after) for maker, _, _ in _shared(its)}
            names = (maker.split("/") for maker in sorted(makers))
            return [Key(name[-2], name[-1], RULE_SET_KIND) for name in names if len(name) > 2]
        return super().affected_by(before, after)

    async def sweep(
        self, ec2: Ec2, resources: Sequence[RuleSet], enqueue: Callable[[Key], None]
    ) -> Swept:
        if not (resources or ec2 in self._in_use):
            return Swept()
        made = await ec2.read.rules_of_rule_sets(self.context.settings.cluster_name)
        groups = await ec2.read.groups_by_id(
            sorted({e.status.id for e in resources if e.status.id})
        )
        memory = self.memory_of(ec2)
        pages = Pages(self.context, ec2, memory, groups, await memory.rules_of(groups, resources))
        hosts = hosts_by_rule_set(made)

        async def is_at_rest(scope: Scope) -> bool:
            choice = await read_target(scope, hosts.get(scope.request.owner, ()))
            has_former_target = choice.group and choice.status.former_ids
            return not has_former_target and await pages.problems_at_rest(scope, choice) is not None

        await pages.check(resources, is_at_rest, enqueue)
        orphans = frozenset(rule.id for group_id, rule in made if self._is_orphan(group_id, rule))
        self._in_use = self._in_use | {ec2} if resources or orphans else self._in_use - {ec2}
        return Swept(orphans)

    def _is_orphan(self, group_id: str, read: LiveRule) -> bool:
        context = self.context
        owners = [each.owner for each in context.journals.of(group_id).as_written([read])]
        return any(
            context.settings.watches(each.namespace)
            and context.store.rule_sets.is_listed(each.namespace)
            and context.store.rule_sets.get(each.rule_set_key) is None
            for each in filter(None, owners)
        )


def _consent(owner: GroupResource | None) -> object:
    return owner and (owner.declared.accepts_rules_from, bool(owner.errors))


def _shared(rule_set: RuleSet | None) -> set[tuple[str, str, datetime | None]]:
    """The rules that it shares with other rule sets, whose makers keep their ends up to date."""
    listed = (rule_set.status.rules or ()) if rule_set else ()
    return {(rule.rule_set, rule.id, rule.expires_at) for rule in listed if rule.rule_set}
