"""An NI PCIe-6343 named Dev1, which stands for the nidaqmx module too.

PFI0 has the detector, PFI1 the mirrors' trigger and PFI2 the scanner's markers. ao0 and ao1 drive x and y,
port0/line0 sends the markers, and port0/line1 goes to the mirrors' trigger input.
"""

import re
from types import SimpleNamespace

import numpy as np

from fewphoton_drivers.simulation import emulated_daqmx as daqmx
from fewphoton_drivers.simulation.bench import Floats, OpticalBench, Side
from fewphoton_drivers.simulation.emulated_daqmx import AcquisitionType, DAQmxErrors, Task, require
from fewphoton_drivers.simulation.motions import Galvanometers
from fewphoton_drivers.simulation.stopwatch import Stopwatch

NAME = "Dev1"
CHANNELS = {"ci": "ctr[0-3]", "co": "ctr[0-3]", "ao": "ao[0-3]", "ai": "_ao[0-3]_vs_aognd", "do": r"port0/line\d\d?"}
TERMINALS = r"PFI\d\d?|Ctr[0-3]InternalOutput|20MHzTimebase|ao/SampleClock"
OUTPUTS, LINES = ("ao0", "ao1"), ("port0/line0", "port0/line1")
MAX_OUTPUT_HZ = 840e3  # on two outputs
TICK_S = 1e-8
CALL_S = 1e-3
FIRST_TOTAL = 2**32 - 1000  # so that the counters roll over early


def _own(name: str) -> str:
    return name.lstrip("/").removeprefix(f"{NAME}/")


class EmulatedNi:
    constants = SimpleNamespace(AcquisitionType=AcquisitionType)

    def __init__(self, bench: OpticalBench, *, counts: bool) -> None:
        """`counts` says whether the counter's cables come to this card."""
        self._bench, self._counts = bench, counts
        self.system = SimpleNamespace(Device=self._device)
        self.tasks: set[daqmx.Task] = set()
        self._started_s: dict[daqmx.Task, float] = {}
        self._seen: Stopwatch | None = None
        self._marks_s: dict[str, Floats] = {}  # that each of the card's own counters has made
        self._sampled: dict[daqmx.Task, Floats] = {}
        self._read: dict[daqmx.Task, int] = {}
        self._underflows = False

    @property
    def is_open(self) -> bool:
        return bool(self.tasks)

    def Task(self) -> daqmx.Task:
        self.tasks.add(task := Task(self))
        return task

    def call(self, task: daqmx.Task) -> None:
        side: Side = "counter" if task._kind in ("ci", "co") else "scanner"
        require(task in self.tasks, DAQmxErrors.INVALID_TASK)
        self._bench.clock.sleep(CALL_S)
        is_gone = self._bench.is_unplugged(side) or self._bench.strikes("lost", side)
        require(not is_gone, DAQmxErrors.DEV_CANNOT_BE_ACCESSED)

    def require_channel(self, kind: str, name: str) -> None:
        self._device(name.partition("/")[0])
        require(re.fullmatch(CHANNELS[kind], _own(name)), DAQmxErrors.PHYSICAL_CHAN_DOES_NOT_EXIST)

    def start(self, task: daqmx.Task) -> None:
        self.call(task)
        timing, running = task.timing, self._running()
        taken = {name for other in running for name in other._names}
        shares_a_clock = task._kind in ("ao", "do") and self._running(task._kind)
        require(taken.isdisjoint(task._names) and not shares_a_clock, DAQmxErrors.PAL_RESOURCE_RESERVED)
        for terminal in filter(
            None, (timing.samp_clk_src, task._edges.ci_count_edges_term, task._start_trigger.dig_edge_src)
        ):
            require(re.fullmatch(f"/{NAME}/({TERMINALS})", terminal), DAQmxErrors.ROUTE_NOT_SUPPORTED_BY_HW_ROUTING)
        if task._kind == "ci":
            require(timing.samp_clk_src, DAQmxErrors.EXT_SAMP_CLK_SRC_NOT_SPECIFIED)
            if not self._running("ci"):
                self._seen, self._marks_s = Stopwatch(self._bench), {}
            self._sampled[task], self._read[task] = np.zeros(0), 0
        elif task._kind == "co":
            pulses = task._pulses
            times_s = (pulses.co_pulse_time_initial_delay, pulses.co_pulse_low_time, pulses.co_pulse_high_time)
            require(min(times_s) >= 2 * TICK_S, DAQmxErrors.INVALID_ATTRIBUTE_VALUE)
        else:
            require(task._samples.shape[1] == timing.samp_quant_samp_per_chan, DAQmxErrors.OUTPUT_BUFFER_EMPTY)
            require(timing.samp_clk_rate <= MAX_OUTPUT_HZ, DAQmxErrors.SAMP_RATE_TOO_HIGH)
        task._is_running, self._started_s[task] = True, self._bench.clock.now_s()
        if task._kind == "ao":
            self._drive(task)

    def stop(self, task: daqmx.Task) -> None:
        if task._is_running and task._kind == "co":
            self._catch_up()
        if task._is_running and task._kind == "ao" and isinstance(self._bench.motion, Galvanometers):
            self._bench.motion.halt(self._bench.clock.now_s())
        task._is_running = False
        for kept in (self._started_s, self._sampled, self._read):
            kept.pop(task, None)

    def wait(self, task: daqmx.Task, timeout_s: float) -> None:
        self.call(task)
        left_s = self._started_s[task] + task._samples.shape[1] / task.timing.samp_clk_rate - self._bench.clock.now_s()
        self._bench.clock.sleep(min(left_s, timeout_s))
        require(not self._underflows, DAQmxErrors.OUTPUT_FIFO_UNDERFLOW_2)
        require(left_s <= timeout_s, DAQmxErrors.WAIT_UNTIL_DONE_DOES_NOT_INDICATE_DONE)

    def read(self, task: daqmx.Task, size: int, timeout_s: float) -> list[float]:
        if task._kind == "ai":
            self.call(task)
            volts = self._bench.motion.volts if isinstance(self._bench.motion, Galvanometers) else (0, 0)
            found_v = dict(zip(OUTPUTS, volts, strict=True))
            return [float(np.clip(found_v.get(_own(name).split("_")[1], 0), *task._range_v)) for name in task._names]
        if len(unread := self.unread(task)) < size:
            self._bench.clock.sleep(timeout_s)
            require(len(unread := self.unread(task)) >= size, DAQmxErrors.SAMPLES_NOT_YET_AVAILABLE)
        require(not self._bench.strikes("overflow"), DAQmxErrors.INPUT_FIFO_OVERFLOW_2)
        self._read[task] += size
        return list(unread[:size].tolist())

    def unread(self, task: daqmx.Task) -> Floats:
        self.call(task)
        require(task._is_running, DAQmxErrors.SAMPLES_NOT_YET_AVAILABLE)
        self._catch_up()
        unread = self._sampled[task][self._read[task] :]
        require(len(unread) <= task.timing.samp_quant_samp_per_chan, DAQmxErrors.SAMPLES_NO_LONGER_AVAILABLE)
        return unread

    def _device(self, name: str) -> SimpleNamespace:
        require(name == NAME, DAQmxErrors.INVALID_DEVICE_ID)
        return SimpleNamespace(product_type="PCIe-6343 (emulated)")

    def _running(self, kind: str = "") -> list[daqmx.Task]:
        return [task for task in self._started_s if kind in ("", task._kind)]

    def _drive(self, task: daqmx.Task) -> None:
        bench, beam, size = self._bench, self._bench.motion, task._samples.shape[1]
        if not isinstance(beam, Galvanometers):
            return
        sample_s = round(1 / task.timing.samp_clk_rate / TICK_S) * TICK_S
        rows = dict(zip(map(_own, task._names), task._samples, strict=True))
        volts = np.array([rows.get(name, np.full(size, held)) for name, held in zip(OUTPUTS, beam.volts, strict=True)])
        lines = None
        for digital in self._running("do"):
            if _own(digital.timing.samp_clk_src) == "ao/SampleClock":
                rows = dict(zip(map(_own, digital._names), digital._samples, strict=True))
                lines = np.array([rows.get(name, np.zeros(size, bool)) for name in LINES], np.bool_)
        beam.drive(volts, sample_s, lines)
        self._underflows = bench.strikes("underflow", "scanner")
        if self._underflows:
            beam.halt(bench.clock.now_s() + bench.rng.random() * size * sample_s)

    def _pulses_s(self, terminal: str, seen: Stopwatch) -> Floats:
        wired = {"PFI1": seen.rises_s, "PFI2": seen.markers_s} if self._counts else {}
        return (wired | self._marks_s).get(_own(terminal), np.zeros(0))

    def _catch_up(self) -> None:
        if (seen := self._seen) is None:
            return
        seen.catch_up()
        for task in self._running("co"):
            marks_s = self._trains_s(task, self._pulses_s(task._start_trigger.dig_edge_src, seen))
            self._marks_s[f"{_own(task._names[0]).title()}InternalOutput"] = marks_s[marks_s <= seen.seen_s]
        for task in self._running("ci"):
            started_s, source = self._started_s[task], task._edges.ci_count_edges_term
            marks_s = self._pulses_s(task.timing.samp_clk_src, seen)
            new_s = marks_s[marks_s > started_s][len(self._sampled[task]) :]
            if _own(source) == "20MHzTimebase":
                totals = ((new_s - started_s) * 20e6).astype(np.int64)
            elif _own(source) == "PFI0" and self._counts:
                totals = seen.photons_by(new_s)
            else:
                totals = np.searchsorted(self._pulses_s(source, seen), new_s)
            self._sampled[task] = np.append(self._sampled[task], (FIRST_TOTAL + totals) % 2**32)

    def _trains_s(self, task: daqmx.Task, triggers_s: Floats) -> Floats:
        """A trigger that comes during a train of pulses is ignored."""
        pulses, triggers_s = task._pulses, triggers_s[triggers_s > self._started_s[task]]
        step_s = pulses.co_pulse_low_time + pulses.co_pulse_high_time
        delay_s = (
            pulses.co_pulse_time_initial_delay
            if pulses.co_enable_initial_delay_on_retrigger
            else pulses.co_pulse_low_time
        )
        offsets_s = delay_s + step_s * np.arange(task.timing.samp_quant_samp_per_chan)
        while len(early := np.flatnonzero(np.diff(triggers_s) < offsets_s[-1] + pulses.co_pulse_high_time)):
            triggers_s = np.delete(triggers_s, early[np.diff(early, prepend=-2) > 1] + 1)
        return np.ravel(triggers_s[: None if task._start_trigger.retriggerable else 1, None] + offsets_s)
