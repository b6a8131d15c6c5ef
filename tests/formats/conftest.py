import lzma

import numpy as np
import pytest

from selfright import formats
from selfright.core.signals import COLUMNS, MOTORS


def assert_well_formed(recording):
    assert recording.signals
    for name, instances in recording.signals.items():
        assert instances
        for series in instances.values():
            assert name == MOTORS or series.columns == COLUMNS[name]
            assert series.values.shape == (len(series), len(series.columns)) and len(series)
            assert np.isfinite(series.time_s).all() and (np.diff(series.time_s) > 0).all()
            assert not np.isinf(series.values).any()
    assert not any(name.startswith(("SIM_", "SIH_")) for name in recording.parameters)


@pytest.fixture
def read(tmp_path, capfd):
    """Reads bytes or a path, and holds every reading to the rules: well formed, and nothing printed."""

    def reader(content):
        path = content
        if isinstance(content, bytes):
            path = tmp_path / "flight.dat"
            path.write_bytes(content)
        capfd.readouterr()
        runs = formats.read(path)
        assert capfd.readouterr() == ("", "")
        for run in runs:
            assert_well_formed(run)
        return runs

    return reader


@pytest.fixture
def unpacked(shared, tmp_path):
    """A shared log as a plain file, for libraries that open no other."""

    def unpack(name):
        content = (shared / name).read_bytes()
        path = tmp_path / name.rpartition("/")[2].removesuffix(".xz")
        path.write_bytes(lzma.decompress(content) if name.endswith(".xz") else content)
        return path

    return unpack
