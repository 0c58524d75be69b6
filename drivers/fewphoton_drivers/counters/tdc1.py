"""The S-Fifteen TDC1 in timestamp mode. Its inputs time the photons, the mirrors' trigger and a scanner's markers.

The stream has neither frames nor checksums. A list counts only if it has one trigger an entry, each on time.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewphoton_drivers.counters.serial_link import POLL_S, RECONNECT, SerialLink
from fewphoton_drivers.devices import DeviceLimits, DeviceSettings, MarkingCounter, Schedule
from fewphoton_drivers.errors import DeviceError, TriggerError
from fewphoton_drivers.marks import CLOCK_ERROR, Marking, Marks
from fewphoton_drivers.ports import Ports

TICKS_PER_US = 500
WRAP_TICKS = 1 << 27
WRAP_S = WRAP_TICKS / TICKS_PER_US / 1e6
DUMMY = 0x10
TIMESTAMP_MODE = "3"
QUIET_S = 0.01
BURST_EVENTS = 4096
TURN_S = 2e-5  # that another Python thread may keep the reader waiting, in place of the usual 5 ms
TICKS_PER_S = TICKS_PER_US * 1e6
Ticks = NDArray[np.int64]
Inputs = NDArray[np.uint8]


class Tdc1Settings(DeviceSettings):
    port: str = Field(min_length=1)
    level: Literal["TTL", "NIM"] = "TTL"  # for all inputs
    detector_input: int = Field(1, ge=1, le=4)
    trigger_input: int = Field(2, ge=1, le=4)
    marker_input: int | None = Field(None, ge=1, le=4)  # default: the first that is free
    arm_time_s: float = Field(0.005, ge=0, le=1)  # for the stream to begin
    marker_tolerance_us: float = Field(20.0, gt=0, le=1000)
    max_rate_hz: float = Field(4e6, gt=0, le=1e7)  # faster events may be dropped without a sign

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({self.detector_input, self.trigger_input, self.marker_input}) < 3:
            raise ValueError("detector_input, trigger_input and marker_input must differ")
        return self


def decode(stream: bytes | bytearray) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Each whole word's time in 2 ns ticks, and its inputs as bits. A dummy word only marks time, and has none."""
    words = np.frombuffer(stream, "<u4", len(stream) // 4)
    ticks = np.cumsum(np.diff((words >> 5).astype(np.int64), prepend=0) % WRAP_TICKS)
    return ticks, np.where(words & DUMMY, 0, words & 0xF).astype(np.uint8)


def most_unread(events_s: NDArray[np.float64], reads: NDArray[np.float64]) -> int:
    """An upper bound on the words that waited in the port at once. A read is its end and the words read by then.

    Words are dropped only when the port is full of others, and those do arrive, so a loss always shows here.
    """
    read_s, words = reads[:, 0], reads[:, 1].astype(np.int64)
    if not words.any():
        return 0
    lead_s = (read_s - events_s[words - 1])[words > 0].min()  # of the computer's clock, from its promptest read
    return int((np.maximum(np.searchsorted(events_s, read_s - lead_s), words) - np.append(0, words[:-1])).max())


@contextmanager
def short_turns() -> Iterator[None]:
    """Each read of a few kilobytes waits for its turn, so beside one busy thread the usual turns would lose events."""
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(TURN_S)
    try:
        yield
    finally:
        sys.setswitchinterval(usual_s)


class Tdc1(MarkingCounter):
    Settings = Tdc1Settings

    def __init__(self, settings: Tdc1Settings, ports: Ports) -> None:
        self._settings, self._clock = settings, ports.clock
        self._link = SerialLink("TDC1", ports, settings.port, settings.timeout_s)
        self._armed_s = 0.0
        self._marker_input = settings.marker_input or min({1, 2, 3} - {settings.detector_input, settings.trigger_input})
        self.limits = DeviceLimits(
            shared_dwell=False,
            max_list_length=10_000,
            list_time_s=settings.arm_time_s + QUIET_S + 3 * POLL_S,
            entry_time_s=0.0,
        )

    def open(self) -> None:
        self._link.open()

    def initialise(self) -> str:
        identity = self._link.greet(self._identity)
        if "TDC1" not in identity:
            raise DeviceError(f"The device on this port is no TDC1: it says {identity!r:.60}.", RECONNECT)
        self._link.send(f"{self._settings.level};TIME 0;TIMESTAMP\r\n")
        self._link.drain(QUIET_S)
        if (mode := self._link.ask("MODE?\r\n", 1, b"\n")) != [TIMESTAMP_MODE]:
            raise self._link.garbled(mode)
        return identity

    def arm(self, schedule: Schedule) -> None:
        self._start_stream()

    def arm_marks(self, marking: Marking) -> None:
        self._start_stream()

    def collect(self, schedule: Schedule) -> NDArray[np.int64]:
        def last_tick(ticks: Ticks, inputs: Inputs) -> int | None:
            triggers = ticks[_on(inputs, self._settings.trigger_input)]
            return (
                None if len(triggers) < len(schedule.mask) else triggers[-1] + schedule.exposure_us[-1] * TICKS_PER_US
            )

        ticks, inputs = self._events(schedule.duration_s, last_tick)
        opens = self._triggers(ticks, inputs, schedule) + schedule.settle_us * TICKS_PER_US
        closes = opens + schedule.gate_us * TICKS_PER_US
        if ticks[-1] < closes[-1]:
            raise DeviceError("The TDC1's timestamps stopped before the last exposure ended.", RECONNECT)
        photons = ticks[_on(inputs, self._settings.detector_input)]
        return np.asarray(np.searchsorted(photons, closes) - np.searchsorted(photons, opens), dtype=np.int64)

    def collect_marks(self, marking: Marking) -> Marks:
        def last_tick(ticks: Ticks, inputs: Inputs) -> int | None:
            pulses = ticks[_on(inputs, self._marker_input)]
            return None if len(pulses) < (1 if marking.is_endless else marking.pulses) else pulses[-1]

        ticks, inputs = self._events(marking.duration_s + POLL_S, last_tick)
        offsets = np.rint(marking.offsets_s * TICKS_PER_S).astype(np.int64)
        marks = np.sort(ticks[_on(inputs, self._marker_input), None] + offsets, axis=None)
        marks = marks[marks <= ticks[-1]]
        numbers = (self._settings.detector_input, self._settings.trigger_input)
        photons, triggers = (np.diff(np.searchsorted(ticks[_on(inputs, number)], marks)) for number in numbers)
        return Marks.from_steps(np.diff(marks) / TICKS_PER_S, photons, triggers)

    def close(self) -> None:
        with suppress(DeviceError):
            self._link.send("ABORT\r\n")
        self._link.close()

    def _identity(self) -> str:
        self._stop_stream()
        return self._link.ask("*IDN?\r\n", 1, b"\n")[0]

    def _start_stream(self) -> None:
        self._link.require_silence()
        self._armed_s = self._clock.now_s()
        self._link.send("INPKT;TIME 0;TIMESTAMP;COUNTS?\r\n")
        self._clock.sleep(self._settings.arm_time_s)

    def _events(self, duration_s: float, last_tick: Callable[[Ticks, Inputs], int | None]) -> tuple[Ticks, Inputs]:
        """The whole stream, if none of it can be missing. `last_tick` is what it must reach, once that is known."""
        with short_turns():
            stream, reads = self._record(duration_s, last_tick)
        ticks, inputs = decode(stream)
        if not len(ticks):
            raise DeviceError("The TDC1 did not reply with any timestamp.", RECONNECT)
        # A word out of order reads as a wrap, which makes the stream outlast the time it was recorded in.
        if len(stream) % 4 or (ticks[-1] - ticks[0]) / TICKS_PER_S > (self._clock.now_s() - self._armed_s) * 1.001:
            raise self._link.garbled("its timestamps are out of step")
        bursts = ticks[BURST_EVENTS:] - ticks[:-BURST_EVENTS]
        if len(bursts) and bursts.min() / TICKS_PER_S < BURST_EVENTS / self._settings.max_rate_hz:
            raise DeviceError(
                f"The TDC1 may have overflowed: events came faster than {self._settings.max_rate_hz:g} a second.",
                "Reduce the light.",
            )
        if 4 * most_unread(ticks / TICKS_PER_S, reads) >= self._link.buffer_bytes * 0.95:
            raise DeviceError(
                "The TDC1's port may have overflowed: the computer did not keep up with its events.",
                "Reduce the light, or the computer's other work.",
            )
        return ticks, inputs

    def _record(
        self, duration_s: float, last_tick: Callable[[Ticks, Inputs], int | None]
    ) -> tuple[bytearray, NDArray[np.float64]]:
        """Read until a word from after the last gate proves that none is still on its way."""
        clock, stream, reads = self._clock, bytearray(), list[tuple[float, int]]()

        def read_for(time_s: float) -> None:
            until_s = clock.now_s() + time_s
            while clock.now_s() < until_s:
                stream.extend(self._link.read_block())
                reads.append((clock.now_s(), len(stream) // 4))

        read_for(duration_s)
        end_s = clock.now_s()
        while clock.now_s() < end_s + WRAP_S + self._settings.timeout_s:  # in the dark, that word is a dummy
            ticks, inputs = decode(stream)
            if (needed := last_tick(ticks, inputs)) is not None and ticks[-1] >= needed:
                break
            read_for(POLL_S / 2 + (clock.now_s() - end_s) / 4)  # decoding must not starve reading
        return stream + self._stop_stream(), np.array(reads).reshape(-1, 2)

    def _triggers(self, ticks: Ticks, inputs: Inputs, schedule: Schedule) -> Ticks:
        triggers = ticks[_on(inputs, self._settings.trigger_input)]
        if len(triggers) != len(schedule.mask):
            raise TriggerError(f"The TDC1 saw {len(triggers)} triggers for {len(schedule.mask)} masks.")
        period_us = schedule.period_us[:-1]
        error_us = np.abs(np.diff(triggers) / TICKS_PER_US - period_us)
        if (error_us > self._settings.marker_tolerance_us + CLOCK_ERROR * period_us).any():
            raise TriggerError(f"The TDC1 saw a trigger {error_us.max():.0f} µs from where it was due.")
        return triggers

    def _stop_stream(self) -> bytes:
        self._link.send("ABORT\r\n")
        return self._link.drain(QUIET_S)


def _on(inputs: NDArray[np.uint8], number: int) -> NDArray[np.bool_]:
    return np.asarray(inputs & 1 << number - 1 != 0)
