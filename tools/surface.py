"""The names and limits that users depend on, one to a line. As a script it adds new lines."""

import json

import yaml

from sg_operator.cli.main import main
from sg_operator.model.base import names
from sg_operator.model.base.problem import Reason
from sg_operator.model.mistakes.warnings import Code
from tools import reference

RECORD = reference.ROOT / "tests/surface.txt"

# These widen what a schema accepts, so each is recorded as something that must stay.
_WIDENING = ("nullable", "x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields")
_CEILINGS = ("maximum", "maxLength", "maxItems", "maxProperties")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems")


def offered():
    """What must not go."""
    for root, schema in _schemas():
        for path, node in _nodes(root, schema):
            kinds = node.get("type", "any")
            yield from (f"{path} is {kind}" for kind in (kinds if type(kinds) is list else [kinds]))
            yield from (f"{path} takes {each}" for each in node.get("enum", ()))
            yield from (f"{path} has {each}" for each in _WIDENING if node.get(each))
    for command in main.commands.values():
        for option in command.params:
            for spelling in (each for each in option.opts if each.startswith("-")):
                yield f"flag {command.name} {spelling}"
                choices = getattr(option.type, "choices", ())
                yield from (f"flag {command.name} {spelling} takes {each}" for each in choices)
    yield from (f"variable {each.envvar}" for each in main.commands["run"].params)
    yield from (f"name {key} {value}" for key, value in vars(names).items() if _is_name(key, value))
    yield from (f"reason {each}" for each in Reason)
    yield from (f"warning {each}" for each in Code)
    for name, kind, labels, _ in reference.metrics():
        yield f"metric {name} {kind}"
        yield from (f"metric {name} by {each}" for each in labels)


def restrictions():
    """What must not come, or tighten, on a field that is already offered."""
    for root, schema in _schemas():
        for path, node in _nodes(root, schema):
            yield from (f"{path} requires {each}" for each in node.get("required", ()))
            for key in (*_CEILINGS, *_FLOORS, "pattern", "format"):
                if key in node:
                    yield f"{path} {key} {node[key]}"
            if "enum" in node:
                yield f"{path} enum only"
            for each in node.get("x-kubernetes-validations", ()):
                yield f"{path} rule {each['rule']}"


def is_looser(restriction, recorded):
    path, key, limit = restriction.split(" ", 2)
    prefix = f"{path} {key} "
    earlier = [each.removeprefix(prefix) for each in recorded if each.startswith(prefix)]
    if key in _CEILINGS:
        return bool(earlier) and float(limit) >= max(map(float, earlier))
    return key in _FLOORS and bool(earlier) and float(limit) <= min(map(float, earlier))


def read_record():
    lines = RECORD.read_text().splitlines() if RECORD.exists() else []
    return tuple({each[2:] for each in lines if each[0] == sign} for sign in "+-")


def _is_name(key, value):
    return key.isupper() and isinstance(value, str)


def _schemas():
    for path in sorted(reference.ROOT.glob("crds/*.yaml")):
        crd = yaml.safe_load(path.read_text())["spec"]
        for version in crd["versions"]:
            root = f"{crd['names']['shortNames'][0]}/{version['name']}"
            yield root, version["schema"]["openAPIV3Schema"]
    yield "values", json.loads((reference.ROOT / "helm/values.schema.json").read_text())


def _nodes(path, node):
    yield path, node
    for key, child in node.get("properties", {}).items():
        yield from _nodes(f"{path}.{key}", child)
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            yield from _nodes(f"{path}[]", node[key])


if __name__ == "__main__":
    offers, limits = read_record()
    lines = [f"+ {each}" for each in sorted(offers | set(offered()))]
    lines += [f"- {each}" for each in sorted(limits | set(restrictions()))]
    RECORD.write_text("\n".join(lines) + "\n")
