"""Past a limit, a flight log is refused in one line, with little memory."""

import gzip
import lzma
import os
import tracemalloc

import numpy as np
import pytest

from selfright import formats
from selfright.core.errors import InputError
from selfright.formats import unpacking
from selfright.formats.flight import limits
from tests.formats.builders import Dataflash, Telemetry, Ulog

YEAR_S = 365 * 86_400


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refuse(path, cause):
    with pytest.raises(InputError, match=rf"^{path}: [^\n]*{cause}[^\n]*; [^\n]+$"):
        formats.read(path)


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: lzma.compress(content, preset=0)], ids=["gz", "xz"])
def test_a_small_archive_of_many_gigabytes_is_refused_early(tmp_path, pack):
    path = tmp_path / "flight.BIN"
    path.write_bytes(pack(Dataflash().fly(1, 40).binary()) + pack(bytes(2**23)) * 1024)  # 8 GiB
    assert peak_bytes(lambda: refuse(path, "200 times its size")) < 120e6


def test_a_huge_file_is_refused_unread(tmp_path):
    path = tmp_path / "flight.BIN"
    path.write_bytes(Dataflash().fly(1, 40).binary())
    os.truncate(path, unpacking.LARGEST_BYTES + 1)
    assert peak_bytes(lambda: refuse(path, "limit of 2 GiB")) < 5e6


def test_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "LARGEST_BYTES", 10_000)
    (tmp_path / "flight.BIN").write_bytes(gzip.compress(Dataflash().fly(1, 40).binary()))
    refuse(tmp_path / "flight.BIN", "larger than the limit")


def repeated(log, times, add):
    for number in range(times):
        add(log, number)
    return log


def spoiled(parts, times):
    return b"".join(parts[:-times]) + b"".join(part + b"?DD?\n" for part in parts[-times:])


def text_lines(log):
    return [f"{line}\n".encode() for line in log.lines]


# Each makes a log that holds about this many of what is limited.
LOGS = {
    "RUNS bin": lambda n: repeated(Dataflash(), n, lambda log, _: log.fly(1, 6, 2)).binary(),
    "RUNS joined": lambda n: Dataflash().fly(1, 6).binary() * n,
    "RUNS ulg": lambda n: repeated(Ulog(), n, lambda log, _: log.fly(1, 6)).binary(),
    "RUNS tlog": lambda n: repeated(Telemetry(), n, lambda log, k: log.fly([1000, 1100], (k + 1, 1))).binary(),
    "SENDERS tlog": lambda n: repeated(
        Telemetry().fly([1000, 1100]), n, lambda log, k: log.heartbeat((9, k + 2), type=6)
    ).binary(),
    "DEFINITIONS bin": lambda n: Dataflash(**{f"X{k}": ("B", "A") for k in range(n - 8)}).fly(1, 2).binary(),
    "DEFINITIONS text": lambda n: Dataflash(**{f"X{k}": ("B", "A") for k in range(n - 8)}).fly(1, 2).text().encode(),
    "SUBSCRIPTIONS ulg": lambda n: Ulog(**{f"topic{k}": "float x" for k in range(n)}).fly(1, 2).binary(),
    "FIELDS ulg": lambda n: Ulog(vehicle_attitude=f"float[{n}] q").fly(1, 2).binary(),
    "EVENTS bin": lambda n: repeated(Dataflash().fly(1, 2), n, lambda log, _: log.add("MSG", 2e6, "Hello")).binary(),
    "EVENTS ulg": lambda n: repeated(Ulog().fly(1, 2), n, lambda log, _: log.say(2, 6, "Hello")).binary(),
    "EVENTS tlog": lambda n: repeated(Telemetry().fly([1000, 1100]), n, lambda log, _: log.add("STATUSTEXT")).binary(),
    "DAMAGE bin": lambda n: spoiled(Dataflash().fly(1, 9).records, n),
    "DAMAGE text": lambda n: spoiled(text_lines(Dataflash().fly(1, 9)), n),
    "DAMAGE ulg": lambda n: Ulog().fly(1, 9).binary() + b"D" * n,
    "DAMAGE tlog": lambda n: spoiled(Telemetry().fly(range(1000, 9000, 100)).packets, n),
}


@pytest.mark.parametrize("case", LOGS)
def test_each_count_is_limited(tmp_path, monkeypatch, case):
    name, path = case.split()[0], tmp_path / "flight"
    limit = getattr(limits, name)._replace(most=20)
    monkeypatch.setattr(limits, name, limit)
    path.write_bytes(LOGS[case](12))
    assert formats.read(path)
    path.write_bytes(LOGS[case](30))
    refuse(path, f"limit of 20 {limit.what}")


def test_only_time_with_samples_counts_towards_the_duration(tmp_path):
    path = tmp_path / "flight.BIN"
    path.write_bytes(Dataflash().fly(1, 11).fly(9 * YEAR_S, 9 * YEAR_S + 10).binary())
    (run,) = formats.read(path)
    assert len(run.first("gyro")) == 200 and run.span_s[1] > 9 * YEAR_S
    path.write_bytes(Dataflash().fly(2, 25 * 3600, 0.5).binary())
    refuse(path, "limit of 24 hours")


def test_topics_that_multiply_each_other_are_left_out(read):
    nested = {f"level{k}": ";".join(f"level{k + 1} part{i}" for i in range(100)) for k in range(6)}
    (run,) = read(Ulog(vehicle_attitude="level0 all", level6="float x", **nested).fly(1, 2).binary())  # 10^12 fields
    assert len(run.first("gyro")) == 10


def test_an_endless_line_is_damage_and_takes_no_memory(tmp_path):
    path, lines = tmp_path / "flight.log", text_lines(Dataflash().fly(1, 9))
    path.write_bytes(b"".join([*lines[:-40], b"MSG, 5000000, " + b"x" * 10**7 + b"\n", *lines[-40:]]))
    (run,) = formats.read(path)
    assert len(run.first("gyro")) == 80 and ["10,000,015 bytes" in defect.text for defect in run.defects] == [True]
    assert peak_bytes(lambda: formats.read(path)) < 1.5 * 10**7


def test_a_text_log_takes_a_few_times_its_size(tmp_path):
    path = tmp_path / "flight.log"
    size = path.write_bytes(Dataflash().fly(1, 1001).text().encode())
    np.median([0.0])  # imports a part of NumPy
    assert peak_bytes(lambda: formats.read(path)) < 8 * size
