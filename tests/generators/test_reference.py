import yaml

from tools import reference
from tools.reference import ROOT

VALUES = yaml.safe_load((ROOT / "helm/values.yaml").read_text())


def test_the_reference_is_current():
    for path, text in reference.pages().items():
        assert path.read_text() == text, "run: make reference"


def test_every_flag_is_a_chart_value_that_reaches_the_pod():
    deployment = (ROOT / "helm/templates/deployment.yaml").read_text()
    for flag, value, *_ in reference.flags():
        assert value in VALUES
        assert flag in deployment


def test_every_chart_value_is_documented():
    documented = {key for key, *_ in reference.values()}
    for key, default in VALUES.items():
        if key not in documented:
            assert default, key
            assert {f"{key}.{each}" for each in default} <= documented
