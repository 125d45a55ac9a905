"""What has worked must keep working. In surface.txt, + is an offer and - a restriction."""

import pytest

from tests.surface import python_surface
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


def test_the_public_python_names_keep_their_fields_methods_and_parameters():
    recorded = set(python_surface.RECORD.read_text().splitlines())
    assert python_surface.breaks(recorded, set(python_surface.facts())) == []


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda a, b=1, c=2: None, []),
        (lambda a, b: None, ["- f requires b"]),
        (lambda a, c=2, b=1: None, ["+ f takes b at 1"]),
    ],
)
def test_only_an_optional_parameter_at_the_end_breaks_no_caller(changed, broken):
    recorded = set(python_surface.facts_of("f", lambda a, b=1: None))
    assert python_surface.breaks(recorded, set(python_surface.facts_of("f", changed))) == broken
