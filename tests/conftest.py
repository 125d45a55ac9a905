import gc
from contextlib import ExitStack
from functools import cache, partial

import pytest
from botocore.loaders import JSONFileLoader
from hypothesis.internal.conjecture import providers

from tests.support.world import World

gc.set_threshold(100_000)  # at the default, the suite keeps walking the SDK's large models

# Each command that a test runs starts a session, which would parse those models again.
JSONFileLoader.load_file = staticmethod(cache(partial(JSONFileLoader.load_file, JSONFileLoader())))

# Hypothesis also draws the literals of whichever of our modules have been imported. A seed would
# then give other examples after any edit, and after other tests in the same process.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture
def make_world():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(World(**options))


@pytest.fixture
def world(make_world):
    return make_world()
