"""The SRS SR400 over RS-232. Each trigger starts one period of a scan, and opens gate A inside it.

The line has no checksum, so every setting is read back and every count is read twice. The scan is longer than any
list: one trigger too many then shows as one point too many, where it would otherwise shift the counts unseen.
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fewphoton_drivers.counters.serial_link import SerialLink
from fewphoton_drivers.devices import Counter, DeviceLimits, DeviceSettings, Schedule
from fewphoton_drivers.errors import DeviceError, TriggerError
from fewphoton_drivers.ports import Ports

SCAN_POINTS = 2000
QUERIES_A_LINE = 20  # both buffers hold 256 characters
LEVEL_STEP_V = 0.2e-3
NOT_READY = -1
FULL_COUNT = 999_999_999
OVERFLOW_BIT = 3
STATUS_FAULTS = {
    0: ("A setting was changed on the SR400's front panel.", "Run again, which restores it."),
    OVERFLOW_BIT: ("The SR400's counter overflowed.", "Reduce the light, or raise the discriminator level."),
    4: ("The SR400 missed a gate: a trigger came while one was open.", "Check the trigger cable for ringing."),
    7: ("The SR400 received a garbled command.", "Check the serial cable, or use a lower baud rate."),
}


class Sr400Settings(DeviceSettings):
    port: str = Field(min_length=1)
    baud: Literal[300, 600, 1200, 2400, 4800, 9600, 19200] = 19200
    trigger_level_v: float = Field(1.0, ge=-2, le=2)
    discriminator_level_v: float = Field(0.1, ge=-0.3, le=0.3)  # a negative level counts falling edges
    rearm_us: int = Field(2000, ge=1, le=100_000)  # from the end of a period until the next can start


def settable_us(wanted_us: NDArray[np.int64]) -> NDArray[np.int64]:
    """Down to whole microseconds that a gate can be. It keeps four digits, the last in steps of 1, 2, 4 or 8."""
    unit_ns = 10 ** np.log10(wanted_us).astype(np.int64)
    step_ns = unit_ns * 2 ** np.searchsorted([2048, 4096, 8192], wanted_us * 1000 // unit_ns, side="right")
    return np.asarray(wanted_us - wanted_us % (np.lcm(step_ns, 1000) // 1000))


def preset_us(gate_end_us: NDArray[np.int64]) -> NDArray[np.int64]:
    """The shortest count period that outlasts the gate. The SR400 keeps one digit of it."""
    digit_us = 10 ** np.log10(gate_end_us).astype(np.int64)
    return np.asarray((gate_end_us // digit_us + 1) * digit_us)


class Sr400(Counter):
    Settings = Sr400Settings

    def __init__(self, settings: Sr400Settings, ports: Ports) -> None:
        self._settings, self._clock = settings, ports.clock
        self._character_s = 11 / settings.baud
        timeout_s = settings.timeout_s + 512 * self._character_s
        self._link = SerialLink("SR400", ports, settings.port, timeout_s, baudrate=settings.baud, stopbits=2)
        self._in_force: dict[str, float] = {}
        self.limits = DeviceLimits(
            shared_dwell=True,
            max_list_length=SCAN_POINTS - 1,
            list_time_s=82 * self._character_s,
            entry_time_s=17 * self._character_s,
            gap_s=settings.rearm_us / 1e6 + 0.5e-3,  # and the rounding of a preset of some milliseconds
        )

    def open(self) -> None:
        self._in_force = {}
        self._link.open()

    def initialise(self) -> str:
        settings = self._settings
        self._link.greet(self._greet)
        # Counter A on input 1 behind a fixed gate, for a preset of the 10 MHz clock, each period started from outside.
        self._set({"CM": 0, "CI0": 1, "CI2": 0, "NE": 0, "DT": 0, "NP": SCAN_POINTS, "GM0": 1})
        self._set({"GM1": 0})  # a gate B that someone left on would report missed gates
        level_v = round(settings.discriminator_level_v / LEVEL_STEP_V) * LEVEL_STEP_V
        self._set({"TS": 0, "TL": round(settings.trigger_level_v, 3), "DM0": 0, "DS0": level_v < 0, "DL0": level_v})
        return f"SR400 at {settings.baud} baud"

    def gate_us(self, wanted_us: NDArray[np.int64]) -> NDArray[np.int64]:
        return settable_us(wanted_us)

    def min_period_us(self, gate_end_us: NDArray[np.int64]) -> NDArray[np.int64]:
        return preset_us(gate_end_us) + self._settings.rearm_us

    def arm(self, schedule: Schedule) -> None:
        gate_us = schedule.gate_us[0]
        ticks = 10 * preset_us(schedule.settle_us + schedule.gate_us[:1])[0]
        self._set({"GD0": schedule.settle_us / 1e6, "GW0": gate_us / 1e6, "CP2": ticks})

    def collect(self, schedule: Schedule) -> NDArray[np.int64]:
        size = len(schedule.mask)
        self._clock.sleep(schedule.duration_s)
        deadline_s = self._clock.now_s() + self._settings.timeout_s
        while True:
            counting, *counts = self._reading(size)
            if (not counting and counts[size - 1] != NOT_READY) or self._clock.now_s() > deadline_s:
                break
        *again, status = self._reading(size, "SS")
        if again != [counting, *counts]:
            raise self._link.garbled("two readings of the counts differ")
        self._check(status | (FULL_COUNT in counts) << OVERFLOW_BIT)
        if (seen := sum(count != NOT_READY for count in counts) + counting) != size:
            raise TriggerError(f"The SR400 saw {seen if seen < size else 'too many'} triggers for {size} masks.")
        if min(counts[:size]) < 0:
            raise self._link.garbled(counts)
        return np.array(counts[:size], dtype=np.int64)

    def close(self) -> None:
        self._link.close()

    def _greet(self) -> None:
        self._link.send("\r\r\rSW0;SE\r")  # replies with no pauses, each ending in a carriage return
        if b">" in self._link.drain(0.05 + 20 * self._character_s):
            raise DeviceError("The SR400 echoes its commands.", "Set RS232 ECHO to OFF in its COM menu.")
        self._ask(["SS"])  # clears what happened before

    def _set(self, wanted: dict[str, float]) -> None:
        """Reset the scan and change what differs. CS is never sent: it would count a period before the first mask."""
        changes = {name: float(value) for name, value in wanted.items() if self._in_force.get(name) != value}
        commands = [f"{name}{',' * name[-1].isdigit()}{_number(value)}" for name, value in changes.items()]
        *read_back, first_point, status = self._ask([*changes, "QA1", "SS"], before=["CR", *commands])
        self._check(int(status))
        for (name, value), found in zip(changes.items(), read_back, strict=True):
            if not math.isclose(found, value, rel_tol=1e-6):
                raise self._link.garbled(f"{name} is {found:g}, not {value:g}")
        if first_point != NOT_READY:
            raise TriggerError("The SR400 holds a count from before the first mask.")
        self._in_force |= changes

    def _reading(self, size: int, *more: str) -> list[int]:
        """Whether a period is under way, then the scan's first points and the one after them."""
        queries = ["SI2", *(f"QA{point + 1}" for point in range(size + 1)), *more]
        lines = [queries[start : start + QUERIES_A_LINE] for start in range(0, len(queries), QUERIES_A_LINE)]
        return [int(value) for line in lines for value in self._ask(line)]

    def _ask(self, queries: list[str], before: list[str] | None = None) -> list[float]:
        replies = self._link.ask(";".join([*(before or []), *queries]) + "\r", len(queries), b"\r")
        try:
            values = [float(reply) for reply in replies]
        except ValueError:
            raise self._link.garbled(replies) from None
        if not all(abs(value) < 1e12 for value in values):
            raise self._link.garbled(replies)
        return values

    def _check(self, status: int) -> None:
        for bit, (cause, remedy) in STATUS_FAULTS.items():
            if status >> bit & 1:
                raise DeviceError(cause, remedy)


def _number(value: float) -> str:
    """In few characters, as each takes half a millisecond."""
    if value.is_integer() and abs(value) < 1e4:
        return str(int(value))
    return np.format_float_scientific(value, precision=3, trim="-", exp_digits=1).upper().replace("+", "")
