"""What the brake tells an object's owner."""

from collections.abc import Mapping

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import APPROVED_ANNOTATION
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.group.request import Request
from sg_operator.model.stored.kinds import KINDS
from sg_operator.model.stored.status import CutState, Status

_CUTS_SHOWN = 10


def name_in_budget(key: Key) -> str:
    """An object as the budget's records and messages name it."""
    return f"{KINDS[key.kind].short_name} {key.namespace}/{key.name}"


def describe_usage(counts: Mapping[str, int]) -> str:
    """The objects that use the budget, the largest user first. `counts` are by `name_in_budget`."""
    users = sorted(counts.items(), key=lambda user: (-user[1], user[0]))
    return some_of(f"{name} ({count})" for name, count in users if count)


def brake_problems(request: Request, status: Status, ids: Mapping[str, str]) -> list[Problem]:
    """`ids` gives the ID of each cut, by the cut in words. Status lacks those not yet judged."""
    states = status.cut_states
    cuts = {text: states.get(cut_id) for text, cut_id in ids.items()}
    stopped = [text for text, state in cuts.items() if state is CutState.STOPPED]
    waiting = [text for text, state in cuts.items() if state in (None, CutState.WAITING)]
    key, settings, problems = request.resource.key, request.settings, []
    if stopped:
        command = (
            f"kubectl -n {key.namespace} annotate {KINDS[key.kind].short_name}/{key.name}"
            f' --overwrite {APPROVED_ANNOTATION}="$(date -u +%FT%TZ)"'
        )
        users = f" The budget was used by {status.budget_used_by}." if status.budget_used_by else ""
        message = (
            f"Stopped, since more than {settings.removal_budget} rules would be cut within ten"
            f" minutes: {some_of(stopped, _CUTS_SHOWN)}.{users} If that is a mistake, undo it. To"
            f" approve it, run: {command}"
        )
        problems.append(Problem(Reason.APPROVAL_REQUIRED, message))
    if waiting:
        message = (
            f"Waiting {settings.removal_delay.total_seconds():g} s (--removal-delay) before this"
            f" cuts traffic: {some_of(waiting, _CUTS_SHOWN)}."
        )
        problems.append(Problem(Reason.PROGRESSING, message, is_timed=None not in cuts.values()))
    return problems
