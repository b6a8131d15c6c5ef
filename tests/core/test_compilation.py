import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import selfright
from selfright.core import cache
from selfright.core.compilation import Program
from selfright.plant.detection.compiled import KeptLoop
from tests.core.disks import full_disk

DAMAGES = [lambda kept: b"", lambda kept: kept[:-100], lambda kept: kept[:-9] + b"\1" * 9]
JITTED = """
import jax, numpy, pathlib
from selfright.core.compilation import enable_cache
enable_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.monitoring.register_event_listener(lambda event: event.endswith("cache_hits") and print("hit", end=" "))
for damage in (False, True, False):
    for path in pathlib.Path(jax.config.jax_compilation_cache_dir).iterdir():
        path.write_bytes(path.read_bytes()[: 40 if damage else None])
    jax.clear_caches()
    print(jax.jit(lambda x: 2 * x)(numpy.int32(4)))
"""
SCALED = """
from selfright.{layer}.sibling import FACTOR
def scaled(value):
    return FACTOR * value
"""
KEPT = {
    "vehicle": "from selfright.core.compilation import Program; print(Program(scaled, 0)(4))",
    "plant": "from selfright.plant.detection.compiled import KeptLoop; print(KeptLoop(scaled)(4))",
}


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


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_program_is_made_again(home, damage):
    times_traced()
    (path,) = home.glob("*.program")
    path.write_bytes(damage(path.read_bytes()))
    assert [times_traced(), times_traced()] == [1, 0]


def broken(*arguments, **options):
    raise RuntimeError("not in this version of JAX")


@pytest.mark.parametrize("part", ["serialize", "deserialize_and_load"])
def test_a_program_that_cannot_be_stored_or_loaded_still_runs(home, monkeypatch, part):
    monkeypatch.setattr(f"jax.experimental.serialize_executable.{part}", broken)
    assert [times_traced(), times_traced()] == [1, 1]


@pytest.mark.parametrize("module", ["jax.experimental.serialize_executable", "jaxlib.xla_client"])
def test_a_module_that_is_gone_only_costs_time(home, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert [times_traced(), times_traced()] == [1, 1]


def test_a_compiler_option_that_is_gone_only_costs_time(home, monkeypatch):
    monkeypatch.setattr("selfright.core.compilation.QUICK_TO_COMPILE", {"xla_no_such_option": True})
    assert times_traced() >= 1
    assert list(home.iterdir()) == []


def test_an_error_of_the_function_itself_is_raised(home):
    with pytest.raises(RuntimeError, match="not in this version"):
        Program(broken, 0)(np.float32(1))


def test_programs_that_have_long_been_unused_are_deleted(home):
    for name in ("unused.program", "used.program", "notes.txt"):
        cache.keep(name, b"code")
    for path in home.iterdir():
        os.utime(path, (time.time() - cache.UNUSED_S - 1,) * 2)
    assert cache.recall("used.program") == b"code"
    cache.keep("new.program", b"code")
    assert sorted(path.name for path in home.iterdir()) == ["new.program", "notes.txt", "used.program"]


def times_compiled():
    def doubled(value):
        return 2 * value

    loop = KeptLoop(doubled)
    assert loop(4) == 8
    return len(loop.compiled.stats.cache_misses)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_loop_is_made_again(home, damage):
    assert [times_compiled(), times_compiled()] == [1, 0]
    (path,) = home.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [times_compiled(), times_compiled()] == [1, 0]


def test_a_damaged_entry_of_jax_is_made_again_without_a_word(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    ran = subprocess.run([sys.executable, "-c", JITTED], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("8\n8\nhit 8\n", "")


def test_a_home_that_cannot_be_written_only_costs_time(home):
    home.write_text("a file in the folder's place")
    assert [times_traced(), times_traced(), times_compiled(), times_compiled()] == [1] * 4


def test_a_full_disk_only_costs_time(home):
    with full_disk(after_bytes=100):
        assert [times_traced(), times_compiled()] == [1, 1]
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("layer", KEPT)
def test_an_edit_in_a_sibling_folder_is_never_run_as_it_was(tmp_path, layer):
    folder = shutil.copytree(Path(selfright.__file__).parent, tmp_path / "selfright") / layer
    for name, source in (("own", SCALED.format(layer=layer)), ("sibling", "")):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text(source)

    def run_with(factor):
        (folder / "sibling/__init__.py").write_text(f"FACTOR = {factor}")
        program = [sys.executable, "-B", "-c", f"from selfright.{layer}.own import scaled; {KEPT[layer]}"]
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.check_output(program, cwd=tmp_path, env=environment, text=True)

    assert [run_with(2), run_with(3)] == ["8\n", "12\n"]
