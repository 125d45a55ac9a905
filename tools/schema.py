"""Turns a pydantic model into the structural schema that a CRD needs."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from sg_operator.model.spec.checks import CHECKS, Validation
from sg_operator.model.spec.written import Written

Schema = dict[str, Any]

# The API server would write a default into the user's spec, so none is carried over.
_DROPPED = frozenset({"title", "default", "$defs"})


def structural_schema(model: type[BaseModel]) -> Schema:
    """The model's schema with references inlined and its checks attached."""
    root = model.model_json_schema()
    checks = {checked.__name__: each for checked, each in CHECKS.items()}

    def convert(node: Mapping[str, Any]) -> Schema:
        own = {key: value for key, value in node.items() if key not in _DROPPED}
        if values := own.pop("additionalProperties", None):
            own["additionalProperties"] = convert(values)
        if reference := own.pop("$ref", None):
            return convert(root["$defs"][reference.rpartition("/")[2]]) | own
        if choices := own.pop("anyOf", None):
            (present,) = (each for each in choices if each != {"type": "null"})
            return convert(present) | own
        if "items" in own:
            own["items"] = convert(own["items"])
        if "properties" in own:
            own["properties"] = {key: convert(each) for key, each in own["properties"].items()}
            if issubclass(model, Written):
                _allow_empty_fields(node, own["properties"])
            add_validations(own, checks.get(node["title"], ()))
        return own

    return convert(root)


def _allow_empty_fields(model_schema: Mapping[str, Any], properties: Mapping[str, Schema]) -> None:
    """Accept null where it means the same as `[]` or `""`, as in `egressRules:` with no value.

    Server-side apply refuses any other null. That is wanted: a `groupID:` that a template left
    empty would otherwise mean another group. CEL's `has()` is false for a stored null.
    """
    for key, field in model_schema["properties"].items():
        is_empty_by_default = field.get("type") == "array" or field.get("default") == ""
        if is_empty_by_default and key not in model_schema.get("required", ()):
            properties[key]["nullable"] = True


def add_validations(schema: Schema, validations: Iterable[Validation]) -> None:
    for each in validations:
        entry = {"rule": each.cel, "message": each.message}
        if each.field:
            entry["fieldPath"] = each.field
        schema.setdefault("x-kubernetes-validations", []).append(entry)
