import csv
import gzip
import io
import json
import random
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import selfright
from selfright.core.errors import InputError
from selfright.formats.connections import looks_like_connections, read_connections, text
from selfright.formats.unpacking import chunks
from selfright.network.model import check_alone
from selfright.sim import traffic

FIELDS = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration conn_state orig_pkts orig_ip_bytes tunnel"
TABS = (
    "#fields\t"
    + "\t".join(FIELDS.split())
    + "\n1700000000.25\tC1\t::\t546\tFF02::1:2\t547\tudp\t-\tS0\t1\t-\t(empty)\n"
)
RECORD = {"ts": 1700000000.25, "id.orig_h": "::", "id.orig_p": 546, "id.resp_h": "ff02::1:2", "id.resp_p": 547}
RECORD |= {"proto": "udp", "conn_state": "S0", "orig_pkts": 1}
KDD = "0,tcp,http,SF,181,5450" + ",0" * 16 + ",8,8" + ",0.25" * 17


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_connections(tmp_path / "log", **options)

    return read


@pytest.mark.parametrize("ts", [1700000000.25, 1700000000250, "2023-11-14T22:13:20.250000Z", "2023-11-14 22:13:20.25"])
def test_unset_fields_read_the_same_from_tabs_and_json(read, ts):
    tabs, lines = read(TABS), read(json.dumps(RECORD | {"ts": ts}))
    assert tabs.frame.row(0) == (1700000000.25, "::", 546, "ff02::1:2", 547, "udp", False, 0, 0, 0, 1, 0, None, None)
    assert_frame_equal(tabs.frame, lines.frame)
    assert_frame_equal(check_alone(tabs).scores, check_alone(lines).scores)


@pytest.mark.parametrize(
    "changes",
    [
        {"\n": "\r"},
        {"\t": ","},
        {"\t": ";", ".25": ",25"},
        {"546": "546.0"},
        {"546": "5\u202f46"},
        {"#fields\t": "", "udp": " UDP"},
    ],
)
def test_a_log_saved_by_a_spreadsheet_reads_the_same(read, changes):
    content = TABS
    for old, new in changes.items():
        content = content.replace(old, new)
    assert_frame_equal(read(content).frame, read(TABS).frame)


def test_joined_logs_follow_each_header_in_any_batches(read, monkeypatch):
    rows = traffic.traffic(0, 0.2)
    joined = traffic.zeek_log(rows[:100]) + traffic.zeek_log(rows[100:].select(reversed(rows.columns)))
    whole = read(traffic.zeek_log(rows)).frame
    assert whole["source"].to_list() == rows["id.orig_h"].to_list()
    assert_frame_equal(read(gzip.compress(b"\xef\xbb\xbf" + joined.replace(b"\n", b"\r\n\r\n"))).frame, whole)
    monkeypatch.setattr(text, "BATCH_BYTES", 500)
    pieces = [joined[start : start + 97] for start in range(0, len(joined), 97)]
    assert_frame_equal(pl.concat(text.TextLog("log").read(pieces)), whole)


@pytest.mark.parametrize("good", [TABS, json.dumps(RECORD) + "\n", KDD + ",normal\n"])
def test_a_cut_line_is_left_out_and_counted(read, good):
    last = good.splitlines(keepends=True)[-1]
    log = read(good + last[:30] + "\n" + last)
    assert len(log) == 2
    assert log.defects == ("1 line is cut off or damaged, and left out",)


@pytest.mark.parametrize(
    ("tail", "label"), [("", None), (",smurf.", "dos"), (",NORMAL,21", "normal"), (",anomaly", "anomaly")]
)
def test_kdd_has_41_features_and_never_the_difficulty(read, tail, label):
    frame = read(KDD + tail).frame
    assert (frame.width, frame["label"][0], frame["dst_bytes"][0], frame[0, 40]) == (43, label, 5450, 0.25)
    assert_frame_equal(read("Export\n\n" + (KDD + tail).replace(",", ";").replace("0.25", "0,25")).frame, frame)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not a connection log"),
        (TABS.encode("utf-16"), "in UTF-16; save it as UTF-8"),
        (json.dumps([RECORD], indent=1), "one on each line"),
        (TABS.replace("1700000000.25", "1,700,000,000.25"), "grouped digits"),
        (TABS.replace("S0\t1\t-", "S0\t1\t5,450") * 3, "such as 5.450 are not whole"),
        (f"{KDD}\n".replace("5450", '"5,450"') * 3, "such as 5.450 are not whole"),
        (TABS.replace("tunnel", "a\t" * 1000), "limit of 1,000 fields"),
        pytest.param(TABS + "x" * (2**24 + 1), "longer than 16 MiB", id="long line"),
        ("time,level\n1,2\n", "not a connection log"),
        ("#fields\tts\tuid\tquery\n1\tC\tx\n", "give Zeek's conn.log"),
        (TABS.splitlines()[0], "holds no connection"),
        ('{"timestamp":"x","event_type":"alert"}', "holds no connection"),
    ],
)
def test_other_files_are_refused_with_the_cause(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


@pytest.mark.parametrize("content", [TABS, json.dumps(RECORD)])
def test_a_missing_label_field_is_named(read, content):
    with pytest.raises(InputError, match=r"no field 'verdict'.*conn_state"):
        read(content, label="verdict")


@pytest.mark.parametrize(
    ("name", "rows", "labels"),
    [
        ("network/zeek/iot23_34-1.conn.log.labeled.xz", 23_145, {"normal": 1923, "Malicious": 21_222}),
        ("network/zeek/ctu-sme-11.conn.log.labeled", 766, {"normal": 44, "Malicious": 719}),
        ("network/zeek/mixed_tsv.conn.log", 141, {}),
        ("network/zeek/mixed_json.conn.log", 576, {}),
        ("network/suricata/eve.json.xz", 3512, {}),
        ("nsl-kdd/small-training-set.csv", 1011, {"normal": 516, "dos": 380, "probe": 91, "r2l": 13, "u2r": 11}),
    ],
)
def test_real_logs_give_their_published_counts(shared, name, rows, labels):
    log = read_connections(shared / "data" / name)
    assert looks_like_connections(shared / "data" / name)
    assert (len(log), log.defects) == (rows, ())
    assert dict(log.frame["label"].drop_nulls().value_counts().rows()) == labels


def test_a_detailed_label_names_the_attacks(shared):
    log = read_connections(shared / "data/network/zeek/iot23_34-1.conn.log.labeled.xz", label="detailed-label")
    assert sorted(log.frame["label"].value_counts()["count"]) == [122, 1923, 6706, 14_394]


def test_suricata_counts_a_reset_as_no_answer(read):
    def event(flags):
        flow = {"start": "2021-06-07T03:00:00.5+0200", "end": "2021-06-07T03:00:02.5+0200", "pkts_toclient": 2}
        ends = {"src_ip": "10.0.0.1", "src_port": 5, "dest_ip": "10.0.0.2", "dest_port": 80, "proto": "TCP"}
        return json.dumps({"timestamp": "", "event_type": "flow", **ends, "flow": flow, "tcp": {"tcp_flags_tc": flags}})

    frame = read(f"{event('14')}\n{event('1e')}").frame
    assert frame.select("time", "duration_s", "answered").rows() == [(1623027600.5, 2, False), (1623027600.5, 2, True)]


@pytest.mark.parametrize(
    "name",
    [
        *("network/zeek/mixed_tsv.conn.log", "network/zeek/portscan_json.conn.log", "network/suricata/eve.json.xz"),
        *("nsl-kdd/small-training-set.csv", "network/modbus/modbus_test.pcap"),
    ],
)
def test_damage_is_survived_or_refused(shared, read, name):
    clean, chance = (
        b"".join(chunks(shared / "data" / name))[-12_000 if "eve" in name else 0 :][:12_000],
        random.Random(0),
    )
    for _ in range(15):
        content = bytearray(clean)
        for _ in range(chance.choice([1, 10, 100])):
            place = chance.randrange(len(content))
            content[place : place + chance.randrange(3)] = chance.choice(
                [b"", b"\xff", b"\t", b'"', b"e99", b"-", b"["]
            )
        try:
            log = read(bytes(content))
        except InputError as error:
            assert "\n" not in str(error)
        else:
            result = check_alone(log)
            assert len(result.scores) == len(log)
            assert result.scores["score"].is_finite().all()
            json.dumps([finding.to_json() for finding in result.findings], allow_nan=False)


def test_telling_a_log_imports_no_library_for_tables_or_packets(tmp_path):
    (tmp_path / "log").write_text(TABS)
    code = "from selfright.formats.kinds import kind_of; import sys; print(kind_of(sys.argv[1]), *sys.modules)"
    kind, *modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "log"], text=True).split()
    assert (kind, {"polars", "dpkt"} & set(modules)) == ("network", set())


def saved_by_csv(rows, draw):
    """With an index and an extra column whose cells hold separators, as pandas and spreadsheets write it."""
    names, file = draw.sample([*rows[0], "my note"], len(rows[0]) + 1), io.StringIO()
    style = {"delimiter": draw.choice(",;\t|"), "quoting": draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    writer = csv.writer(file, lineterminator=draw.choice(["\n", "\r\n", "\r"]), **style)
    writer.writerows([["Export"], [], ["", *names]])
    for index, row in enumerate(rows):
        writer.writerow([index, *(row.get(name, draw.choice(["", "ssl,http", 'a;"b"\t|'])) for name in names)])
    return file.getvalue()


def saved_by_json(rows, draw):
    spelled, value = draw.choice(["id.", "id_"]), draw.choice([str, lambda each: each])
    lines = [json.dumps({name.replace("id.", spelled): value(each) for name, each in row.items()}) for row in rows]
    return draw.choice(["\n".join(lines), "[\n" + ",\n".join(lines) + "\n]"])


@pytest.mark.parametrize("save", [saved_by_csv, saved_by_json])
def test_whatever_the_standard_library_writes_is_read_back(read, save):
    rows = traffic.traffic(0, 0.02).drop("label")
    pairs = {"time": "ts", "source": "id.orig_h", "target_port": "id.resp_p", "received_bytes": "resp_ip_bytes"}
    for seed in range(20):
        log = read(save(rows.to_dicts(), random.Random(seed)))
        assert (log.frame.select(list(pairs)).rows(), log.defects) == (rows.select(pairs.values()).rows(), ())


@pytest.mark.parametrize("good", [TABS, json.dumps(RECORD) + "\n", KDD + "\n"])
@pytest.mark.parametrize(
    "bad",
    ['"', "1\n" * 5000, '{"ts":' + "[" * 10**5 + "]" * 10**5 + "}", KDD.replace("http", "x" * 65)],
    ids=["quote", "short", "deep", "long word"],
)
def test_a_line_that_is_no_record_costs_no_other(read, good, bad):
    last = good.splitlines(keepends=True)[-1]
    assert len(read(f"{good}{bad}\n{last}\0\0\0{last}")) == 3


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(InputError, match="limit of 2 GiB"):
        read_connections(tmp_path / "log")


def test_a_frame_with_zeeks_columns_or_with_dates_reads_as_its_log(read):
    rows = traffic.traffic(0, 0.02).with_columns(pl.col("ts", "duration").round())
    log = read(traffic.zeek_log(rows, labelled=True)).frame
    dated = rows.with_columns(pl.from_epoch(pl.col("ts").cast(pl.Int64)), duration=pl.duration(seconds="duration"))
    for frame in (rows, dated, log.with_columns(time=dated["ts"])):
        assert_frame_equal(selfright.read(frame)[0].frame, log)


@pytest.mark.parametrize(
    ("name", "value"),
    [("time", None), ("time", -1), ("sent_bytes", float("nan")), ("target_port", "http"), ("source", None)],
)
def test_a_frame_with_a_gap_is_refused(read, name, value):
    with pytest.raises(InputError, match=f"{name} is {value!r} in row 1"):
        selfright.check(read(TABS).frame.with_columns(pl.lit(value).alias(name)))


def zeek_flows(state, source_port, target_ports):
    record = RECORD | {"id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "proto": "tcp", "conn_state": state}
    ends = ({"id.orig_p": source_port, "id.resp_p": port, "orig_ip_bytes": 70} for port in target_ports)
    return "\n".join(json.dumps(record | each) for each in ends)


def suricata_flows(protocol, source_port, target_ports, state, flags=None):
    """One packet each way."""
    flow = {"start": "2021-06-07T03:00:00", "end": "2021-06-07T03:00:01", "state": state}
    flow |= {"pkts_toserver": 1, "pkts_toclient": 1, "bytes_toserver": 84, "bytes_toclient": 112}
    event = {"timestamp": "", "event_type": "flow", "src_ip": "10.0.0.1", "dest_ip": "10.0.0.2", "flow": flow}
    event |= {"tcp": {"tcp_flags_ts": flags[0], "tcp_flags_tc": flags[1]}} if flags else {}
    ends = ({"proto": protocol, "src_port": source_port, "dest_port": port} for port in target_ports)
    return "\n".join(json.dumps(event | each) for each in ends)


@pytest.mark.parametrize(("server", "first"), [(102, 49_152), (502, 1025), (4840, 40_000), (44_818, 2000)])
def test_a_servers_late_answers_are_no_scan(read, server, first):
    clients = range(first, first + 50)
    logs = [zeek_flows(state, server, clients) for state in ("RSTOS0", "OTH", "SH")]
    for log in map(read, [*logs, suricata_flows("TCP", server, clients, "new", ("00", "00"))]):
        assert check_alone(log).findings == ()
        ends = log.frame.select("source", "source_port", "target", "target_port", "received_bytes")
        assert ends.row(0) == ("10.0.0.2", first, "10.0.0.1", server, 70)


@pytest.mark.parametrize(
    ("state", "source_port", "first"), [("S0", 53, 49_152), ("SH", 53, 100), ("OTH", 40_000, 45_000)]
)
def test_a_scan_from_a_services_port_or_without_syn_is_still_found(read, state, source_port, first):
    (alarm,) = check_alone(read(zeek_flows(state, source_port, range(first, first + 50)))).alarms
    assert (alarm.culprit, alarm.details["sources"]) == ("probe", ["10.0.0.1"])


@pytest.mark.parametrize(("protocol", "refusal", "answer"), [("UDP", None, None), ("TCP", ("02", "00"), ("1b", "1b"))])
def test_suricata_counts_an_icmp_refusal_as_no_answer_and_sizes_without_ethernet(read, protocol, refusal, answer):
    refused = read(suricata_flows(protocol, 50_000, range(1, 201), "new", refusal))
    answered = read(suricata_flows(protocol, 50_000, range(1, 201), "established", answer))
    assert [[alarm.culprit for alarm in check_alone(log).alarms] for log in (refused, answered)] == [["probe"], []]
    assert [log.frame.select("sent_bytes", "received_bytes").row(0) for log in (refused, answered)] == [
        (70, 0),
        (70, 98),
    ]


def test_a_damaged_line_is_a_loss(read):
    assert [lost.message for lost in check_alone(read(TABS + "17000\n")).losses] == [
        "1 line is cut off or damaged, and left out"
    ]
