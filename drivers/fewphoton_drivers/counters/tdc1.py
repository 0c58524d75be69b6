"""The S-Fifteen TDC1 in timestamp mode. One input times the photons, another the mirrors' trigger.

The stream has neither frames nor checksums. A list counts only if it has one marker an entry, each on time.
"""

from contextlib import suppress
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewphoton_drivers.counters.serial_link import POLL_S, RECONNECT, SerialLink
from fewphoton_drivers.devices import Counter, DeviceLimits, DeviceSettings, Schedule
from fewphoton_drivers.errors import DeviceError, TriggerError
from fewphoton_drivers.ports import Ports

TICKS_PER_US = 500
WRAP_TICKS = 1 << 27
WRAP_S = WRAP_TICKS / TICKS_PER_US / 1e6
DUMMY = 0x10
TIMESTAMP_MODE = "3"
QUIET_S = 0.01
BURST_EVENTS = 4096


class Tdc1Settings(DeviceSettings):
    port: str = Field(min_length=1)
    level: Literal["TTL", "NIM"] = "TTL"  # for all inputs
    detector_input: int = Field(1, ge=1, le=4)
    trigger_input: int = Field(2, ge=1, le=4)
    arm_time_s: float = Field(0.005, ge=0, le=1)  # for the stream to begin
    marker_tolerance_us: float = Field(20.0, gt=0, le=1000)
    max_rate_hz: float = Field(4e6, gt=0, le=1e7)  # faster events may be dropped without a sign

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.detector_input == self.trigger_input:
            raise ValueError("detector_input and trigger_input must differ")
        return self


def decode(stream: bytes | bytearray) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Each whole word's time in 2 ns ticks, and its inputs as bits. A dummy word only marks time, and has none."""
    words = np.frombuffer(stream, "<u4", len(stream) // 4)
    ticks = np.cumsum(np.diff((words >> 5).astype(np.int64), prepend=0) % WRAP_TICKS)
    return ticks, np.where(words & DUMMY, 0, words & 0xF).astype(np.uint8)


class Tdc1(Counter):
    Settings = Tdc1Settings

    def __init__(self, settings: Tdc1Settings, ports: Ports) -> None:
        self._settings, self._clock = settings, ports.clock
        self._link = SerialLink("TDC1", ports, settings.port, settings.timeout_s)
        self._armed_s = 0.0
        self.limits = DeviceLimits(
            shared_dwell=False,
            max_list_length=10_000,
            list_time_s=settings.arm_time_s + QUIET_S + 3 * POLL_S,
            entry_time_s=0.0,
        )

    def open(self) -> None:
        self._link.open()

    def initialise(self) -> str:
        self._stop_stream()
        (identity,) = self._link.ask("*IDN?\r\n", 1, b"\n")
        if "TDC1" not in identity:
            raise DeviceError(f"The device on this port is no TDC1: it says {identity!r:.60}.", RECONNECT)
        self._link.send(f"{self._settings.level};TIME 0;TIMESTAMP\r\n")
        self._link.drain(QUIET_S)
        if (mode := self._link.ask("MODE?\r\n", 1, b"\n")) != [TIMESTAMP_MODE]:
            raise self._link.garbled(mode)
        return identity

    def arm(self, schedule: Schedule) -> None:
        self._link.require_silence()
        self._armed_s = self._clock.now_s()
        self._link.send("INPKT;TIME 0;TIMESTAMP;COUNTS?\r\n")
        self._clock.sleep(self._settings.arm_time_s)

    def collect(self, schedule: Schedule) -> NDArray[np.int64]:
        stream = self._record(schedule)
        ticks, inputs = decode(stream)
        if not len(ticks):
            raise DeviceError("The TDC1 did not reply with any timestamp.", RECONNECT)
        # A word out of order reads as a wrap, which makes the stream outlast the time it was recorded in.
        recorded_us = (self._clock.now_s() - self._armed_s) * 1e6
        if len(stream) % 4 or (ticks[-1] - ticks[0]) / TICKS_PER_US > recorded_us * 1.001:
            raise self._link.garbled("its timestamps are out of step")
        bursts = ticks[BURST_EVENTS:] - ticks[:-BURST_EVENTS]
        if len(bursts) and bursts.min() / TICKS_PER_US / 1e6 < BURST_EVENTS / self._settings.max_rate_hz:
            raise DeviceError(
                f"The TDC1 may have overflowed: events came faster than {self._settings.max_rate_hz:g} a second.",
                "Reduce the light.",
            )
        opens = self._markers(ticks, inputs, schedule) + schedule.settle_us * TICKS_PER_US
        closes = opens + schedule.gate_us * TICKS_PER_US
        if ticks[-1] < closes[-1]:
            raise DeviceError("The TDC1's timestamps stopped before the last exposure ended.", RECONNECT)
        photons = ticks[_on(inputs, self._settings.detector_input)]
        return np.asarray(np.searchsorted(photons, closes) - np.searchsorted(photons, opens), dtype=np.int64)

    def close(self) -> None:
        with suppress(DeviceError):
            self._link.send("ABORT\r\n")
        self._link.close()

    def _record(self, schedule: Schedule) -> bytearray:
        """Read until a word from after the last gate proves that none is still on its way."""
        stream, end_s = bytearray(), self._clock.now_s() + schedule.duration_s
        while self._clock.now_s() < end_s:
            stream += self._link.read_block()
        deadline_s = self._clock.now_s() + WRAP_S + self._settings.timeout_s  # in the dark, that word is a dummy
        while not self._is_complete(stream, schedule) and self._clock.now_s() < deadline_s:
            pause_end_s = self._clock.now_s() + (self._clock.now_s() - end_s) / 4  # decoding must not starve reading
            stream += self._link.read_block()
            while self._clock.now_s() < pause_end_s:
                stream += self._link.read_block()
        return stream + self._stop_stream()

    def _is_complete(self, stream: bytearray, schedule: Schedule) -> bool:
        ticks, inputs = decode(stream)
        markers = ticks[_on(inputs, self._settings.trigger_input)]
        if len(markers) < len(schedule.mask):
            return False
        return bool(ticks[-1] >= markers[-1] + schedule.exposure_us[-1] * TICKS_PER_US)

    def _markers(self, ticks: NDArray[np.int64], inputs: NDArray[np.uint8], schedule: Schedule) -> NDArray[np.int64]:
        markers = ticks[_on(inputs, self._settings.trigger_input)]
        if len(markers) != len(schedule.mask):
            raise TriggerError(f"The TDC1 saw {len(markers)} triggers for {len(schedule.mask)} masks.")
        period_us = schedule.period_us[:-1]
        error_us = np.abs(np.diff(markers) / TICKS_PER_US - period_us)
        if (error_us > self._settings.marker_tolerance_us + 2e-4 * period_us).any():
            raise TriggerError(f"The TDC1 saw a trigger {error_us.max():.0f} µs from where it was due.")
        return markers

    def _stop_stream(self) -> bytes:
        self._link.send("ABORT\r\n")
        return self._link.drain(QUIET_S)


def _on(inputs: NDArray[np.uint8], number: int) -> NDArray[np.bool_]:
    return np.asarray(inputs & 1 << number - 1 != 0)
