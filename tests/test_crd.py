import re
from pathlib import Path

import pytest
import yaml

from sg_operator.model.crd import CRDS, render, security_group_crd
from sg_operator.model.normalise import normalise

ROOT = Path(__file__).parents[1]
(VERSION,) = security_group_crd()["spec"]["versions"]
PARTS = VERSION["schema"]["openAPIV3Schema"]["properties"]


def fields(schema, path):
    for key, field in schema.get("items", schema).get("properties", {}).items():
        yield f"{path}.{key}", field
        yield from fields(field, f"{path}.{key}")


SPEC = dict(fields(PARTS["spec"], "spec"))
STATUS = dict(fields(PARTS["status"], "status"))


@pytest.mark.parametrize("name", CRDS)
def test_the_committed_crd_is_the_generated_one(name):
    assert (ROOT / f"crds/{name}.yaml").read_text() == render(CRDS[name]()), "run: make crds"


def test_every_field_has_a_description():
    assert [path for path, field in (SPEC | STATUS).items() if not field.get("description")] == []


def test_no_default_is_written_into_the_spec():
    everything = SPEC | {"spec": PARTS["spec"]}
    assert [path for path, field in everything.items() if "default" in field] == []


def test_no_pattern_uses_what_go_and_rust_read_differently():
    patterns = {field["pattern"] for field in SPEC.values() if "pattern" in field}
    assert patterns
    assert [each for each in patterns if re.search(r"\\[dswbDSWB]|\(\?", each)] == []


@pytest.mark.parametrize("column", VERSION["additionalPrinterColumns"], ids=lambda c: c["name"])
def test_a_printer_column_points_at_a_field_of_its_type(column):
    path = re.sub(r"\[.*\]", "", column["jsonPath"]).removeprefix(".")
    known = STATUS | {"metadata.creationTimestamp": {"type": "date"}}
    assert known[path]["type"] == column["type"]


def test_the_manual_names_every_field():
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.+?)`", manual()))))
    named = [*SPEC, *(path for path in STATUS if path.count(".") == 1)]
    inner = ".vpcRef."  # ignored as a whole
    assert [p for p in named if p.rpartition(".")[2] not in words and inner not in p] == []


def test_the_manuals_example_is_valid():
    example = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual(), re.DOTALL)[1])
    declared = normalise(example["spec"])
    assert declared.rules
    assert declared.warnings == ()


def manual():
    return (ROOT / "docs/resource.md").read_text()
