import lightgbm
import numpy as np
import pytest

from selfright.network import tree_tables


@pytest.mark.parametrize(("seed", "rows"), [(0, 3000), (1, 3000), (2, 4)])
def test_the_tables_give_lightgbms_own_scores(seed, rows):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.integers(12, size=4000), random.integers(4, size=4000) / 3, random.random((4000, 3))])
    x = x.astype(np.float32)
    y = np.isin(x[:, 0], [1, 4, 5, 9]) ^ (x[:, 1] + x[:, 2] * x[:, 3] > random.random(4000) + 0.2)
    settings = {"objective": "binary", "num_leaves": tree_tables.MAX_LEAVES, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x[:rows], y[:rows], categorical_feature=[0]), 10)
    tables = tree_tables.tables([tree["tree_structure"] for tree in booster.dump_model()["tree_info"]], x.shape[1])
    x[-100:, 0], x[-200:-100, 1:] = 12, 7  # a word never seen, and numbers beyond the training's
    assert tree_tables.total(tables, x) == pytest.approx(booster.predict(x, raw_score=True, num_threads=1), abs=1e-12)
