"""Whole objects, as a user writes them."""

from sg_operator.model.base.names import API_VERSION, KIND


def group(name, spec=None, **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}


def address_set(name, *addresses):
    entries = [{"cidr": each} if isinstance(each, str) else each for each in addresses]
    return group(name, {"addresses": entries}) | {"kind": "AddressSet"}


def rule_set(name, target, spec=None, **metadata):
    """`target` is a whole one, or a group's ID."""
    target = {"groupID": target} if isinstance(target, str) else target
    return group(name, {"target": target} | (spec or {}), **metadata) | {
        "kind": "SecurityGroupRuleSet"
    }
