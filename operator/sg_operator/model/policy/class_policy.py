"""What a class means: where its groups live, and what it allows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sg_operator.model.declared import Selector
from sg_operator.model.live import LiveGroup
from sg_operator.model.lookup import GroupTags
from sg_operator.model.policy.guardrails import Guardrails
from sg_operator.model.spec.formats import ExternalId, Region, RoleArn, fits
from sg_operator.model.spec.group_class import ClassSpec
from sg_operator.model.spec.parse import parse_written
from sg_operator.model.spec.written import mapping_or_empty


class Role(NamedTuple):
    """An IAM role to assume."""

    arn: str
    external_id: str | None = None

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]


@dataclass(frozen=True, slots=True)
class ClassPolicy:
    """What a class's spec says: the account and region of its groups, and its limits."""

    name: str
    region: str | None = None
    role: Role | None = None
    vpc_ids: tuple[str, ...] = ()
    namespaces: Selector | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    allow_adoption: bool = False
    guardrails: Guardrails | None = None
    rule_targets: tuple[str | GroupTags, ...] = ()
    invalid: str = ""  # if so, only the role and the region are known, and nothing is allowed

    @classmethod
    def parse(cls, name: str, raw_spec: Mapping[str, Any]) -> "ClassPolicy":
        """Read a class's spec. Raises InvalidSpecError for what the API server should refuse."""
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
            Guardrails.of(rails) if rails else None,
            tuple(
                target.group_id or GroupTags.of(target.group_tags or {})
                for target in spec.rule_targets
            ),
        )

    def allows_rules_on(self, group: LiveGroup) -> bool:
        """Whether `ruleTargets` lets rule sets use a group that no SecurityGroup owns."""
        return any(
            target.matches(group.tags) if isinstance(target, GroupTags) else target == group.id
            for target in self.rule_targets
        )

    @classmethod
    def invalid_one(cls, name: str, raw_spec: object, why: str) -> "ClassPolicy":
        """The policy of a class whose spec is invalid, which allows nothing.

        It keeps as much of the region and the role as is valid, so its groups stay in reach.
        """
        spec = mapping_or_empty(raw_spec)
        region, assumed = spec.get("region"), mapping_or_empty(spec.get("assumeRole"))
        arn, external_id = assumed.get("roleARN", ""), assumed.get("externalID")
        role = Role(arn, external_id if fits(ExternalId, external_id) else None)
        region = region if fits(Region, region) else None
        return cls(name, region, role if fits(RoleArn, arn) else None, invalid=why)
