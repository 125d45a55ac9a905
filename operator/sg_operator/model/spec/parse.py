"""Reads a raw spec into its models, or refuses it with each faulty field and its remedy."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sg_operator.model.declared import FieldError, InvalidSpecError, Refusal
from sg_operator.model.spec.checks import CHECKS, SIZE_CHECKS, Check
from sg_operator.model.spec.corrections import correction, hidden_character
from sg_operator.model.spec.formats import remedy
from sg_operator.model.spec.group import Spec
from sg_operator.model.spec.written import Written

T = TypeVar("T")
W = TypeVar("W", bound=Written)

_UNKNOWN = "unknown field: correct its spelling or remove it (kubectl explain lists the fields)"
_MISPLACED_EXPIRY = (
    "unknown field here: move it beside a rule's ipProtocol, or beside the cidr of a set's address"
)
_MAX_PATH = 200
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
    check_size(raw_spec)
    return parse_written(Spec, raw_spec)


def check_size(raw_spec: Mapping[str, Any]) -> None:
    """Refuse a spec with too many rules, before any of them is read."""
    if isinstance(raw_spec, Mapping):
        _refuse(_failures(SIZE_CHECKS, raw_spec, "spec"))


def parse_written(model: type[W], raw_spec: Mapping[str, Any]) -> W:
    """Parse a spec that any fault refuses as a whole."""
    spec, refusals = parse_with_refusals(model, raw_spec)
    _refuse(refusal.error for refusal in refusals)
    return spec


def parse_with_refusals(model: type[W], raw_spec: Mapping[str, Any]) -> tuple[W, list[Refusal]]:
    """Parse a spec. An unknown key in an entry refuses that entry, and other faults the spec."""
    refusals: list[Refusal] = []
    try:
        spec = model.model_validate(raw_spec)
    except ValidationError as invalid:
        details = invalid.errors()
        refusals = [
            Refusal(part, _field_error(detail))
            for detail in details
            if (part := _refused_part(detail))
        ]
        if len(refusals) < len(details):
            raise InvalidSpecError(*map(_field_error, details)) from None
        spec = _without_unknown_keys(model, raw_spec, refusals)
    if failed := _failed_checks(spec, "spec"):
        raise InvalidSpecError(*(refusal.error for refusal in refusals), *failed)
    return spec, refusals


def causes_by_part(refusals: Sequence[Refusal]) -> dict[str, str]:
    """The first error of each part, in words that are short enough to repeat for each rule."""
    return {
        part: f"{error.path[:_MAX_PATH]}: {error.message}" for part, error in reversed(refusals)
    }


def unknown_keys(
    fields: Mapping[str, Any], known: Collection[str], prefix: str = ""
) -> Iterator[FieldError]:
    for key in fields:
        if key not in known:
            close = get_close_matches(key[:50], known, n=1)
            advice = f"write {close[0]}" if close else "correct its spelling or its indentation"
            message = _hidden_in(key) or f"{advice}, or remove it"
            yield FieldError(prefix + key, f"unknown field: {message}")


def _refused_part(error: ErrorDetails) -> str | None:
    """The entry or peer that an unknown key is in. None if the error refuses the whole spec."""
    if error["type"] != "extra_forbidden":
        return None
    match error["loc"]:
        case (_, _, "userIDGroupPairs", _, _) | (_, _, "userIDGroupPairs", _, "groupSelector", _):
            return None  # the key may be what names the peer, so the entry's rules are not known
        case ("ingressRules" | "egressRules", int(), str(), int(), _, *_):
            return _path(error["loc"][:4])
        case ("ingressRules" | "egressRules" | "addresses", int(), _):
            return _path(error["loc"][:2])
    return None


def _without_unknown_keys(
    model: type[W], raw_spec: Mapping[str, Any], refusals: Iterable[Refusal]
) -> W:
    try:
        return model.model_validate(raw_spec, extra="ignore")
    except ValidationError as invalid:  # from a model's own validator, which had not run yet
        errors = (*(refusal.error for refusal in refusals), *map(_field_error, invalid.errors()))
        raise InvalidSpecError(*errors) from None


def _failed_checks(model: Written, path: str) -> list[FieldError]:
    failed, values = _failures(CHECKS.get(type(model), ()), model, path), vars(model)
    for name, alias in _nesting_fields(type(model)):
        if not (value := values[name]):
            continue
        if isinstance(value, list):
            for index, item in enumerate(value):
                failed += _failed_checks(item, f"{path}.{alias}[{index}]")
        else:
            failed += _failed_checks(value, f"{path}.{alias}")
    return failed


@cache
def _nesting_fields(model: type[Written]) -> list[tuple[str, str | None]]:
    """The name and alias of each field that holds a model with checks, at any depth."""
    fields = model.model_fields.items()
    return [(name, field.alias) for name, field in fields if _has_checks(field.annotation)]


def _has_checks(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, Written):
        return annotation in CHECKS or bool(_nesting_fields(annotation))
    return any(map(_has_checks, get_args(annotation)))


def _failures(checks: Iterable[Check[T]], value: T, path: str) -> list[FieldError]:
    return [
        FieldError(path + check.field, check.message) for check in checks if not check.holds(value)
    ]


def _refuse(errors: Iterable[FieldError]) -> None:
    if found := tuple(errors):
        raise InvalidSpecError(*found)


def _field_error(error: ErrorDetails) -> FieldError:
    context = error.get("ctx", {})
    if error["type"] == "string_pattern_mismatch":
        message = remedy(context["pattern"], error["input"])
    elif slip := _slip(error):
        message = slip
    elif error["type"] == "extra_forbidden" and error["loc"][-1] == "expiresAt":
        message = _MISPLACED_EXPIRY
    elif template := _MESSAGES.get(error["type"]):
        message = template.format_map(context)
    else:
        message = error["msg"]
    return FieldError(_path(error["loc"]), message)


def _slip(error: ErrorDetails) -> str | None:
    """The message for a choice, a key or a value of another type that has a stray character."""
    value = error["input"]
    if error["type"] == "literal_error":
        return correction(value, lambda text: repr(text) in error["ctx"]["expected"])
    if error["type"] == "extra_forbidden":
        return (cause := _hidden_in(error["loc"][-1])) and f"unknown field: {cause}"
    return _hidden_in(value) if error["type"].endswith("_type") else None


def _hidden_in(text: object) -> str | None:
    """YAML takes a no-break space for a letter, so it joins a key or hides a colon or a dash."""
    name = hidden_character(text)
    return name and f"it has {name}: retype the line with plain spaces"


def _path(steps: Iterable[str | int]) -> str:
    return "spec" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
