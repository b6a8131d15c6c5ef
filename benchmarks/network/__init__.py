"""The network guard on KDD records, a botnet's traffic, Modbus captures and generated traffic, and its speed."""

from pathlib import Path

from benchmarks.network import kdd, logs, speed


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    data = shared / "data"
    return (
        kdd.measure_held_out_types(data, seed, quick)
        | kdd.measure_test_set(data, seed, quick)
        | kdd.measure_table_2(data, seed, quick)
        | logs.measure_generated(seed, quick)
        | logs.measure_labelled(data)
        | logs.measure_modbus(data)
        | speed.measure(seed, quick)
    )
