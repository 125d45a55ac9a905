"""A spec after validation and normalising: what the user means, however it was spelt."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sg_operator.model.adoption import Adoption
from sg_operator.model.keep import KeepRule
from sg_operator.model.references import ObjectRef, Reference
from sg_operator.model.rule import Peer, Traffic


@dataclass(frozen=True, slots=True)
class DeclaredRule:
    traffic: Traffic
    peer: Peer | Reference
    path: str  # where the peer is written, such as spec.ingressRules[0].ipRanges[2]
    description: str = ""
    user_id: str | None = None


@dataclass(frozen=True, slots=True)
class Declared:
    """None stands for an omitted field, which has no opinion about a group that exists."""

    name: str | None = None
    description: str | None = None
    vpc_id: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    rules: tuple[DeclaredRule, ...] = ()  # in written order, each identity once
    warnings: tuple[str, ...] = ()
    vpc_ref: ObjectRef | None = None  # an ACK VPC object
    adopt: Adoption | None = None
    keep: tuple[KeepRule, ...] = ()
    config_map_name: str | None = None
    pod_selector: Mapping[str, Any] | None = None  # as Kubernetes writes one


@dataclass(frozen=True, slots=True)
class FieldError:
    path: str
    message: str  # the fault and its remedy

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class InvalidSpecError(Exception):
    def __init__(self, *errors: FieldError) -> None:
        super().__init__("; ".join(map(str, errors)))
        self.errors = errors
