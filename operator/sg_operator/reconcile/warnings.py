"""An object's warnings. Status lists them, so that each is raised as an event only once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from textwrap import shorten

from sg_operator.kube.events import Event
from sg_operator.model.declared import Selector
from sg_operator.model.mistakes.warnings import Code, SpecWarning, selects_nothing
from sg_operator.model.stored.group import Resource
from sg_operator.reconcile.context import Context

_SHOWN_PER_CODE = 3
_MAX_LINE_LENGTH = 2000


def warnings_of(context: Context, resource: Resource) -> Iterator[SpecWarning]:
    yield from resource.warnings
    for each in resource.declared.rules if resource.declared else ():
        if not isinstance(selector := each.peer, Selector):
            continue
        scope = selector.scope(resource.key)
        members = context.store.in_namespace(scope)
        visible = context.settings.watches(scope) and scope not in context.store.unlisted
        if visible and not any(selector.matches(m.labels) for m in members):
            yield selects_nothing(each.path, scope)


def as_lines(warnings: Iterable[SpecWarning]) -> list[str] | None:
    by_code: dict[Code, list[str]] = defaultdict(list)
    for each in warnings:
        by_code[each.code].append(str(each).rstrip("."))
    return [_line(code, texts) for code, texts in sorted(by_code.items())] or None


def _line(code: Code, texts: list[str]) -> str:
    shown = shorten(". ".join(texts[:_SHOWN_PER_CODE]), _MAX_LINE_LENGTH, placeholder=" [cut]")
    more = len(texts[_SHOWN_PER_CODE:])
    return f"{code}: {shown}." + (f" There are {more} more like this." if more else "")


def events_for(before: list[str] | None, after: list[str] | None) -> list[Event]:
    new = (each.partition(": ") for each in after or () if each not in (before or ()))
    return [Event(code, message, warning=True) for code, _, message in new]
