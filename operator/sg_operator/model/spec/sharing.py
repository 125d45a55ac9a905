"""Adoption and kept rules, as written."""

from typing import Literal

from pydantic import Field

from sg_operator.model.declared import Adoption, KeepRule
from sg_operator.model.live import Owner
from sg_operator.model.rule import Direction
from sg_operator.model.spec.formats import Glob, GroupId, OwnerPath
from sg_operator.model.spec.written import KEEP_UNKNOWN, Written


class Adopt(Written):
    model_config = KEEP_UNKNOWN  # without its groupID, byName takes another group

    group_id: GroupId | None = Field(
        None, alias="groupID", description="Take over this group. It is never created."
    )
    by_name: bool = Field(
        False, description="Take over the group with this name in this VPC, or create it."
    )
    previous: OwnerPath | None = Field(
        None,
        alias="from",
        description="cluster/namespace/name of the object that owns the group now, if one does.",
    )

    def meaning(self) -> Adoption:
        return Adoption(self.group_id, Owner(*self.previous.split("/")) if self.previous else None)


class Keep(Written):
    """Spares the rules that match all that it gives."""

    model_config = KEEP_UNKNOWN  # with a key fewer, it spares more

    description: Glob | None = Field(
        None, description="The rule's description. * is any text or none, and ? one character."
    )
    group_id: GroupId | None = Field(None, alias="groupID", description="The rule's peer group.")
    group_name: Glob | None = Field(
        None, description="The name of the rule's peer group, in any case, with * and ? likewise."
    )
    direction: Literal["ingress", "egress"] | None = Field(
        None, description="The rule's direction; both if omitted."
    )

    def meaning(self) -> KeepRule:
        return KeepRule(
            None if self.description is None else self.description.strip(),
            self.group_id,
            Direction(self.direction) if self.direction else None,
            None if self.group_name is None else self.group_name.strip(),
        )
