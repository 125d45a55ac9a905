from contextlib import ExitStack

import pytest

from tests.promises.scenario import Scenario


@pytest.fixture
def make_scenario():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Scenario(**options))
