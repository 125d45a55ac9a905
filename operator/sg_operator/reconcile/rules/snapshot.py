"""Read a group's rules and their peers. Nothing here writes, so the sweep runs it too."""

from collections.abc import Sequence
from dataclasses import replace

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.problem import Problem, ProblemError
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Choice
from sg_operator.model.group.snapshot import Peers, Snapshot, rules_of_new_group
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.stored.history import History
from sg_operator.reconcile.rules.peers import StoreDirectory, read_peers
from sg_operator.reconcile.scope import Scope


def problem_of(error: ProblemError | AwsError) -> Problem:
    return error.problem if isinstance(error, ProblemError) else error.problem()


def without_reading(scope: Scope, choice: Choice, rules: Sequence[LiveRule] = ()) -> Snapshot:
    peers = Peers(StoreDirectory(scope.context, {}))
    return Snapshot(scope.request, choice, peers, scope.context.clock.now(), rules=rules)


async def read_group(
    scope: Scope,
    choice: Choice,
    account: str,
    earlier: Snapshot | None = None,
    leaving: Desired | None = None,
) -> Snapshot:
    """`earlier` is from this reconcile, and its lookups still stand."""
    group, context = choice.group, scope.context
    may_be_stale = bool(group and context.journals.of(group.id).is_incomplete)
    if group:
        rules = await scope.find.rules(group.id, expect_some=group.has_rules and not earlier)
    else:
        rules = rules_of_new_group(await scope.find.is_dual_stack(choice.vpc_id))
    read = replace(
        without_reading(scope, choice, rules), account=account, may_be_stale=may_be_stale
    )
    if group and not context.journals.of(group.id).may_retag:
        read = replace(read, may_retag=False)
    if group and (owner := scope.request.rule_owner):
        read = replace(read, may_hide_rules=_may_hide_rules(scope, owner, group.id, rules))
    if leaving := earlier.leaving if earlier else leaving:
        return replace(read, leaving=leaving)
    peers = await read_peers(scope, choice, account, rules, earlier.peers if earlier else None)
    await context.give_way()
    return replace(read, peers=peers, now=context.clock.now())


def _may_hide_rules(scope: Scope, owner: Owner, group_id: str, shown: Sequence[LiveRule]) -> bool:
    """A recorded rule that this read lacks has either been removed, or is too new for it."""
    journals, status = scope.context.journals, scope.request.resource.status
    journal = journals.of(group_id)
    if status.id == group_id:
        ids, history = {each.id for each in shown}, History(status)
        unseen = {
            rule_id: form
            for rule_id, form in history.forms_by_id.items()
            if rule_id not in ids and not history.records[form].shared
            if journal.may_be_too_new(rule_id)
        }
        if unseen:
            journals.record(group_id).missed(owner, unseen)
    return journals.of(group_id).may_hide_rules_of(owner)
