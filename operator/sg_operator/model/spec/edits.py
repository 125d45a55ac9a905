"""The edits that the API server refuses. Each check sees the whole object, old and new."""

from sg_operator.model.spec.checks import Validation

_UNOWNED = "!has(oldSelf.status) || !has(oldSelf.status.owned) || !oldSelf.status.owned"


def _immutable(field: str, noun: str) -> Validation:
    """Only the API server sees an edit. The operator compares the spec with EC2 instead."""
    new = f"self.spec.{field}.trim()"
    return Validation(
        f".spec.{field}",
        f"EC2 cannot change a group's {noun}: restore the value in status.{field} or omit the "
        "field; for a different one, create a new SecurityGroup, move its users over and delete "
        "this one",
        f"{_UNOWNED} || !has(self.spec) || !has(self.spec.{field}) || {new} == ''"
        # An unchanged mismatch must not block other edits, the status or the finalizer.
        f" || has(oldSelf.spec) && has(oldSelf.spec.{field})"
        f" && {new} == oldSelf.spec.{field}.trim()"
        f" || has(oldSelf.status.{field}) && {new} == oldSelf.status.{field}.trim()",
    )


SAME_CLASS = Validation(
    ".spec.className",
    "a group cannot change its class: restore the value in status.className or omit the field",
    # A group from before --classes has none, and can be given one.
    f"{_UNOWNED} || !has(oldSelf.status.className) || !has(self.spec)"
    " || !has(self.spec.className) || self.spec.className == oldSelf.status.className"
    " || has(oldSelf.spec) && has(oldSelf.spec.className)"
    " && self.spec.className == oldSelf.spec.className",
)
IMMUTABILITY = (
    _immutable("name", "name"),
    _immutable("description", "description"),
    _immutable("vpcID", "VPC"),
    Validation(
        ".spec.vpcRef",
        "EC2 cannot change a group's VPC: restore the reference, omit it, or set vpcID to the "
        "value in status.vpcID",
        f"{_UNOWNED} || !has(self.spec) || !has(self.spec.vpcRef) || has(oldSelf.spec)"
        " && has(oldSelf.spec.vpcRef) && self.spec.vpcRef == oldSelf.spec.vpcRef",
    ),
    Validation(
        ".spec.adopt.groupID",
        "this object already owns a group: restore the value in status.id, or adopt the other "
        "group with a new SecurityGroup",
        f"{_UNOWNED} || !has(self.spec) || !has(self.spec.adopt) || !has(self.spec.adopt.groupID)"
        " || has(oldSelf.spec) && has(oldSelf.spec.adopt) && has(oldSelf.spec.adopt.groupID)"
        " && self.spec.adopt.groupID == oldSelf.spec.adopt.groupID"
        " || has(oldSelf.status.id) && self.spec.adopt.groupID == oldSelf.status.id",
    ),
    SAME_CLASS,
)


def _class_part(side: str, field: str, value: str) -> str:
    return f"(has({side}.spec) && has({side}.spec.{field}) ? {side}.spec.{field}{value} : '')"


CLASS_IMMUTABILITY = tuple(
    Validation(
        f".spec.{field}",
        f"a class's groups cannot move to another {noun}: restore it, and create another class",
        f"{_class_part('self', field, value)} == {_class_part('oldSelf', field, value)}",
    )
    for field, noun, value in (
        ("region", "region", ""),
        ("assumeRole", "account", ".roleARN.split(':', 6)[4]"),
    )
)
