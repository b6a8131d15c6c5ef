"""The files that the manual's examples take for granted, made small by our simulators."""

import shutil
from datetime import datetime

import polars as pl

import selfright
from selfright.sim import canal, traffic
from selfright.sim.canal.memory import tag_map

SHORT_FLIGHT = {"mission": "polygon", "length_m": 100}
LOCK_STARTS = datetime(2030, 1, 31, 13, 50)  # before the --since in alarms.md
MISSION = """QGC WPL 110
0\t1\t0\t16\t0\t0\t0\t0\t47.0000\t8.0000\t400\t1
1\t0\t3\t16\t0\t0\t0\t0\t47.0003\t8.0000\t20\t1
2\t0\t3\t16\t0\t0\t0\t0\t47.0003\t8.0004\t20\t1
"""
# The first of each is made, and the rest are copies.
NAMES = {
    "clean flight": ["flights/20270102T101500.000000.tlog", "logs/monday.tlog"],
    "attacked flight": ["flight.BIN", "flight.bin", "odd.tlog"],
    "vehicle model": ["copter.model", "quad.model", "piper.model"],
    "clean table": ["last-month.csv", "recordings/plant.csv", "recorded/plant.csv"],
    "attacked table": ["this-week.csv"],
    "plant model": ["plant.model"],
    "clean traffic": ["last-week/conn.log"],
    "attacked traffic": ["conn.log", "today/conn.log"],
    "network model": ["net.model"],
    "tag map": ["tags.toml"],
    "parameters": ["tune.param"],
    "mission": ["field.waypoints"],
}


def furnish(folder):
    path = {what: folder / names[0] for what, names in NAMES.items()}
    for names in NAMES.values():
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)

    selfright.simulate(seed=1, **SHORT_FLIGHT).write_tlog(path["clean flight"])
    selfright.simulate(seed=2, attacks=["gps:step=20,at=25"], **SHORT_FLIGHT).write_tlog(path["attacked flight"])
    _export(canal.simulate(1800, seed=1)).write_csv(path["clean table"])
    _export(canal.simulate(300, attacks=["L2:offset=-2,at=200"], seed=2)).write_csv(path["attacked table"])
    path["clean traffic"].write_bytes(traffic.zeek_log(traffic.traffic(0, 2)))
    path["attacked traffic"].write_bytes(traffic.zeek_log(traffic.traffic(1, 1, ["scan"], day=1)))
    for machine, what in {"vehicle": "flight", "plant": "table", "network": "traffic"}.items():
        selfright.learn(path[f"clean {what}"]).save(path[f"{machine} model"])
    path["tag map"].write_text(tag_map())
    path["parameters"].write_text("ATC_RAT_RLL_P,0.45\nATC_RAT_RLL_D,0.04\nRTL_ALT,3000\n")
    path["mission"].write_text(MISSION)

    for first, *others in NAMES.values():
        for name in others:
            shutil.copy(folder / first, folder / name)


def _export(run):
    time = pl.first()
    return run.frame.with_columns(time - time.min() + LOCK_STARTS, Shift=pl.lit("early"))
