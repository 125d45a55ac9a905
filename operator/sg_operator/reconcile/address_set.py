"""The reconcile of an AddressSet, which is only its status. Its users read its spec directly."""

from collections.abc import Iterable
from typing import Any

from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.stored.address_set import AddressSet
from sg_operator.model.stored.conditions import with_conditions, with_warnings
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.kind import KindReconciler
from sg_operator.reconcile.outcome import Outcome, Triggers
from sg_operator.reconcile.status_writer import warning_events


class Reconciler(KindReconciler[AddressSet]):
    async def reconcile(self, resource: AddressSet, triggers: Triggers) -> Outcome:
        context, before = self.context, resource.status
        errors = "; ".join(map(str, resource.errors))
        problems = [Problem(Reason.INVALID_SPEC, errors)] if errors else []
        users = context.referrers.of_set(resource.key)
        status = before.but(address_count=len(resource.ranges), user_count=len(users))
        status = with_warnings(status, resource.warnings)
        now = context.clock.now()
        status = with_conditions(status, problems, resource.generation, now, "The set is valid.")
        if status != before:
            resource = await context.objects.set_status(resource, status)
        return Outcome(events=warning_events(before, resource.status))

    def affected_by(self, before: Any, after: Any) -> Iterable[Key]:
        if not isinstance(after or before, RuleHolder):
            return ()
        return _sets_of(before) ^ _sets_of(after)


def _sets_of(user: RuleHolder | None) -> set[Key]:
    return user.declared.address_sets(user.key) if user else set()
