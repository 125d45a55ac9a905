"""What the brake tells an object's owner."""

from collections.abc import Mapping

from sg_operator.model.base.names import APPROVED_ANNOTATION
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.group.request import Request
from sg_operator.model.stored.kinds import KINDS
from sg_operator.model.stored.status import CutState

_CUTS_SHOWN = 10


def brake_problems(request: Request, cuts: Mapping[str, CutState | None]) -> list[Problem]:
    """Takes each cut in words, with its state. None is one that the brake has yet to judge."""
    stopped = [text for text, state in cuts.items() if state is CutState.STOPPED]
    waiting = [text for text, state in cuts.items() if state in (None, CutState.WAITING)]
    key, settings, problems = request.resource.key, request.settings, []
    if stopped:
        command = (
            f"kubectl -n {key.namespace} annotate {KINDS[key.kind].short_name}/{key.name}"
            f' --overwrite {APPROVED_ANNOTATION}="$(date -u +%FT%TZ)"'
        )
        message = (
            f"Stopped, since more than {settings.removal_budget} rules would be cut within ten"
            f" minutes: {some_of(stopped, _CUTS_SHOWN)}. If that is a mistake, undo it. To approve"
            f" it, run: {command}"
        )
        problems.append(Problem(Reason.APPROVAL_REQUIRED, message))
    if waiting:
        message = (
            f"Waiting {settings.removal_delay.total_seconds():g} s (--removal-delay) before this"
            f" cuts traffic: {some_of(waiting, _CUTS_SHOWN)}."
        )
        problems.append(Problem(Reason.PROGRESSING, message, is_timed=None not in cuts.values()))
    return problems
