"""The outputs of an NI card that steer a beam. They know where it is, and never make it jump."""

from contextlib import suppress
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewphoton_drivers.daqmx import DEVICE_NAME, Card
from fewphoton_drivers.errors import DeviceError
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.scanners.driver import SteeredSettings
from fewphoton_drivers.scanners.waveform import Floats, Mechanics, ramp

TIMEBASE_HZ = 20e6  # divides the timebase of every card, so the rate asked for is the real one
RANGE_V = 10.0
LONGEST_CROSSING_S = 2.0
READ_BACK_V = 0.05  # within this, the outputs are where they should be


class AnalogSettings(SteeredSettings):
    device: str = Field(pattern=DEVICE_NAME)
    outputs: tuple[str, str] = ("ao0", "ao1")  # x and y
    marker_line: str = "port0/line0"  # to the counter
    cue_line: str = "port0/line1"  # to the mirrors' trigger input
    um_per_volt: tuple[float, float]  # negative where more volts go left or up
    centre_v: tuple[float, float] = (0.0, 0.0)  # the middle of the field, and the rest
    limits_v: tuple[float, float]
    max_slew_v_per_ms: float = Field(gt=0, le=1000)
    settle_us: float = Field(ge=0, le=200_000)
    lag_us: float = Field(0.0, ge=0, le=200_000)
    sample_rate_hz: float = Field(500e3, ge=1e3, le=2e6)

    @model_validator(mode="after")
    def _check(self) -> Self:
        low_v, high_v = self.limits_v
        if not -RANGE_V <= low_v < high_v <= RANGE_V:
            raise ValueError(f"limits_v is [lowest, highest], within ±{RANGE_V:g} V")
        if self.outputs[0] == self.outputs[1] or self.marker_line == self.cue_line:
            raise ValueError("the two outputs must differ, and so must marker_line and cue_line")
        for axis, side_um, scale, centre_v in zip("xy", self.field_um, self.um_per_volt, self.centre_v, strict=True):
            half_v = side_um / 2 / abs(scale) if scale else np.inf
            if not low_v - 1e-9 <= centre_v - half_v <= centre_v + half_v <= high_v + 1e-9:
                raise ValueError(
                    f"the field needs {centre_v - half_v:g} to {centre_v + half_v:g} V on {axis}, beyond limits_v"
                )
        if (high_v - low_v) / self.max_slew_v_per_ms / 1000 > LONGEST_CROSSING_S:
            raise ValueError(f"max_slew_v_per_ms must let it cross limits_v within {LONGEST_CROSSING_S:g} s")
        if abs((ticks := TIMEBASE_HZ / self.sample_rate_hz) - round(ticks)) > 1e-9:
            raise ValueError(f"sample_rate_hz must divide 20 MHz, as {TIMEBASE_HZ / ceil(ticks):.12g} does")
        return self


class Outputs:
    def __init__(self, settings: AnalogSettings, ports: Ports, mechanics: Mechanics) -> None:
        self._settings, self._mechanics, self._card = settings, mechanics, Card(ports, settings.device)
        self.rest_v = np.array(settings.centre_v)
        self._found = ""
        self._at_v: Floats | None = None  # None while they move, or after a fault
        self._tasks: list[Any] = []
        self._volts = np.zeros((2, 0))

    def open(self) -> None:
        self._found = self._card.open()

    def initialise(self) -> str:
        """They keep their last volts, which after a crash may be anywhere."""
        self._at_v = None
        self.ramp_to(self.rest_v)
        if np.abs((found_v := self._read_back_v()) - self.rest_v).max() > READ_BACK_V:
            raise DeviceError(
                "The scanner's outputs read {:.2f} and {:.2f} V at rest.".format(*found_v),
                "Check for a short or too heavy a load on them.",
            )
        return f"{self._found}, on {' and '.join(self._settings.outputs)}"

    def close(self) -> None:
        self._card.close_tasks()
        if self._found:
            with suppress(DeviceError):
                self.ramp_to(self.rest_v)
            self._card.close_tasks()
        self._found, self._at_v = "", None

    def where_v(self) -> Floats:
        return self._read_back_v() if self._at_v is None else self._at_v

    def ramp_to(self, target_v: Floats) -> None:
        """From where they really are, even if that is outside the limits: a jump would be worse."""
        if self._at_v is None or (self._at_v != target_v).any():
            self.load(ramp(self.where_v(), target_v, self._mechanics))
            self.start()
            self.finish()

    def load(self, volts: Floats, lines: NDArray[np.bool_] | None = None) -> None:
        """(2, samples) each. Fresh tasks keep nothing of an earlier buffer."""
        card, settings = self._card, self._settings
        with card.calls():
            timing = {"sample_mode": card.library.constants.AcquisitionType.FINITE, "samps_per_chan": volts.shape[1]}
            analog = card.new_task()
            for output in settings.outputs:
                analog.ao_channels.add_ao_voltage_chan(card.channel(output), min_val=-RANGE_V, max_val=RANGE_V)
            analog.timing.cfg_samp_clk_timing(settings.sample_rate_hz, **timing)
            analog.write(np.ascontiguousarray(volts), auto_start=False, timeout=settings.timeout_s)
            self._tasks, self._volts = [analog], volts
            if lines is None:
                return
            digital = card.new_task()
            for line in (settings.marker_line, settings.cue_line):
                digital.do_channels.add_do_chan(card.channel(line))
            digital.timing.cfg_samp_clk_timing(settings.sample_rate_hz, card.terminal("ao/SampleClock"), **timing)
            digital.write(lines, auto_start=False, timeout=settings.timeout_s)
            self._tasks = [digital, analog]  # the clock starts last

    def start(self) -> None:
        self._at_v = None
        with self._card.calls():
            for task in self._tasks:
                task.start()

    def finish(self) -> None:
        volts = self._volts
        with self._card.calls():
            self._tasks[-1].wait_until_done(volts.shape[1] * self._mechanics.sample_s + self._settings.timeout_s)
        self._card.close_tasks()
        self._at_v = volts[:, -1].copy()

    def _read_back_v(self) -> Floats:
        """The card measures its own outputs, with no cable."""
        card = self._card
        with card.calls():
            task = card.new_task()
            for output in self._settings.outputs:
                task.ai_channels.add_ai_voltage_chan(
                    card.channel(f"_{output}_vs_aognd"), min_val=-RANGE_V, max_val=RANGE_V
                )
            found_v = np.array(task.read(timeout=self._settings.timeout_s))
        card.close_tasks()
        return np.asarray(found_v.clip(-RANGE_V, RANGE_V))
