"""A Swabian Time Tagger. One `GatedCounter` counts the photons and the mirrors' triggers from each mark to the next.

Every bin ends where the next begins, so each mark shows in the bins' widths, a last one too many included.
"""

from contextlib import AbstractContextManager, suppress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewphoton_drivers.devices import DeviceLimits, DeviceSettings, MarkingCounter, Schedule
from fewphoton_drivers.errors import DeviceError, TriggerError
from fewphoton_drivers.marks import CLOCK_ERROR, Marking, Marks
from fewphoton_drivers.ports import Ports, library_calls

PS = 1e12
BLOCK_EVENTS, BLOCK_MS = 131_072, 1  # tags are passed on in blocks, by default up to 20 ms late
SETTLED_S = 1e-3  # for a trigger too many to show
SYNC_TIME_S = 2e-3
RECONNECT = "Check its USB cable and the settings under [counter], close other programs that use it, and run again."


class TimeTaggerSettings(DeviceSettings):
    serial_number: str = ""  # the first free device
    detector_input: int = Field(1, ge=1, le=18)
    trigger_input: int = Field(2, ge=1, le=18)
    marker_input: int = Field(3, ge=1, le=18)
    detector_level_v: float = Field(0.5, ge=-2.5, le=2.5)  # a negative level counts falling edges
    trigger_level_v: float = Field(0.5, gt=0, le=2.5)
    marker_level_v: float = Field(0.5, gt=0, le=2.5)
    marker_tolerance_us: float = Field(20.0, gt=0, le=1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({self.detector_input, self.trigger_input, self.marker_input}) < 3:
            raise ValueError("detector_input, trigger_input and marker_input must differ")
        return self


class TimeTagger(MarkingCounter):
    Settings = TimeTaggerSettings

    def __init__(self, settings: TimeTaggerSettings, ports: Ports) -> None:
        self._settings, self._ports = settings, ports
        self._library: Any = None
        self._tagger: Any = None
        self._measuring: list[Any] = []  # virtual channels, which last only while they are held, and the counter
        self._detector = self._exposure_end = 0
        self._dwell_s = np.zeros(0)
        list_time_s = 2 * SYNC_TIME_S + SETTLED_S
        self.limits = DeviceLimits(shared_dwell=False, max_list_length=10_000, list_time_s=list_time_s, entry_time_s=0)

    def open(self) -> None:
        self._library = self._ports.time_tagger()
        with self._calls():
            self._tagger = self._library.createTimeTagger(self._settings.serial_number)

    def initialise(self) -> str:
        settings, tagger = self._settings, self._tagger
        with self._calls():
            tagger.reset()
            for name in ("detector", "trigger", "marker"):
                channel, level_v = getattr(settings, f"{name}_input"), getattr(settings, f"{name}_level_v")
                low_v, high_v = tagger.getTriggerLevelRange(channel)
                if not low_v <= level_v <= high_v:
                    raise DeviceError(
                        f"This Time Tagger's levels go from {low_v:g} to {high_v:g} V.",
                        f"Correct {name}_level_v under [counter].",
                    )
                tagger.setTriggerLevel(channel, level_v)
            tagger.setStreamBlockSize(BLOCK_EVENTS, BLOCK_MS)
            self._exposure_end, self._detector = (
                tagger.getInvertedChannel(settings.trigger_input),
                settings.detector_input,
            )
            if settings.detector_level_v < 0:
                self._detector = tagger.getInvertedChannel(settings.detector_input)
            return f"{tagger.getModel()}, serial number {tagger.getSerial()}"

    def close(self) -> None:
        tagger, self._tagger, self._measuring = self._tagger, None, []
        if tagger is not None:
            with suppress(Exception):
                self._library.freeTimeTagger(tagger)

    def guard_us(self, gate_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """The trigger's own falling edge closes the gate."""
        return np.zeros_like(gate_us)

    def arm(self, schedule: Schedule) -> None:
        with self._calls():
            settled = self._library.DelayedChannel(
                self._tagger, self._settings.trigger_input, schedule.settle_us * 10**6
            )
            edges = self._library.Combiner(self._tagger, [settled.getChannel(), self._exposure_end])
            self._count_between([settled, edges], edges.getChannel(), _gating(schedule))

    def collect(self, schedule: Schedule) -> NDArray[np.int64]:
        marks, tolerance_us = self.collect_marks(_gating(schedule)), self._settings.marker_tolerance_us
        counts = marks.gated_counts(schedule.period_us, tolerance_us, "Time Tagger")
        self._dwell_s = np.diff(marks.time_s)[::2]
        error_us = np.abs(self._dwell_s * 1e6 - (schedule.exposure_us - schedule.settle_us))
        if (error_us > tolerance_us + CLOCK_ERROR * schedule.exposure_us).any():
            raise TriggerError(f"The Time Tagger saw an exposure end {error_us.max():.0f} µs from where it was due.")
        return counts

    def dwell_s(self, schedule: Schedule) -> NDArray[np.float64]:
        return self._dwell_s

    def arm_marks(self, marking: Marking) -> None:
        pattern_ps = np.rint(marking.offsets_s * PS).astype(np.int64).tolist()
        with self._calls():
            if pattern_ps == [0]:
                self._count_between([], self._settings.marker_input, marking)
            else:
                pixels = self._library.EventGenerator(self._tagger, self._settings.marker_input, pattern_ps)
                self._count_between([pixels], pixels.getChannel(), marking)

    def collect_marks(self, marking: Marking) -> Marks:
        self._ports.clock.sleep(marking.duration_s + SETTLED_S)
        with self._calls():
            self._sync()
            counter = self._measuring[-1]
            counter.stop()
            widths_ps, (photons, triggers) = counter.getBinWidths(), counter.getData()
            self._measuring = []
            if self._tagger.getOverflowsAndClear():
                raise DeviceError("The Time Tagger overflowed, and lost tags on the way over USB.", "Reduce the light.")
        bins = np.count_nonzero(widths_ps)  # those that were not filled read 0, like darkness
        return Marks.from_steps(widths_ps[:bins] / PS, photons[:bins], triggers[:bins])

    def _count_between(self, virtual: list[Any], marks: int, marking: Marking) -> None:
        self._tagger.getOverflowsAndClear()
        clicks = [self._detector, self._settings.trigger_input]
        self._measuring = [*virtual, self._library.GatedCounter(self._tagger, clicks, marks, n_values=marking.room)]
        self._sync()  # it counts from the moment that it is built, but its channels take time to become active

    def _sync(self) -> None:
        if not self._tagger.sync(max(round(self._settings.timeout_s * 1000), 1)):
            raise DeviceError("The Time Tagger did not reply in time.", RECONNECT)

    def _calls(self) -> AbstractContextManager[None]:
        return library_calls("The Time Tagger", lambda _: RECONNECT)


def _gating(schedule: Schedule) -> Marking:
    return Marking(schedule.duration_s, len(schedule.mask), each=2)
