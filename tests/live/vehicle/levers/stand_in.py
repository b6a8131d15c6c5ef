"""A cockpit on the gate's bench, for a lever on its own. The vehicle takes and echoes every write at once."""

from types import SimpleNamespace

import numpy as np

from selfright.vehicle.action import Action
from selfright.vehicle.sampling.sample import CHANNELS
from tests.links.mavlink.test_vehicle_gate import Bench


class StandIn:
    source, machine, target, origin = "the link", "copter", (1, 1), (47.0, 8.0, 400.0)
    release, mavlink_version, carries_vision, armed = (0, 0), 2, False, True

    def __init__(self, folder, autopilot, **values):
        self.parameters = self.bench = Bench(folder, **values)
        self.autopilot, self.gate, self.time_s = autopilot, self.bench.gate, self.bench.now.time_s
        self.writes, self.fed, self.findings, self.deeds = [], [], [], []
        self.refuses = ()

    def act(self, text, sent=True):
        self.deeds.append(text)

    def tell(self, finding):
        self.findings.append(finding)

    def cancel(self, *_):
        pass

    def answer(self):
        """Ends a tick, and gives the names that have changed."""
        sent, self.bench.sent = self.bench.sent, []
        self.fed += [each for each in sent if not isinstance(each, str | tuple)]
        writes = [each for each in sent if isinstance(each, tuple) and each[0] not in self.refuses]
        for name, value in writes:
            self.bench.echo(value, name)
        self.writes += writes
        self.bench.after(0.1)
        self.time_s = self.bench.now.time_s
        return [name for name, _ in writes]

    def replace_gps(self, lever, seconds, heard=list, astray_m=0.0, **action):
        for _ in range(round(10 * seconds)):
            for message in heard():
                lever.hear(message)
            sample = SimpleNamespace(time_s=self.time_s, position=np.array([astray_m, 0, 0]))
            lever.tick(
                sample, SimpleNamespace(fault_estimate=np.zeros((len(CHANNELS), 3))), Action(replace_gps=True, **action)
            )
            self.answer()
