import numpy as np
import polars as pl
import pytest

from selfright.network import episodes
from selfright.network.episodes import Episodes


@pytest.mark.parametrize("most_open", [2, 500])
@pytest.mark.parametrize("seed", range(3))
def test_rows_taken_together_give_the_incidents_of_rows_taken_one_by_one(seed, most_open, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_OPEN", most_open)
    random, count = np.random.default_rng(seed), 120
    words = {"source": "abc", "target": "xyz", "service": "pq", "reason": ["ports", "rate", "master"], "culprit": "uv"}
    rows = pl.DataFrame({name: random.choice(list(choices), count) for name, choices in words.items()})
    times = np.cumsum(random.exponential(2, count)) - random.exponential(3, count) + 100
    rows = rows.with_columns(time=times, score=random.integers(1, 4, count).astype(float))

    def told(batches):
        open_ones = Episodes(quiet=10)
        events = (event for batch in batches for event in open_ones.step(batch))
        return [
            (ended, e.count, e.raised, e.last, e.row, e.culprits.most_common(), [*e.sources]) for e, ended in events
        ]

    whole = told([rows])
    assert len(whole) > 5
    assert whole == told(rows.iter_slices(1))


@pytest.mark.parametrize("batch_rows", [7, 1000])
def test_incidents_still_end_after_a_line_that_is_dated_far_ahead(batch_rows, monkeypatch):
    monkeypatch.setattr(episodes, "DOUBTING_ROWS", 20)
    times, reasons = np.arange(200.0), ["rate" if row in (50, 52, 150) else None for row in range(200)]
    times[5] = 9e9
    rows = pl.DataFrame({"time": times, "reason": reasons, "score": 2.0, "culprit": "dos"})
    open_ones = Episodes(quiet=10)
    events = (event for batch in rows.iter_slices(batch_rows) for event in open_ones.step(batch))
    assert [(one.raised, one.last) for one, ended in events if ended] == [(50, 52), (150, 150)]


def test_a_brief_incident_ends_on_time_beside_a_lasting_one():
    heard = {90.2: "early", 95.0: "lasting", 100.0: "lasting", 100.5: "lasting", 101.0: "other", 102.0: "brief"}
    heard |= {109.0: "lasting", 109.5: "other", 113.0: "brief"}
    rows = pl.DataFrame({"time": list(heard), "culprit": list(heard.values()), "reason": "rate", "score": 2.0})
    raised = [one.raised for one, ended in Episodes(quiet=10).step(rows) if not ended]
    assert raised == [90.2, 95, 101, 102, 113]
