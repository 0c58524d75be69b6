"""The tasks of nidaqmx, as far as the drivers use them. Tests hold every public name here to the real package's.

These only check and keep their settings. `emulated_ni.EmulatedNi` is the card that runs them.
"""

from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from fewphoton_drivers.simulation.emulated_ni import EmulatedNi


class DAQmxErrors(Enum):
    PAL_RESOURCE_RESERVED = -50103
    ROUTE_NOT_SUPPORTED_BY_HW_ROUTING = -89136
    INVALID_ATTRIBUTE_VALUE = -200077
    INVALID_TASK = -200088
    PHYSICAL_CHAN_DOES_NOT_EXIST = -200170
    INVALID_DEVICE_ID = -200220
    SAMPLES_NO_LONGER_AVAILABLE = -200279
    SAMPLES_NOT_YET_AVAILABLE = -200284
    EXT_SAMP_CLK_SRC_NOT_SPECIFIED = -200303
    SAMP_RATE_TOO_HIGH = -200332
    INPUT_FIFO_OVERFLOW_2 = -200361
    OUTPUT_BUFFER_EMPTY = -200462
    CAN_NOT_PERFORM_OP_WHILE_TASK_RUNNING = -200479
    WRITE_NUM_CHANS_MISMATCH = -200524
    CANNOT_SET_PROPERTY_WHEN_TASK_RUNNING = -200557
    WAIT_UNTIL_DONE_DOES_NOT_INDICATE_DONE = -200560
    INVALID_AO_DATA_WRITE = -200561
    OUTPUT_FIFO_UNDERFLOW_2 = -200621
    DEV_CANNOT_BE_ACCESSED = -201003


class AcquisitionType(Enum):
    FINITE = 10178
    CONTINUOUS = 10123


class DaqError(Exception):
    def __init__(self, error: DAQmxErrors) -> None:
        super().__init__(f"{error.name.replace('_', ' ').capitalize()}. Status Code: {error.value}")
        self._error = error

    @property
    def error_code(self) -> int:
        return self._error.value


def require(condition: object, error: DAQmxErrors) -> None:
    if not condition:
        raise DaqError(error)


class _Part:
    """Of a task. Its properties are its class's public attributes, and cannot be set while the task runs."""

    _task: "Task"

    def __init__(self, task: "Task") -> None:
        vars(self)["_task"] = task

    def __setattr__(self, name: str, value: object) -> None:
        if not hasattr(type(self), name):
            raise AttributeError(name)
        require(not self._task._is_running, DAQmxErrors.CANNOT_SET_PROPERTY_WHEN_TASK_RUNNING)
        vars(self)[name] = value


class CIChannel(_Part):
    ci_count_edges_term = ""


class COChannel(_Part):
    co_pulse_time_initial_delay = 0.0
    co_pulse_low_time = 0.01
    co_pulse_high_time = 0.01
    co_enable_initial_delay_on_retrigger = False


class CIChannelCollection(_Part):
    def add_ci_count_edges_chan(self, counter: str) -> CIChannel:
        self._task._add("ci", counter)
        return self._task._edges


class COChannelCollection(_Part):
    def add_co_pulse_chan_time(self, counter: str, *, high_time: float = 0.01) -> COChannel:
        self._task._add("co", counter)
        self._task._pulses.co_pulse_high_time = high_time
        return self._task._pulses


class AOChannelCollection(_Part):
    def add_ao_voltage_chan(self, physical_channel: str, *, min_val: float = -10.0, max_val: float = 10.0) -> None:
        require(-10 <= min_val < max_val <= 10, DAQmxErrors.INVALID_ATTRIBUTE_VALUE)
        self._task._add("ao", physical_channel)
        self._task._range_v = min_val, max_val


class AIChannelCollection(_Part):
    def add_ai_voltage_chan(self, physical_channel: str, *, min_val: float = -5.0, max_val: float = 5.0) -> None:
        self._task._add("ai", physical_channel)
        self._task._range_v = min_val, max_val


class DOChannelCollection(_Part):
    def add_do_chan(self, lines: str) -> None:
        self._task._add("do", lines)


class Timing(_Part):
    samp_clk_rate = 0.0
    samp_clk_src = ""
    samp_quant_samp_mode = AcquisitionType.FINITE
    samp_quant_samp_per_chan = 1

    def cfg_samp_clk_timing(
        self, rate: float, source: str = "", *, sample_mode: Any = AcquisitionType.FINITE, samps_per_chan: int = 1000
    ) -> None:
        require(rate > 0 and samps_per_chan >= 2, DAQmxErrors.INVALID_ATTRIBUTE_VALUE)
        self.cfg_implicit_timing(sample_mode, samps_per_chan)
        self.samp_clk_rate, self.samp_clk_src = rate, source

    def cfg_implicit_timing(self, sample_mode: Any = AcquisitionType.FINITE, samps_per_chan: int = 1000) -> None:
        require(isinstance(sample_mode, AcquisitionType), DAQmxErrors.INVALID_ATTRIBUTE_VALUE)
        self.samp_quant_samp_mode, self.samp_quant_samp_per_chan = sample_mode, samps_per_chan
        self._task._card.call(self._task)


class StartTrigger(_Part):
    retriggerable = False
    dig_edge_src = ""

    def cfg_dig_edge_start_trig(self, trigger_source: str) -> None:
        self.dig_edge_src = trigger_source


class Triggers(_Part):
    @property
    def start_trigger(self) -> StartTrigger:
        return self._task._start_trigger


class InStream(_Part):
    @property
    def avail_samp_per_chan(self) -> int:
        return len(self._task._card.unread(self._task))


class Task:
    def __init__(self, card: "EmulatedNi") -> None:
        self._card, self._kind, self._names, self._is_running = card, "", list[str](), False
        self._range_v, self._samples = (0.0, 0.0), np.zeros((0, 0))
        self._edges, self._pulses, self._start_trigger = CIChannel(self), COChannel(self), StartTrigger(self)
        self.ci_channels, self.co_channels = CIChannelCollection(self), COChannelCollection(self)
        self.ao_channels, self.ai_channels = AOChannelCollection(self), AIChannelCollection(self)
        self.do_channels, self.timing = DOChannelCollection(self), Timing(self)
        self.triggers, self.in_stream = Triggers(self), InStream(self)

    def write(self, data: Any, auto_start: bool, timeout: float = 10.0) -> int:
        self._card.call(self)
        require(np.ndim(data) == 2 and len(data) == len(self._names), DAQmxErrors.WRITE_NUM_CHANS_MISMATCH)
        require(
            not auto_start and data.dtype == {"ao": float, "do": bool}[self._kind], DAQmxErrors.INVALID_ATTRIBUTE_VALUE
        )
        if self._kind == "ao":
            require(self._range_v[0] <= data.min() <= data.max() <= self._range_v[1], DAQmxErrors.INVALID_AO_DATA_WRITE)
        self._samples = data.copy()
        return int(data.shape[1])

    def read(self, number_of_samples_per_channel: int = 1, timeout: float = 10.0) -> list[float]:
        return self._card.read(self, number_of_samples_per_channel, timeout)

    def start(self) -> None:
        require(not self._is_running, DAQmxErrors.CAN_NOT_PERFORM_OP_WHILE_TASK_RUNNING)
        self._card.start(self)

    def wait_until_done(self, timeout: float = 10.0) -> None:
        self._card.wait(self, timeout)

    def stop(self) -> None:
        self._card.call(self)
        self._card.stop(self)

    def close(self) -> None:
        self._card.stop(self)
        self._card.tasks.discard(self)

    def _add(self, kind: str, name: str) -> None:
        counts = kind in ("ci", "co")  # a task holds one counter
        require(self._kind in ("", kind) and not (counts and self._names), DAQmxErrors.INVALID_ATTRIBUTE_VALUE)
        self._card.require_channel(kind, name)
        self._kind = kind
        self._names.append(name)
