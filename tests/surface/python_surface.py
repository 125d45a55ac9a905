"""The Python names that other programs may import, one fact to a line.

python_surface.txt holds the facts of the first release, marked as in surface.txt. A name that came
later is internal until its lines are added there.
"""

import dataclasses
import inspect
from enum import Enum
from importlib import import_module
from pathlib import Path

RECORD = Path(__file__).parents[1] / "python_surface.txt"
MODEL = ("rule", "live", "normalise", "declared", "desired", "plan", "spec")


def facts():
    yield f"+ cli.main.main is {_kind(import_module('sg_operator.cli.main').main)}"
    for module in MODEL:
        for name, value in vars(import_module(f"sg_operator.model.{module}")).items():
            if not name.startswith("_"):
                yield from facts_of(f"model.{module}.{name}", value)


def facts_of(path, value):
    yield f"+ {path} is {_kind(value)}"
    if not getattr(value, "__module__", "").startswith(("sg_operator.", "tests.")):
        return
    if inspect.isfunction(value):
        yield from _parameters(path, value)
    elif inspect.isclass(value) and issubclass(value, Enum):
        yield from (f"+ {path}.{each.name} equals {each.value}" for each in value)
        yield from _members(path, value)
    elif inspect.isclass(value):
        yield from (f"+ {path} has the field {each}" for each in _fields(value))
        if not getattr(value, "_is_protocol", False):
            yield from _parameters(path, value)
        yield from _members(path, value)


def _kind(value):
    return "a class" if inspect.isclass(value) else "callable" if callable(value) else "a value"


def _fields(kind):
    if dataclasses.is_dataclass(kind):
        return [each.name for each in dataclasses.fields(kind)]
    return getattr(kind, "_fields", None) or getattr(kind, "model_fields", ())


def _members(path, kind):
    for name, member in vars(kind).items():
        if name.startswith(("_", "model_")):
            continue
        if isinstance(member, property):
            yield f"+ {path}.{name} is a value"
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield f"+ {path}.{name} is callable"
            yield from _parameters(f"{path}.{name}", getattr(kind, name))
            if getattr(kind, "_is_protocol", False):  # the user's own class must have it
                yield f"- {path} requires {name}({', '.join(inspect.signature(member).parameters)})"


def _parameters(path, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "" if each.kind is each.KEYWORD_ONLY else f" at {position}"
        yield f"+ {path} takes {each.name}{place}"
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"- {path} requires {each.name}"


def breaks(recorded, current):
    """Offers that have gone, and new demands on a name that was offered."""
    known = {each.split()[1] for each in recorded}
    gone = {each for each in recorded - current if each[0] == "+"}
    demands = {each for each in current - recorded if each[0] == "-" and each.split()[1] in known}
    return sorted(gone | demands)
