"""The warnings that an object earns by itself. The operator, `validate` and `plan` all ask here."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sg_operator.model.base.names import (
    APPROVED_ANNOTATION,
    KIND,
    PAUSED_ANNOTATION,
    PAUSED_UNTIL_ANNOTATION,
    PREFIX,
)
from sg_operator.model.declared import Declared
from sg_operator.model.mistakes.empty_values import (
    empty_address_values,
    empty_class_values,
    empty_values,
)
from sg_operator.model.mistakes.idle_rules import idle_rules
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.normalise import host_bits_warning
from sg_operator.model.spec.handling import Handling
from sg_operator.model.spec.rules import RULE_LISTS

# Any change of annotations starts a reconcile. The last is the one that the docs suggest for it.
_ACTED_ON = {PAUSED_ANNOTATION, PAUSED_UNTIL_ANNOTATION, APPROVED_ANNOTATION}
_KNOWN = (*_ACTED_ON, f"{PREFIX}reconcile-requested-at")
_OUR_NAME = re.compile(r"\bsg-operator\b", re.IGNORECASE)  # as a word: msg-operator is not ours


def group_warnings(
    spec: Mapping[str, Any],
    declared: Declared | None,
    annotations: Mapping[str, str],
    labels: Mapping[str, str],
) -> tuple[SpecWarning, ...]:
    """`declared` is what `spec` means, or None if it is invalid."""
    overrides = Handling.of(spec, annotations).warnings
    return (
        *_ignored("annotations", annotations.keys() - _KNOWN),
        *_ignored("labels", labels.keys() & _ACTED_ON),
        *(SpecWarning(Code.ANNOTATION_OVERRIDDEN, "metadata.annotations", m) for m in overrides),
        *(_in_spec(spec, declared) if declared else ()),
    )


def class_warnings(
    spec: Mapping[str, Any], annotations: Mapping[str, str]
) -> tuple[SpecWarning, ...]:
    """`spec` must be valid, its nulls aside."""
    return (*_ignored("annotations", annotations), *empty_class_values(spec))


def address_set_warnings(
    spec: Mapping[str, Any], annotations: Mapping[str, str]
) -> tuple[SpecWarning, ...]:
    """`spec` must be valid or empty, its nulls aside."""
    host_bits = (
        SpecWarning(Code.HOST_BITS_CLEARED, f"spec.addresses[{index}].cidr", message)
        for index, each in enumerate(spec.get("addresses", ()))
        if (message := host_bits_warning(each["cidr"]))
    )
    return (*_ignored("annotations", annotations), *empty_address_values(spec), *host_bits)


def _in_spec(spec: Mapping[str, Any], declared: Declared) -> Iterator[SpecWarning]:
    yield from empty_values(spec)
    listing_ports = {
        f"spec.{key}[{index}]"
        for key in RULE_LISTS
        for index, entry in enumerate(spec.get(key) or ())
        if entry.get("ports")
    }
    yield from dict.fromkeys(idle_rules(declared.rules, listing_ports))
    for each in declared.warnings:
        path, _, message = each.partition(": ")
        yield SpecWarning(Code.HOST_BITS_CLEARED, path, message)
    if declared.adopt and spec.get("egressRules") is None:
        message = (
            "it is omitted, so enforcing removes the adopted group's outbound rules, and keepRules"
            " does not spare EC2's default one: list the rules, or write egressRules: [] for none"
        )
        yield SpecWarning(Code.EGRESS_OMITTED, "spec.egressRules", message)


def _ignored(field: str, keys: Iterable[str]) -> Iterator[SpecWarning]:
    """Of keys that the operator does not read, those that seem to be meant for it."""
    message = (
        f"the operator ignores this: remove it, or to pause a {KIND} give it the annotation"
        f" {PAUSED_ANNOTATION}"
    )
    for key in sorted(keys):
        if _OUR_NAME.search(key.partition("/")[0]):
            yield SpecWarning(Code.ANNOTATION_IGNORED, f"metadata.{field}[{key}]", message)
