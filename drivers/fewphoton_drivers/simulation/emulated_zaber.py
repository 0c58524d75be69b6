"""A two-axis Zaber stage as zaber-motion shows it. Tests hold every public name here to the real package's."""

from types import SimpleNamespace

import numpy as np

from fewphoton_drivers.scanners.zaber import ZaberSettings
from fewphoton_drivers.simulation.bench import Floats, Motion, OpticalBench

TRAVEL_UM = 50_000.0
SPEED_UM_PER_S, ACCELERATION_UM_PER_S2 = 20_000.0, 200_000.0
MICROSTEP_UM = 0.15625
REQUEST_S = 2e-3
UNITS_UM = {"um": 1.0, "mm": 1000.0}


class StageError(Exception):
    """Stands for the library's `MotionLibException`."""


class EmulatedZaber(Motion):
    def __init__(self, bench: OpticalBench, truth: ZaberSettings) -> None:
        self.bench, self._truth, self.field_um = bench, truth, truth.field_um
        self.is_open, self.homed, self.timeout_s = False, True, 1.0
        middle_um = np.add(truth.corner_um, np.multiply(truth.directions, truth.field_um) / 2).clip(0, TRAVEL_UM)
        self.axes = {address: Axis(self, at_um) for address, at_um in zip(truth.axes, middle_um, strict=True)}

    def connect(self, baud: int) -> "Connection":
        if self.is_open or self.bench.is_unplugged("scanner") or baud != self._truth.baud:
            raise StageError("Cannot open serial port")
        self.is_open = True
        return Connection(self)

    def request(self) -> None:
        if not self.is_open or self.bench.is_unplugged("scanner"):
            raise StageError("Connection has been closed")
        if self.bench.strikes("lost", "scanner"):
            self.bench.clock.sleep(self.timeout_s)
            raise StageError("Device has not responded in given timeout")
        self.bench.clock.sleep(REQUEST_S)

    @property
    def is_moving(self) -> bool:
        return any(axis._move[0][1] > self.bench.clock.now_s() for axis in self.axes.values())

    def focus_um(self, times_s: Floats) -> Floats:
        own_um = np.array([np.interp(times_s, *axis._move) for axis in self.axes.values()])
        return np.asarray(((own_um.T - self._truth.corner_um) * self._truth.directions).T)


class Connection:
    def __init__(self, stage: EmulatedZaber) -> None:
        self._stage = stage

    @property
    def default_request_timeout(self) -> int:
        return round(self._stage.timeout_s * 1000)

    @default_request_timeout.setter
    def default_request_timeout(self, value: int) -> None:
        self._stage.timeout_s = value / 1000

    def get_device(self, device_address: int) -> "Device":
        return Device(self._stage, device_address)

    def close(self) -> None:
        self._stage.is_open = False
        for axis in self._stage.axes.values():
            axis._knows_units = False


class Device:
    def __init__(self, stage: EmulatedZaber, address: int) -> None:
        self._stage, self._axes = stage, {number: axis for (at, number), axis in stage.axes.items() if at == address}

    def identify(self) -> SimpleNamespace:
        self._stage.request()
        if not self._axes:
            raise StageError("Device has not responded in given timeout")
        for axis in self._axes.values():
            axis._knows_units = True
        return SimpleNamespace(name="stage (emulated)")

    def get_axis(self, axis_number: int) -> "Axis":
        if axis_number not in self._axes:
            raise StageError("BADAXIS")
        return self._axes[axis_number]


class AxisSettings:
    def __init__(self, axis: "Axis") -> None:
        self._axis = axis

    def get(self, setting: str, unit: str) -> float:
        return {"limit.min": 0.0, "limit.max": TRAVEL_UM}[setting] / self._axis._request(unit)


class Axis:
    def __init__(self, stage: EmulatedZaber, at_um: float) -> None:
        self._stage, self._clock, self._knows_units, self._stalled = stage, stage.bench.clock, False, False
        self._move = ([-1.0, 0.0], [at_um, at_um])  # the times and positions of its start and end

    @property
    def settings(self) -> AxisSettings:
        return AxisSettings(self)

    def is_homed(self) -> bool:
        self._stage.request()
        return self._stage.homed

    def is_busy(self) -> bool:
        self._stage.request()
        return self._clock.now_s() < self._move[0][1]

    def get_position(self, unit: str) -> float:
        scale = self._request(unit)
        if self._stage.bench.strikes("nudged", "scanner"):
            self._move = (self._move[0], [each + 50 for each in self._move[1]])
        return self._at_um() / scale

    def move_absolute(self, position: float, unit: str, wait_until_idle: bool = True) -> None:
        to_um, from_um = position * self._request(unit), self._at_um()
        if not self._stage.homed or not 0 <= to_um <= TRAVEL_UM:
            raise StageError("Command was rejected: BADDATA")
        self._stalled = self._stage.bench.strikes("stalled", "scanner")
        to_um = (from_um + to_um) / 2 if self._stalled else round(to_um / MICROSTEP_UM) * MICROSTEP_UM
        top_speed = min(SPEED_UM_PER_S, np.sqrt(abs(to_um - from_um) * ACCELERATION_UM_PER_S2)) + 1e-9
        self._go(to_um, abs(to_um - from_um) / top_speed + top_speed / ACCELERATION_UM_PER_S2, wait_until_idle)

    def stop(self, wait_until_idle: bool = True) -> None:
        self._stage.request()
        self._go(self._at_um(), 1e-6, wait_until_idle)

    def wait_until_idle(self) -> None:
        self._clock.sleep(self._move[0][1] - self._clock.now_s())
        self._stage.request()
        if self._stalled:
            raise StageError("Movement may have failed because fault flag was observed: Stalled and Stopped (FS)")

    def _request(self, unit: str) -> float:
        """Gives the unit in micrometres."""
        self._stage.request()
        if not self._knows_units:
            raise StageError("Device has not been identified")
        return UNITS_UM[unit]

    def _at_um(self) -> float:
        return float(np.interp(self._clock.now_s(), *self._move))

    def _go(self, to_um: float, time_s: float, wait: bool) -> None:
        self._stage.bench.before_change()
        self._move = ([self._clock.now_s(), self._clock.now_s() + time_s + 1e-9], [self._at_um(), to_um])
        if wait:
            self.wait_until_idle()
