from functools import cache

import pytest

from selfright.sim import simulate


@pytest.fixture(scope="session")
def flown():
    """`simulate`, with the attacks as arguments, flying each case once."""
    return cache(lambda *attacks, seed=1, **choices: simulate(attacks=attacks, seed=seed, **choices))
