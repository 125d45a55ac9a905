"""A SecurityGroupClass, reduced to what a reconcile needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import IN_USE_PREFIX
from sg_operator.model.declared import InvalidSpecError, Selector
from sg_operator.model.mistakes.find import class_warnings
from sg_operator.model.mistakes.last_applied import as_written
from sg_operator.model.mistakes.warnings import SpecWarning
from sg_operator.model.policy.guardrails import Guardrails
from sg_operator.model.spec.formats import ExternalId, Region, RoleArn
from sg_operator.model.spec.group_class import ClassSpec
from sg_operator.model.spec.parse import parse_written
from sg_operator.model.stored.salvage import read_class_status
from sg_operator.model.stored.status import ClassStatus


class Role(NamedTuple):
    arn: str
    external_id: str | None = None

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]


@dataclass(frozen=True, slots=True)
class ClassPolicy:
    name: str
    region: str | None = None
    role: Role | None = None
    vpc_ids: tuple[str, ...] = ()
    namespaces: Selector | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    allow_adoption: bool = False
    guardrails: Guardrails | None = None
    invalid: str = ""  # if so, only the role and the region are known, and nothing is allowed

    @classmethod
    def parse(cls, name: str, raw_spec: Mapping[str, Any]) -> "ClassPolicy":
        """Raises InvalidSpecError for whatever the API server should have refused."""
        spec = parse_written(ClassSpec, raw_spec)
        role, rails = spec.assume_role, spec.guardrails
        return cls(
            name,
            spec.region,
            Role(role.role_arn, role.external_id) if role else None,
            tuple(spec.vpc_ids),
            spec.namespace_selector.meaning() if spec.namespace_selector else None,
            {tag.key: tag.value for tag in spec.tags},
            spec.allow_adoption,
            Guardrails.of(rails.trusted_cidrs, rails.public_ports) if rails else None,
        )

    @classmethod
    def invalid_one(cls, name: str, raw_spec: object, why: str) -> "ClassPolicy":
        """It keeps as much of the region and the role as is valid, so its groups stay in reach."""
        assume_role = _part(raw_spec, "assumeRole")
        arn = _valid(RoleArn, _part(assume_role, "roleARN"))
        external_id = _valid(ExternalId, _part(assume_role, "externalID"))
        region = _valid(Region, _part(raw_spec, "region"))
        return cls(name, region, Role(arn, external_id) if arn else None, invalid=why)


def _part(written: object, key: str) -> object:
    return written.get(key) if isinstance(written, Mapping) else None


def _valid(form: Any, written: object) -> str | None:
    try:
        return str(TypeAdapter(form).validate_python(written))
    except ValidationError:
        return None


@dataclass(frozen=True, slots=True)
class GroupClass:
    key: Key
    uid: str
    version: str
    generation: int
    finalizers: tuple[str, ...]
    deleting: bool
    policy: ClassPolicy
    status: ClassStatus
    warnings: tuple[SpecWarning, ...] = ()

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> "GroupClass":
        metadata, spec = body["metadata"], {} if body.get("spec") is None else body["spec"]
        try:
            policy = ClassPolicy.parse(metadata["name"], spec)
        except InvalidSpecError as error:
            policy = ClassPolicy.invalid_one(metadata["name"], spec, str(error))
        annotations = metadata.get("annotations", {})
        warnings = (
            () if policy.invalid else class_warnings(as_written(spec, annotations), annotations)
        )
        return cls(
            key=Key.of(body),
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            generation=metadata["generation"],
            finalizers=tuple(metadata.get("finalizers", ())),
            deleting="deletionTimestamp" in metadata,
            policy=policy,
            status=read_class_status(body.get("status")),
            warnings=warnings,
        )

    @property
    def held_for(self) -> set[str]:
        """The namespaces whose objects keep it from being deleted."""
        ours = (each for each in self.finalizers if each.startswith(IN_USE_PREFIX))
        return {each.removeprefix(IN_USE_PREFIX) for each in ours}


class Namespace(NamedTuple):
    key: Key
    uid: str
    version: str
    labels: Mapping[str, str]

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> "Namespace":
        meta = body["metadata"]
        return cls(Key.of(body), meta["uid"], meta["resourceVersion"], meta.get("labels", {}))
