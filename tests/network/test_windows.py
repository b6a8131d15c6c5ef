import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from selfright.network import windows
from selfright.network.windows import COUNTS, Windows


def disordered(seed, rows=300):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "time": 1000 + np.arange(rows) * 4.0 - random.exponential(100, rows),
            "source": random.choice(["10.0.0.1", "10.0.0.2"], rows),
            "target": random.choice(["10.0.0.1", "10.0.0.2", "10.0.0.3"], rows),
            "source_port": 50_000,
            "target_port": random.integers(1, 7, rows),
            "protocol": "tcp",
            "answered": random.random(rows) < 0.3,
            "function": None,
        }
    )


@pytest.mark.parametrize("name", COUNTS)
def test_counts_agree_with_counting_one_by_one(name):
    rows, count = Windows().add(disordered(0).sort("time") if COUNTS[name].distinct else disordered(0)), COUNTS[name]
    counted = (rows.filter("failed") if count.failed_only else rows).to_dicts()
    for index, row in enumerate(counted):
        window = [
            other
            for other in counted[: index + 1]
            if all(other[key] == row[key] for key in count.per)
            and 0 <= row["time"] // count.slot_s - other["time"] // count.slot_s <= 1
        ]
        assert row[name] == len({other[count.distinct] for other in window} if count.distinct else window)
        assert row[f"{name}_since"] in [other["time"] for other in window]


@pytest.mark.parametrize("seed", range(4))
def test_batching_changes_nothing_even_as_rows_are_forgotten(seed, monkeypatch):
    monkeypatch.setattr(windows, "BLOCK_ROWS", 64)
    frame, live = disordered(seed), Windows()
    assert_frame_equal(pl.concat(map(live.add, frame.iter_slices(7 + 11 * seed))), Windows().add(frame))


def test_replies_and_broadcasts_are_not_failures():
    frame = disordered(0, 3).with_columns(
        answered=False,
        protocol=pl.lit("udp"),
        target=pl.Series(["10.0.0.2", "239.255.255.250", "10.0.0.2"]),
        source_port=pl.Series([53, 50_000, 50_000]),
        target_port=pl.Series([40_000, 1900, 40_000]),
    )
    described = Windows().add(frame).select("service", "failed").rows()
    assert described == [("udp/53", False), ("udp/1900", False), ("udp/dynamic", True)]
