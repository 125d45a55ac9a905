"""A group's name, description and VPC, which EC2 cannot change."""

from hashlib import sha256

from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import Declared
from sg_operator.model.live import LiveGroup, Owner

DEFAULT_DESCRIPTION = "Managed by sg-operator"
_MAX_NAME_LENGTH = 255


def default_name(owner: Owner) -> str:
    """The name of a group whose spec gives none.

    One that is too long is cut, and ends in a hash.
    """
    name = f"k8s/{owner}"
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    suffix = f"-{sha256(name.encode()).hexdigest()[:10]}"
    return name[: _MAX_NAME_LENGTH - len(suffix)] + suffix


def identity_mismatch(
    declared: Declared, group: LiveGroup, referenced_vpc: object
) -> Problem | None:
    """The problem if the spec asks for another name, description, VPC or ID than the group's.

    `referenced_vpc` is what vpcRef or vpcTags gave, and counts only if it is an ID.
    """
    fields = (
        ("name", declared.name, group.name),
        ("description", declared.description, group.description),
        ("vpcID", declared.vpc_id, group.vpc_id),
        ("adopt.groupID", declared.adopt.group_id if declared.adopt else None, group.id),
    )
    mismatches = [
        f'spec.{field} is "{wanted}", but {group.id} has "{actual}".'
        for field, wanted, actual in fields
        if wanted is not None and wanted != actual.strip()
    ]
    if isinstance(referenced_vpc, str) and referenced_vpc != group.vpc_id:
        field = "vpcTags" if declared.vpc_tags else "vpcRef"
        mismatches.append(
            f"spec.{field} gives {referenced_vpc}, but {group.id} is in {group.vpc_id}."
        )
    if not mismatches:
        return None
    remedy = (
        "EC2 cannot change that: correct or omit the field, or use a new object for a new group."
    )
    return Problem(Reason.IMMUTABLE_FIELD_CHANGED, " ".join([*mismatches, remedy]))
