"""An NI card with four counters, such as the X Series, through nidaqmx.

Three counters total the photons, the mirrors' triggers and the card's timebase, and are all sampled at each mark.
The fourth makes the marks from a pulse: one after the mirrors have settled, and one when the gate is over.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewphoton_drivers.daqmx import CALL_TIME_S, DEVICE_NAME, Card
from fewphoton_drivers.devices import DeviceLimits, DeviceSettings, MarkingCounter, Schedule
from fewphoton_drivers.errors import TriggerError
from fewphoton_drivers.marks import Marking, Marks
from fewphoton_drivers.ports import Ports

TIMEBASE, TIMEBASE_HZ = "20MHzTimebase", 20e6
WRAP = 2**32
PULSE_S = 100e-9  # of a mark, and the least delay before one
FASTEST_MARKS_HZ = 2e6
LEAST_BUFFER = 10_000
SETTLED_S = 1e-3  # for the last samples to reach the computer, and a trigger too many to show
CALLS_A_LIST = 19


class NiSettings(DeviceSettings):
    device: str = Field(pattern=DEVICE_NAME)
    detector_terminal: str = "PFI0"
    trigger_terminal: str = "PFI1"
    marker_terminal: str = "PFI2"
    counters: tuple[int, int, int, int] = (0, 1, 2, 3)
    marker_tolerance_us: float = Field(20.0, gt=0, le=1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        terminals = {each.upper() for each in (self.detector_terminal, self.trigger_terminal, self.marker_terminal)}
        if len(terminals) < 3 or len(set(self.counters)) < 4:
            raise ValueError("the three terminals must differ, and so must the four counters")
        return self


class NiCounter(MarkingCounter):
    Settings = NiSettings

    def __init__(self, settings: NiSettings, ports: Ports) -> None:
        self._settings, self._clock, self._card = settings, ports.clock, Card(ports, settings.device)
        self._found = ""
        self._totals: list[Any] = []
        self._marker: Any = None
        self._pulses: Any = None
        self._started: list[Any] = []
        list_time_s = CALLS_A_LIST * CALL_TIME_S + SETTLED_S
        self.limits = DeviceLimits(shared_dwell=True, max_list_length=10_000, list_time_s=list_time_s, entry_time_s=0)

    def open(self) -> None:
        self._found = self._card.open()

    def initialise(self) -> str:
        card, settings = self._card, self._settings
        *totalling, marking = (card.channel(f"ctr{number}") for number in settings.counters)
        sources = (TIMEBASE, settings.detector_terminal, settings.trigger_terminal)
        with card.calls():
            self._totals, self._marker = [card.new_task() for _ in sources], card.new_task()
            for task, counter, source in zip(self._totals, totalling, sources, strict=True):
                task.ci_channels.add_ci_count_edges_chan(counter).ci_count_edges_term = card.terminal(source)
            self._pulses = self._marker.co_channels.add_co_pulse_chan_time(marking, high_time=PULSE_S)
        return self._found

    def close(self) -> None:
        self._started = []
        self._card.close_tasks()

    def arm(self, schedule: Schedule) -> None:
        self._arm(_gating(schedule), self._settings.trigger_terminal)

    def collect(self, schedule: Schedule) -> NDArray[np.int64]:
        marks = self.collect_marks(_gating(schedule))
        return marks.gated_counts(schedule.period_us, self._settings.marker_tolerance_us, "NI card")

    def arm_marks(self, marking: Marking) -> None:
        self._arm(marking, self._settings.marker_terminal)

    def collect_marks(self, marking: Marking) -> Marks:
        self._clock.sleep(marking.duration_s + SETTLED_S)
        with self._card.calls():
            if self._marker in self._started:
                self._started.pop().stop()
            size = self._samples(0 if marking.is_endless else marking.pulses * marking.each)
            totals: list[list[float]] = [
                task.read(size, self._settings.timeout_s) if size else [] for task in self._totals
            ]
            while self._started:
                self._started.pop().stop()
        # Each total is 32 bits wide and rolls over.
        ticks, photons, triggers = np.mod(np.diff(np.array(totals, np.int64)), WRAP)
        return Marks.from_steps(ticks / TIMEBASE_HZ, photons, triggers)

    def _samples(self, due: int) -> int:
        """How many each counter has. They have the same ones, but a USB card passes them on late and apart."""
        deadline_s, pause_s = self._clock.now_s() + self._settings.timeout_s, SETTLED_S
        while True:
            sizes = {int(task.in_stream.avail_samp_per_chan) for task in self._totals}
            is_late = self._clock.now_s() > deadline_s
            if len(sizes) == 1 and (min(sizes) >= due or is_late):
                return min(sizes)
            if is_late:
                raise TriggerError("A pulse reached the NI card while its counters were starting.")
            self._clock.sleep(pause_s := 1.5 * pause_s)

    def _arm(self, marking: Marking, terminal: str) -> None:
        card, is_direct = self._card, marking.each == 1 and not marking.delay_s
        kinds = card.library.constants.AcquisitionType
        clock = card.terminal(terminal if is_direct else f"Ctr{self._settings.counters[-1]}InternalOutput")
        with card.calls():
            for task in self._totals:
                buffer = max(marking.room, LEAST_BUFFER)
                task.timing.cfg_samp_clk_timing(
                    FASTEST_MARKS_HZ, clock, sample_mode=kinds.CONTINUOUS, samps_per_chan=buffer
                )
            if not is_direct:
                self._pulses.co_pulse_time_initial_delay = max(marking.delay_s, PULSE_S)
                self._pulses.co_pulse_low_time = marking.step_s - PULSE_S
                self._marker.timing.cfg_implicit_timing(kinds.FINITE, marking.each)
                self._marker.triggers.start_trigger.cfg_dig_edge_start_trig(card.terminal(terminal))
                self._marker.triggers.start_trigger.retriggerable = True
                self._pulses.co_enable_initial_delay_on_retrigger = True
            # The marks begin last, so that all three counters have the same ones.
            self._started = self._totals + [self._marker] * (not is_direct)
            for task in self._started:
                task.start()


def _gating(schedule: Schedule) -> Marking:
    return Marking(schedule.duration_s, len(schedule.mask), 2, schedule.settle_us / 1e6, schedule.gate_us[0] / 1e6)
