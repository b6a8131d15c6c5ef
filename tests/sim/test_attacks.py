import math
import random
import subprocess
import sys

import pytest

from selfright.core.errors import InputError
from selfright.sim.attack.attacks import parse_attack


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("gps", {"effect": "drift", "size": 1, "start_s": 45, "end_s": math.inf, "instance": None}),
        ("gps:drift=1,dir=180,at=40", {"direction": (-1, 0, 0), "start_s": 40, "moves_velocity": True}),
        (" GPS: Drift = 2, velocity=No, dir=up, ", {"size": 2, "direction": (0, 0, -1), "moves_velocity": False}),
        ("gyro:step=-0.1,axis=y,at=40s,for=10", {"size": -0.1, "direction": (0, 1, 0), "end_s": 50}),
        ("mag:sine=0.1,hz=3,instance=1", {"part": "compass", "frequency_hz": 3, "instance": 1}),
        ("accel:hz=5", {"effect": "sine", "frequency_hz": 5}),
        ("baro:freeze", {"effect": "freeze"}),
        ("gps:step", {"effect": "step", "size": 20}),
        ("motor:dead", {"effect": "dead", "instance": 1}),
        ("motor:weak=0.3,instance=3", {"size": 0.3, "instance": 3}),
        ("param:atc_rat_rll_p=0.9,ANGLE_MAX=1000", {"parameters": (("ATC_RAT_RLL_P", 0.9), ("ANGLE_MAX", 1000))}),
    ],
)
def test_specs(spec, expected):
    attack = parse_attack(spec)
    for name, value in expected.items():
        assert getattr(attack, name) == (pytest.approx(value) if name == "direction" else value)


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("", "use one of gps"),
        ("lidar", "use one of gps"),
        ("gps:drfit=1", "use one of drift"),
        ("gps:drift=fast", "give a number"),
        ("gps:drift=nan", "give a number"),
        ("gps:drift=1,5", "point for decimals"),
        ("param:ATC_RAT_RLL_P=0,9", "point for decimals"),
        ("gps:step=", "no value"),
        ("gps:dir=nord", "north, n, northeast"),
        ("gyro:step=10deg/s", "-35 to 35 rad/s"),
        ("gps:step=5m/s", "to 1000 m$"),
        ("gps:at=500ms", "to 86400 s"),
        ("gps:for=inf", "to 86400 s"),
        ("gps:for=-5", "from 0.02"),
        ("gps:for=5,every=nan", "give a number"),
        ("gps:every=10", "shorter than every"),
        ("param:ANGLE_MAX=1e999", "give a number"),
        ("gps:step=1,drift=1", "two attacks"),
        ("gps:step=1,step=2", "twice"),
        ("gps:axis=x", "dir"),
        ("gps:lost=no", "no value"),
        ("gyro:freeze,axis=x", "whole sensor"),
        ("gyro:step=1,hz=2", "sine"),
        ("gyro:instance=2", "0, 1"),
        ("gyro:at=-1", "from 0"),
        ("gyro:for=0", "from 0.02"),
        ("motor:instance=0", "1, 2"),
        ("motor:weak=30", "from 0 to 1"),
        ("param:ATC_RAT_ROLL_P=1", "nearest are ATC_RAT_RLL_P"),
        ("param:ATC_RAT_RLL_P", "give a number"),
    ],
)
def test_a_wrong_spec_gets_advice(spec, advice):
    with pytest.raises(InputError, match=advice):
        parse_attack(spec)


def test_every_spelling_of_a_drawn_attack_reads_as_it_was_meant():
    chance = random.Random(0)
    parts = {"gps": ("GNSS", "m"), "gyro": ("Gyroscope", "rad/s"), "accel": ("acc", "m/s²"), "baro": ("BARO", "m")}
    points = {45: "NE", 135: "south-east", 180: "South", 270: "w"}

    def written(value, unit):
        digits = chance.choice(["{}", "{:+}", "{:e}"]).format(value)
        return digits.replace("-", chance.choice("-\N{MINUS SIGN}")) + chance.choice(["", unit])

    for _ in range(500):
        part, effect, degrees = (chance.choice(list(each)) for each in (parts, ["step", "drift", "sine"], points))
        size, start_s, length_s = (round(chance.uniform(*span), 3) for span in [(-30, 30), (0, 200), (0.1, 50)])
        settings = {
            effect: written(size, parts[part][1] + "/s" * (effect == "drift")),
            chance.choice(["at", "Start"]): written(start_s, "s"),
            chance.choice(["for", "DURATION"]): written(length_s, "sec"),
        } | ({"dir": chance.choice([points[degrees], written(degrees, "°")])} if part == "gps" else {})
        words = [
            chance.choice(["=", " = "]).join(pair) for pair in chance.sample(list(settings.items()), len(settings))
        ]
        first, between = chance.choice([part, parts[part][0]]), chance.choice([",", ", ", ";", " ", ":"])
        attack = parse_attack(first + chance.choice([":", ": ", " "]) + between.join(words))
        assert (attack.part, attack.effect, attack.size) == (part, effect, size)
        assert (attack.start_s, attack.end_s) == (start_s, start_s + length_s)
        if part == "gps":
            assert math.degrees(math.atan2(attack.direction[1], attack.direction[0])) % 360 == pytest.approx(degrees)


def test_any_jumble_is_an_attack_or_one_printable_line():
    words = ["gps", "gyro", "motor", "param", "step", "hz", "at", "instance", "-2", "1e999", *"x1:,=== \n\x1b"]
    chance, parsed = random.Random(0), 0
    for _ in range(3000):
        try:
            parsed += math.isfinite(parse_attack("".join(chance.choices(words, k=chance.randint(1, 6)))).size)
        except InputError as error:
            assert str(error).isprintable()
    assert parsed > 50


def test_the_help_needs_no_heavy_library():
    code = "import sys; from selfright.sim.attack.usage import ATTACK_HELP; print({'jax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
