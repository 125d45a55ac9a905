import gc
from contextlib import ExitStack

import pytest

from tests.support.world import World

gc.set_threshold(100_000)  # at the default, the suite keeps walking the SDK's large models


@pytest.fixture
def make_world():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(World(**options))


@pytest.fixture
def world(make_world):
    return make_world()
