import jax.numpy as jnp
import numpy as np
import pytest

from selfright.core import cache
from selfright.core.compilation import Program


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "selfright"


def times_traced(size=3):
    """By a new program, as a new process has it."""
    traces = []

    def scaled(values, by):
        traces.append(values)
        return {"sum": jnp.sum(values * by), "each": values * by}

    result = Program(scaled, {"sum": 0, "each": 0})(np.arange(size, dtype=np.float32), np.float32(2))
    assert result["sum"] == size * (size - 1)
    assert result["each"].tolist() == list(range(0, 2 * size, 2))
    return len(traces)


def test_a_program_is_traced_once_for_each_shape(home):
    assert [times_traced(), times_traced(), times_traced(4), times_traced(4), times_traced()] == [1, 0, 1, 0, 0]
    assert home.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", [lambda kept: b"", lambda kept: kept[:-100], lambda kept: kept[:-9] + b"\1" * 9])
def test_a_damaged_program_is_made_again(home, damage):
    times_traced()
    (path,) = home.glob("*.program")
    path.write_bytes(damage(path.read_bytes()))
    assert [times_traced(), times_traced()] == [1, 0]


def test_a_home_that_cannot_be_written_only_costs_time(home):
    home.write_text("a file in the folder's place")
    assert [times_traced(), times_traced()] == [1, 1]
