"""What an analyst would run without selfright, as a whole process: `python peer.py learn|check LOG MODEL`.

A Zeek log goes to an isolation forest, which needs no labels either. KDD records go to a random forest, the best of
the rivals. Both are read by pandas and have scikit-learn's default settings.
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest, RandomForestClassifier

ZEEK_NUMBERS = ["id.resp_p", "duration", "orig_ip_bytes", "resp_ip_bytes", "orig_pkts", "resp_pkts"]
ZEEK_WORDS = ["proto", "conn_state"]
KDD_FEATURES = 41


def _read(log: Path) -> tuple[pd.DataFrame, pd.Series | None]:
    with log.open() as file:
        header = next((line for line in file.readlines(2**12) if line.startswith("#fields")), None)
    if header is None:
        table = pd.read_csv(log, header=None).rename(columns=str)
        return table.iloc[:, :KDD_FEATURES], table[str(KDD_FEATURES)]
    names, wanted = header.split()[1:], ZEEK_NUMBERS + ZEEK_WORDS
    return pd.read_csv(log, sep="\t", comment="#", names=names, usecols=wanted, na_values="-"), None


def _encoded(log: Path) -> tuple[pd.DataFrame, pd.Series | None]:
    """The features, and the labels if there are any."""
    features, labels = _read(log)
    numbers = features.select_dtypes("number").columns
    features[numbers] = np.log1p(features[numbers].fillna(0))
    return pd.get_dummies(features), labels


def learn(log: Path, model: Path) -> None:
    x, labels = _encoded(log)
    forest = IsolationForest(random_state=0) if labels is None else RandomForestClassifier(random_state=0)
    joblib.dump(forest.fit(x, labels), model)


def check(log: Path, model: Path) -> None:
    """`model` is a pickle, so give only what `learn` wrote."""
    forest, (x, _) = joblib.load(model), _encoded(log)
    print(pd.Series(forest.predict(x.reindex(columns=forest.feature_names_in_, fill_value=0))).value_counts())


if __name__ == "__main__":
    {"learn": learn, "check": check}[sys.argv[1]](*map(Path, sys.argv[2:]))
