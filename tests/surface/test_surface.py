"""What has worked must keep working. In surface.txt, + is an offer and - a restriction."""

import re
from pathlib import Path

from tools.surface import is_looser, offered, read_record, restrictions

OFFERS, LIMITS = read_record()


def test_nothing_public_is_removed():
    assert sorted(OFFERS - set(offered())) == []


def test_nothing_public_is_narrowed():
    """If a new restriction only concerns a new field, or refuses less, record it by hand."""
    known = {each.split()[0] for each in OFFERS}
    new = [each for each in restrictions() if each not in LIMITS and each.split()[0] in known]
    assert [each for each in new if not is_looser(each, LIMITS)] == []


def test_everything_public_is_recorded():
    assert sorted(set(offered()) - OFFERS) == [], "run: python -m tools.surface"


def test_a_lower_ceiling_or_a_new_one_counts_as_narrowing():
    assert is_looser("sg/v1alpha1.spec.tags maxItems 47", LIMITS)
    assert not is_looser("sg/v1alpha1.spec.tags maxItems 45", LIMITS)
    assert not is_looser("sg/v1alpha1.spec.tags minItems 1", LIMITS)


def test_the_manuals_python_example_prints_what_it_says(capsys):
    page = Path(__file__).parents[2] / "docs/reference/commands/README.md"
    section = page.read_text().partition("## From Python")[2]
    code, printed = re.findall(r"```\w+\n(.*?)```", section, re.S)
    exec(code, {})
    assert capsys.readouterr().out == printed
