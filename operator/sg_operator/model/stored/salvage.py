"""Reads a status that a restore, a person or another version may have written. It never raises."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.spec.formats import GroupId, ObjectName, VpcId
from sg_operator.model.spec.written import mapping_or_empty
from sg_operator.model.stored.status import CommonStatus, Status

# Every reconcile works these out anew. Any other field may be all that is known of a group.
_DERIVED = {
    *("arn", "description", "egressRuleCount", "ingressRuleCount", "omittedRuleCount"),
    *("conditions", "observedGeneration", "pendingChanges", "syncedDigest", "warnings"),
    *("nextExpiry", "mode", "pausedSince", "recentCuts", "overdueRuleCount", "budgetUsedBy"),
    "maxRules",
}

_Region = Annotated[str, Field(max_length=63, pattern="^[a-z][a-z0-9-]*[a-z0-9]$")]  # a host label
# Far enough from the ends of the calendar that a wait can be added.
_Time = Annotated[
    AwareDatetime, Field(gt=datetime(1000, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]
S = TypeVar("S", bound=CommonStatus)


class _Usable(BaseModel):
    """Limits beyond the CRD's, for values that go into hosts, paths, shared reads and sums."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    region: _Region | None = None
    vpc_id: VpcId | None = Field(None, alias="vpcID")
    name: str | None = Field(None, max_length=255)


class _UsableIntent(_Usable):
    group_id: GroupId | None = Field(None, alias="groupID")
    time: _Time


class _UsableStatus(_Usable):
    id: GroupId | None = None
    former_ids: list[GroupId] | None = Field(None, alias="formerIDs")
    intent: _UsableIntent | None = None
    owned_since: _Time | None = None
    lost_at: _Time | None = None
    taken_back_at: _Time | None = None
    last_rewrite_time: _Time | None = None
    class_name: ObjectName | None = None
    config_map_name: ObjectName | None = None
    pod_policy_name: ObjectName | None = None


class UnreadableStatus(Status):
    """The readable part of a status. Nothing may be done for its object, and nothing is lost."""

    stored: Any
    faulty_paths: tuple[str, ...]

    @property
    def is_bound(self) -> bool:
        """Always true, since what cannot be read may record a group."""
        return True

    @property
    def problem(self) -> Problem:
        return Problem(
            Reason.INVALID_SPEC,
            f"Cannot read {some_of(self.faulty_paths)}, so the group is left as it is. Correct that"
            " with kubectl edit --subresource=status, or run the version that wrote it.",
        )

    def as_stored(self) -> Any:
        """The status exactly as it was stored, but with the new conditions."""
        if not isinstance(self.stored, Mapping):
            return self.stored
        report = Status(conditions=self.conditions, observed_generation=self.observed_generation)
        return {**self.stored, **report.as_stored()}


def read_status(stored: object) -> Status:
    """Read the status of a SecurityGroup or a rule set.

    A faulty field that every reconcile works out anew is dropped. Any other fault gives an
    UnreadableStatus.
    """
    if not isinstance(stored, Mapping | None):
        return UnreadableStatus(stored=stored, faulty_paths=("status",))
    if not stored:
        return Status()
    status, faults = _salvage(Status, stored, _faults(_UsableStatus, stored))
    paths = tuple(path for key, path in sorted(faults.items()) if key not in _DERIVED)
    if not paths:
        return status
    # An earlier verdict must not pass the object off as being at rest.
    conditions = [
        condition for condition in status.conditions if condition.reason == Reason.INVALID_SPEC
    ]
    readable = dict(status.but(conditions=conditions))
    return UnreadableStatus(**readable, stored=stored, faulty_paths=paths)


def read_derived_status(model: type[S], stored: object) -> S:
    """Read a status that every reconcile works out anew, leaving out what cannot be read."""
    return _salvage(model, mapping_or_empty(stored), {})[0]


def _salvage(
    model: type[S], stored: Mapping[str, Any], faults: dict[str, str]
) -> tuple[S, dict[str, str]]:
    """The status less its faulty fields, and the path of the fault in each of those."""
    if not faults:
        try:
            return model.model_validate(stored), faults
        except ValidationError:
            pass
    faults = faults | _faults(model, stored)
    readable = {key: value for key, value in stored.items() if key not in faults}
    if isinstance(conditions := stored.get("conditions"), list):
        readable["conditions"] = [
            each for each in conditions if not _faults(CommonStatus, {"conditions": [each]})
        ]
    return model.model_validate(readable), faults


def _faults(model: type[BaseModel], stored: object) -> dict[str, str]:
    """The top-level fields that fail the model's validation, each with the path of its fault."""
    try:
        model.model_validate(stored)
    except ValidationError as invalid:
        places = [error["loc"] or ("",) for error in invalid.errors()]
        return {str(steps[0]): ".".join(map(str, ("status", *steps))) for steps in places}
    return {}
