"""Reads a raw spec into its models, or refuses it with each faulty field and its remedy."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sg_operator.model.declared import FieldError, InvalidSpecError
from sg_operator.model.spec.checks import CHECKS, SIZE_CHECKS, Check
from sg_operator.model.spec.formats import REMEDIES
from sg_operator.model.spec.group import Spec
from sg_operator.model.spec.written import Written

T = TypeVar("T")
W = TypeVar("W", bound=Written)

_UNKNOWN = "unknown field: correct its spelling or remove it (kubectl explain lists the fields)"
# By pydantic's error type. The braces are filled from the error's context.
_MESSAGES = {
    "missing": "this field is required: add it",
    "extra_forbidden": _UNKNOWN,
    "invalid_key": _UNKNOWN,
    "model_type": "write a mapping of fields",
    "dict_type": "write a mapping",
    "bool_type": "write true or false, without quotes",
    "literal_error": "write {expected}",
    "list_type": "write a list",
    "string_type": "write a string; a number or a boolean needs quotes",
    "int_type": "write a whole number, without quotes",
    "string_too_short": "it is empty: write a value",
    "string_too_long": "too long: shorten it to {max_length} characters",
    "too_short": "it is empty: write at least one entry",
    "too_long": "too many items: keep at most {max_length}",
    "greater_than_equal": "out of range: write {ge} or more",
    "less_than_equal": "out of range: write {le} or less",
    "value_error": "{error}",
}


def parse_spec(raw_spec: Mapping[str, Any]) -> Spec:
    return parse_with_rules(Spec, raw_spec)


def parse_with_rules(model: type[W], raw_spec: Mapping[str, Any]) -> W:
    if isinstance(raw_spec, Mapping):
        _refuse(_failures(SIZE_CHECKS, raw_spec, "spec"))
    return parse_written(model, raw_spec)


def parse_written(model: type[W], raw_spec: Mapping[str, Any]) -> W:
    try:
        spec = model.model_validate(raw_spec)
    except ValidationError as invalid:
        raise InvalidSpecError(*map(_field_error, invalid.errors())) from None
    _refuse(_failed_checks(spec, "spec"))
    return spec


def _failed_checks(model: Written, path: str) -> Iterator[FieldError]:
    yield from _failures(CHECKS.get(type(model), ()), model, path)
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if isinstance(value, Written):
            yield from _failed_checks(value, f"{path}.{field.alias}")
        elif isinstance(value, list) and value and type(value[0]) in CHECKS:
            for index, item in enumerate(value):
                yield from _failed_checks(item, f"{path}.{field.alias}[{index}]")


def _failures(checks: Iterable[Check[T]], value: T, path: str) -> list[FieldError]:
    return [FieldError(path + each.field, each.message) for each in checks if not each.holds(value)]


def _refuse(errors: Iterable[FieldError]) -> None:
    if found := tuple(errors):
        raise InvalidSpecError(*found)


def _field_error(error: ErrorDetails) -> FieldError:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    context = error.get("ctx", {})
    if error["type"] == "string_pattern_mismatch":
        message = REMEDIES[context["pattern"]]
    elif template := _MESSAGES.get(error["type"]):
        message = template.format_map(context)
    else:
        message = error["msg"]
    return FieldError("spec" + "".join(steps), message)
