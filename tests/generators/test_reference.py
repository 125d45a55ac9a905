import re

import yaml

from sg_operator.model.base.problem import Reason
from tools import reference
from tools.reference import ROOT

VALUES = yaml.safe_load((ROOT / "helm/values.yaml").read_text())


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run: make reference"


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


def test_every_reason_has_a_remedy():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/operations.md").read_text()))
    assert set(Reason) <= named


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
