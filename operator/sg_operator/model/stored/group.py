"""A SecurityGroup object."""

from dataclasses import dataclass

from sg_operator.model.base.names import KIND
from sg_operator.model.base.problem import Reason
from sg_operator.model.normalise import normalise
from sg_operator.model.spec.group import Spec
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.model.stored.salvage import UnreadableStatus

_FAILED_CALLS = (Reason.AWS_ERROR, Reason.THROTTLED, Reason.ACCESS_DENIED)


@dataclass(frozen=True, slots=True)
class GroupResource(RuleHolder):
    kind = KIND
    spec_model = Spec
    meaning_of = staticmethod(normalise)

    @property
    def has_no_group(self) -> bool:
        """True once a reconcile has found that out. Until then, it may have or adopt one."""
        status = self.status
        if (
            isinstance(status, UnreadableStatus)
            or status.id
            or (status.intent and status.intent.group_id)
        ):
            return False
        unread = _FAILED_CALLS if self.handling.adopts else ()  # no tags tell of such a group
        return self.reason not in (None, Reason.PROGRESSING, *unread)
