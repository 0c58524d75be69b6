"""An SR400 as its RS-232 port shows it, with the trigger wired to START and TRIGGER and the detector to INPUT 1."""

import math
import re

import serial

from fewphoton_drivers.simulation.bench import OpticalBench
from fewphoton_drivers.simulation.protocol_emulated import SerialDevice

BUFFER_CHARACTERS = 256
REARM_S = 2e-3
FULL_COUNT = 999_999_999
DATA_READY, SCAN_FINISHED, OVERFLOW, MISSED_GATE, COMMAND_ERROR = (1 << bit for bit in (1, 2, 3, 4, 7))
# Default, least and greatest value. Whole-number limits admit only whole numbers.
SETTINGS: dict[str, tuple[float, float, float]] = {
    "CM": (0, 0, 3),
    "CI0": (1, 0, 1),
    "CI2": (0, 0, 3),
    "CP2": (1e7, 1.0, 9e11),
    "NP": (1, 1, 2000),
    "NE": (0, 0, 1),
    "DT": (1.0, 0.0, 60.0),
    "GM0": (0, 0, 2),
    "GM1": (0, 0, 2),
    "GD0": (0.0, 0.0, 0.9992),
    "GW0": (5e-9, 5e-9, 0.9992),
    "TS": (0, 0, 1),
    "TL": (2.0, -2.0, 2.0),
    "DM0": (0, 0, 1),
    "DS0": (1, 0, 1),
    "DL0": (-0.01, -0.3, 0.3),
    "SW": (6, 0, 25),
}


def kept(name: str, value: float) -> float:
    """What the instrument makes of a value."""
    if value > 0 and name in ("CP2", "DT"):
        unit = 10.0 ** math.floor(math.log10(value) + 1e-9)
        return math.floor(value / unit + 1e-9) * unit
    if value > 0 and name in ("GD0", "GW0"):
        unit = max(10.0 ** (math.floor(math.log10(value) + 1e-9) - 3), 1e-9)
        step = unit * (1 << sum(value / unit >= limit for limit in (2048, 4096, 8192)))
        return round(value / step) * step
    return round(value / 2e-4) * 2e-4 if name == "DL0" else value


class EmulatedSr400(SerialDevice):
    def __init__(self, bench: OpticalBench, baud: int) -> None:
        super().__init__(bench)
        self.baud, self.echo = baud, False  # set on the front panel
        self.settings = {name: default for name, (default, _, _) in SETTINGS.items()}
        self.status, self.terminator = 0, "\r"
        self._line = b""
        self._points: list[int] = []
        self._seen_s = 0.0
        self._period_start_s: float | None = None
        self._gates_s: list[float] = []
        self._ready_s = 0.0

    def receive(self, data: bytes, port: serial.SerialBase) -> None:
        self.bench.clock.sleep(len(data) * 11 / port.baudrate)
        if (port.baudrate, port.bytesize, port.parity) != (self.baud, 8, "N") or not port.dtr:
            return
        if self.bench.strikes("garbled_command"):
            data = self.wire.garbled(data)
        self.catch_up()
        *lines, self._line = re.split(rb"[\r\n]", self._line + data)
        for line in lines:
            replies = self._execute(line.decode("ascii", "replace"))
            if self.echo:
                replies = [line.decode("ascii", "replace") + "\r\n", *(each + "\n" for each in replies), "OK>"]
            for reply in replies:
                character_s = 11 / self.baud + self.settings["SW"] * 3.3e-3
                self.wire.put(reply.encode("ascii", "replace"), len(reply) * character_s)

    def _execute(self, line: str) -> list[str]:
        replies: list[str] = []
        try:
            if len(line) > BUFFER_CHARACTERS:
                raise ValueError
            for command in filter(None, line.upper().replace(" ", "").split(";")):
                replies += [f"{reply}{self.terminator}" for reply in self._command(command)]
        except (ValueError, KeyError):  # the rest of the line is dropped
            self.status |= COMMAND_ERROR
        return replies if sum(map(len, replies)) <= BUFFER_CHARACTERS else []

    def _command(self, command: str) -> list[int] | list[str]:
        code, argument = command[:2], command[2:]
        if code == "QA":
            point = int(argument) if argument else max(len(self._points), 1)
            if not 1 <= point <= 2000:
                raise ValueError
            return self._points[point - 1 : point] or [-1]
        if command == "SS":
            status, self.status = self.status, 0
            return [status]
        if command == "SI2":
            return [int(self._period_start_s is not None)]
        if command == "CR":
            self._reset()
        elif code == "SE":
            self.terminator = "".join(chr(int(each)) for each in filter(None, argument.split(","))) or "\r"
        elif command == "CS":
            self._start(self.bench.clock.now_s())
        elif code in SETTINGS:
            return self._setting(code, argument)
        else:
            index, _, value = argument.partition(",")
            return self._setting(code + index, value)
        return []

    def _setting(self, name: str, text: str) -> list[str]:
        _, least, greatest = SETTINGS[name]
        whole = isinstance(greatest, int)
        if not text:
            mantissa, exponent = f"{self.settings[name]:.3E}".split("E")
            return [f"{self.settings[name]:.0f}" if whole else f"{float(mantissa):g}E{int(exponent)}"]
        value = int(text) if whole else float(text)
        if not least <= value <= greatest or (name == "DT" and 0 < value < 2e-3):
            raise ValueError
        self.settings[name] = kept(name, value)
        if name == "CM":
            self._reset()
        return []

    def _reset(self) -> None:
        self._points, self._period_start_s, self._ready_s = [], None, 0.0

    def catch_up(self) -> None:
        now_s, settings = self.bench.clock.now_s(), self.settings
        wired = settings["DT"] == settings["TS"] == settings["CI2"] == 0 and settings["TL"] > 0
        for trigger_s in self.bench.triggers_s(self._seen_s, now_s).tolist() if wired else []:
            self._end_period(trigger_s)
            self._start(trigger_s)
            if settings["GM1"] and self._points:  # gate B is taken to be left at its widest
                self.status |= MISSED_GATE
            if self._gates_s and trigger_s < self._gates_s[-1] + settings["GW0"]:
                self.status |= MISSED_GATE
            elif self._period_start_s is not None:
                self._gates_s.append(trigger_s + settings["GD0"])
        self._end_period(now_s)
        self._seen_s = now_s

    def _start(self, time_s: float) -> None:
        if self._period_start_s is None and time_s >= self._ready_s and len(self._points) < self.settings["NP"]:
            self._period_start_s, self._gates_s = time_s, []

    def _end_period(self, now_s: float) -> None:
        settings, start_s = self.settings, self._period_start_s
        if start_s is None or now_s < (end_s := start_s + settings["CP2"] * 1e-7):
            return
        windows = [(gate_s, min(gate_s + settings["GW0"], end_s)) for gate_s in self._gates_s if gate_s < end_s]
        if settings["GM0"] == 0:
            windows = [(start_s, end_s)]
        if settings["CI0"] == 0:
            count = sum((close_s - open_s) * 1e7 for open_s, close_s in windows)
        else:  # the detector's pulses are positive
            count = sum(self.bench.pulses(*self.bench.rates(*each)).sum() for each in windows) * (settings["DL0"] > 0)
        if count >= FULL_COUNT or self.bench.strikes("overflow"):
            count, self.status = FULL_COUNT, self.status | OVERFLOW
        self._points.append(round(count))
        self.status |= DATA_READY | SCAN_FINISHED * (len(self._points) == settings["NP"])
        self._period_start_s, self._gates_s, self._ready_s = None, [], end_s + REARM_S - 1e-7
