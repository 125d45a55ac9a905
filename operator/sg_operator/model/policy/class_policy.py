"""What a class means: where its groups live, and what it allows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from sg_operator.model.declared import Selector
from sg_operator.model.policy.guardrails import Guardrails
from sg_operator.model.spec.formats import ExternalId, Region, RoleArn
from sg_operator.model.spec.group_class import ClassSpec
from sg_operator.model.spec.parse import parse_written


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
