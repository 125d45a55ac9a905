from contextlib import ExitStack

import pytest

from tests.support.world import World


@pytest.fixture
def make_world():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(World(**options))


@pytest.fixture
def world(make_world):
    return make_world()
