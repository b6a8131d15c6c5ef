from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.network import logs
from benchmarks.network.logs import READ_REGISTER, WRITE_COIL, capture, from_bytes, request
from selfright.core.errors import InputError
from selfright.core.modelfile import read_model
from selfright.formats.connections import read_connections
from selfright.network import episodes, model
from selfright.network.kernel_mlp import kernel
from selfright.sim import traffic


def log(seed, hours, attacks=(), labelled=False):
    return from_bytes(traffic.zeek_log(traffic.traffic(seed, hours, attacks), labelled))


def reloaded(learned, folder):
    learned.save(folder / "model")
    return model.from_file(folder / "model", *read_model(folder / "model"))


@pytest.fixture(scope="module")
def habits():
    return model.learn([log(0, 8)])


@pytest.fixture(scope="module")
def attacked():
    return log(1, 4, traffic.ATTACKS)


@pytest.fixture(scope="module")
def kdd(shared):
    return read_connections(shared / "data/nsl-kdd/small-training-set.csv")


@pytest.mark.parametrize("seed", [2, 3])
def test_ordinary_traffic_is_quiet(habits, seed):
    day = log(seed, 12)
    assert habits.check(day).findings == model.check_alone(day).findings == ()


def test_each_attack_is_one_finding(habits, attacked, tmp_path):
    findings = reloaded(habits, tmp_path).check(attacked).findings
    headlines = ["Port scan", "Sweep", "New conversation", "New Modbus master", "Large upload", "Flood"]
    assert [finding.message.split(" from ")[0] for finding in findings] == headlines
    assert [finding.culprit for finding in findings] == ["probe", "probe", *["unknown"] * 3, "dos"]
    flood, truth = findings[-1], attacked.frame.filter(target_port=80, target=traffic.PLCS[0])
    assert (flood.start, flood.end, flood.details["count"]) == (truth["time"].min(), truth["time"].max(), 14_000)
    assert flood.details["rule"].endswith(f"ip saddr {traffic.INTRUDER} ip daddr {traffic.PLCS[0]} tcp dport 80 drop")


@pytest.mark.parametrize("rows", [997, 5003])
def test_batches_give_the_scores_and_findings_of_the_file(habits, attacked, rows):
    whole, live, scores, findings = habits.guard("log"), habits.guard("log"), [], []
    for batch in attacked.frame.iter_slices(rows):
        findings += live.step(batch)
        scores.append(live.scores)
    assert findings + live.finish() == whole.step(attacked.frame) + whole.finish()
    assert_frame_equal(pl.concat(scores), whole.scores)


def test_a_flood_from_many_sources_is_one_finding_with_a_rate_limit(habits, attacked):
    flood = attacked.frame.filter(target_port=80, target=traffic.PLCS[0])
    flood = flood.with_columns(
        source=pl.format("10.9.{}.{}", pl.int_range(pl.len()) // 250, pl.int_range(pl.len()) % 250)
    )
    (finding,) = habits.check(replace(attacked, frame=flood)).findings
    assert finding.culprit == "dos"
    assert "limit rate" in finding.details["rule"]


def test_incidents_beyond_the_limit_are_told_as_one(habits, attacked, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_OPEN", 1)
    together = attacked.frame.with_columns(time=traffic.START_S + pl.col("time") % 600)
    assert len(habits.check(replace(attacked, frame=together)).findings) == 2


def test_attacks_in_the_training_log_do_not_become_habits(attacked):
    learned = model.learn([log(0, 8, ("scan", "sweep", "flood"))])
    assert traffic.INTRUDER in learned.warnings[0]
    assert len(learned.check(attacked).alarms) == 6


def test_the_users_own_labels_name_the_attacks_and_are_never_evidence(attacked):
    learned = model.learn([log(0, 4, ("scan", "flood"), labelled=True)])
    result = learned.check(attacked)
    assert (result.findings[0].culprit, result.findings[-1].culprit) == ("scan", "flood")
    assert set(result.scores["culprit"]) == {"normal", "scan", "flood"}
    assert_frame_equal(learned.check(log(1, 4, traffic.ATTACKS, labelled=True)).scores, result.scores)


@pytest.mark.parametrize("method", model.METHODS)
def test_kdd_classes_are_learned_and_survive_the_file(kdd, method, tmp_path):
    learned, rest = (
        model.learn([replace(kdd, frame=kdd.frame[:700])], method=method),
        replace(kdd, frame=kdd.frame[700:]),
    )
    scores = reloaded(learned, tmp_path).check(rest).scores
    assert_frame_equal(scores, learned.check(rest).scores)
    assert (scores["culprit"] == rest.frame["label"]).mean() > 0.9


def test_novelty_alone_finds_kdd_attacks_at_the_rate_asked_for(shared, kdd):
    normal = read_connections(shared / "data/nsl-kdd/KDDTrain+.txt.xz").frame.filter(label="normal")
    unlabelled = replace(kdd, frame=normal[:8000].with_columns(label=pl.lit(None, pl.String)))
    learned = model.learn([unlabelled], false_alarms=0.05)
    assert learned.check(replace(kdd, frame=normal[-8000:])).scores["alarm"].mean() == pytest.approx(0.05, abs=0.015)
    scores = learned.check(replace(kdd, frame=kdd.frame.filter(pl.col("label") != "normal"))).scores
    assert scores["alarm"].mean() > 0.85
    assert set(scores["culprit"].drop_nulls()) == {"unknown"}


def test_the_kernel_is_a_gaussian_times_a_polynomial():
    value = kernel(np.array([[1.0, 2.0]]), np.array([[0.0, 1.0]]), sigma=2)
    assert value.item() == pytest.approx(np.exp(-2 / 8) * (1 + 2) ** 2)


def test_wrong_input_is_refused_with_the_reason(habits, attacked, kdd):
    for job, words in (
        (lambda: habits.check(kdd), "holds the 41 features of KDD records, but the model learned flows"),
        (lambda: model.learn([attacked, kdd]), "learn a model from each"),
        (lambda: model.learn([attacked], method="kernel-mlp"), "needs connections labelled as attacks"),
        (lambda: model.learn([attacked], method="rnn"), "no method for connections"),
        (lambda: model.learn([replace(attacked, frame=attacked.frame[:3])]), "only 3 normal"),
        (lambda: model.from_file("model", {}, {"features": "flows", "method": "default", "classes": []}), "damaged"),
    ):
        with pytest.raises(InputError, match=words):
            job()


@pytest.mark.parametrize("name", ["ModbusTCP.pcap.xz", "modbus_test.pcap", "modbus_test_2.pcap"])
def test_modbus_captures_are_quiet_until_a_new_master_or_a_first_write(shared, name):
    assert logs.modbus_trial(shared / "data/network/modbus" / name) == (0, True, True)


def test_a_modbus_connection_may_outlast_the_training_log(habits):
    day = log(2, 1)
    longer = pl.col("sent_bytes", "received_bytes") * pl.when(pl.col("target_port") == 502).then(1e5).otherwise(1)
    assert habits.check(replace(day, frame=day.frame.with_columns(longer))).findings == ()


def test_a_first_read_is_only_a_note():
    def polls(payload):
        return from_bytes(capture([(i, request("10.0.0.1", "10.0.0.2", payload, 12 * i)) for i in range(20)]))

    result = model.learn([polls(WRITE_COIL)]).check(polls(READ_REGISTER))
    assert [finding.severity for finding in result.findings] == ["note"]
    assert not result.scores["alarm"].any()


@pytest.mark.parametrize(
    ("source", "payload", "severities"),
    [
        ("10.0.0.1", READ_REGISTER, []),
        ("10.0.0.1", WRITE_COIL, ["note"]),
        ("10.0.0.9", READ_REGISTER, ["note"]),
        ("10.0.0.9", WRITE_COIL, ["alarm"]),
    ],
)
def test_with_no_model_only_a_newcomer_that_writes_is_an_alarm(source, payload, severities):
    polls = [(i, request("10.0.0.1", "10.0.0.2", READ_REGISTER, 12 * i)) for i in range(150)]
    result = model.check_alone(from_bytes(capture([*polls, (150, request(source, "10.0.0.2", payload, 1800))])))
    assert [finding.severity for finding in result.findings] == severities


def test_a_real_port_scan_is_found_with_no_model(shared):
    (finding,) = model.check_alone(read_connections(shared / "data/network/zeek/portscan_json.conn.log")).findings
    assert (finding.culprit, finding.details["sources"]) == ("probe", ["192.168.1.9"])
