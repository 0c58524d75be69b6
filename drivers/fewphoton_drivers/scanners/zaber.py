"""A Zaber stage, through zaber-motion. It stops at each position, where the mirrors play an ordinary list.

It is never homed from here, since that runs the whole travel. It rests wherever it was left.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fewphoton_drivers.errors import DeviceError
from fewphoton_drivers.pair import Pair
from fewphoton_drivers.playback import in_lists
from fewphoton_drivers.ports import Ports, library_calls
from fewphoton_drivers.scanners.driver import Counted, ScannerDriver, SteeredSettings
from fewphoton_drivers.scanning import Path, Scanner

UNIT = "um"
POLL_S = 0.002
Number = Annotated[int, Field(ge=1, le=99)]


class ZaberSettings(SteeredSettings):
    port: str = Field(min_length=1)
    baud: Literal[9600, 19200, 38400, 57600, 115200] = 115200
    axes: tuple[tuple[Number, Number], tuple[Number, Number]] = ((1, 1), (1, 2))  # device and axis, of x and of y
    corner_um: tuple[float, float]  # the stage's own position with the focus at the field's top left
    directions: tuple[Literal[1, -1], Literal[1, -1]] = (1, 1)  # -1 where its position falls to the right, or down
    settle_s: float = Field(0.01, ge=0, le=10)
    tolerance_um: float = Field(1.0, gt=0, le=1000)
    step_time_s: float = Field(0.03, ge=0, le=10)  # of a short move, for planning
    move_timeout_s: float = Field(30.0, gt=0, le=600)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.axes[0] == self.axes[1]:
            raise ValueError("the two axes must differ")
        return self


class Zaber(ScannerDriver):
    Settings = ZaberSettings

    def __init__(self, settings: ZaberSettings, ports: Ports, pair: Pair) -> None:
        self._settings, self._ports, self._pair = settings, ports, pair
        self._connection: Any = None
        self._axes: list[Any] = []
        self._sent_um: list[float | None] = [None, None]  # in the stage's own terms
        self._is_moving = False
        move_time_s = settings.step_time_s + settings.settle_s + pair.limits.round_trip_s
        self.description = Scanner(settings.field_um, move_time_s, 0.0, None, positions_um=settings.positions)
        self.scan_limits = replace(pair.limits, round_trip_s=0.0)  # each position is a trip of its own

    def open(self) -> None:
        settings = self._settings
        with self._calls("Check the cable and port under [scanner], and close other programs that use it."):
            self._connection = self._ports.open_zaber(settings.port, settings.baud)
            self._connection.default_request_timeout = max(round(settings.timeout_s * 1000), 1)

    def initialise(self) -> str:
        settings = self._settings
        with self._calls("Check axes under [scanner]. The library needs the internet once, to look a device up."):
            devices = {address: self._connection.get_device(address) for address, _ in settings.axes}
            names = [device.identify().name for device in devices.values()]
            self._axes = [devices[address].get_axis(number) for address, number in settings.axes]
            travels_um = [[axis.settings.get(end, UNIT) for end in ("limit.min", "limit.max")] for axis in self._axes]
        ends_um = zip(self._own_um(0, 0), self._own_um(*settings.field_um), strict=True)
        for name, ends, (low_um, high_um) in zip("xy", ends_um, travels_um, strict=True):
            if not low_um <= min(ends) <= max(ends) <= high_um:
                raise DeviceError(
                    f"The field needs {min(ends):g} to {max(ends):g} µm of the stage's {name} axis, "
                    f"which travels from {low_um:g} to {high_um:g} µm.",
                    "Correct field_um, corner_um or directions under [scanner].",
                )
        return f"Zaber {' and '.join(names)}"

    def close(self) -> None:
        connection, self._connection = self._connection, None
        for axis in self._axes if self._is_moving else []:
            with suppress(Exception):
                axis.stop(wait_until_idle=False)  # it slows down at its own rate
        self._axes, self._is_moving = [], False
        self.rest()
        if connection is not None:
            with suppress(Exception):
                connection.close()

    def rest(self) -> None:
        self._sent_um = [None, None]  # someone may now move it by hand

    def scan(self, path: Path) -> Iterator[Counted]:
        moves = np.flatnonzero((np.diff(path.x_um) != 0) | (np.diff(path.y_um) != 0)) + 1
        try:
            for first, last in pairwise([0, *moves.tolist(), len(path)]):
                self.move_to(float(path.x_um[first]), float(path.y_um[first]))
                for part in in_lists(self._pair.limits, path.mask[first:last], path.dwell_s[first:last]):
                    for batch in self._pair.play(*part):
                        self.require_in_place()
                        yield batch.dwell_s, batch.counts
        finally:
            self.rest()

    def move_to(self, x_um: float, y_um: float) -> None:
        settings, clock, target_um = self._settings, self._ports.clock, self._own_um(x_um, y_um)
        with self._calls():
            if self._sent_um == [None, None] and not all(axis.is_homed() for axis in self._axes):
                raise DeviceError(
                    "The stage does not know where it is.", "Clear its way, and home it in Zaber Launcher."
                )
            moving, self._is_moving = [], True
            for axis, to_um, sent_um in zip(self._axes, target_um, self._sent_um, strict=True):
                if to_um != sent_um:
                    axis.move_absolute(to_um, UNIT, wait_until_idle=False)
                    moving.append(axis)
            deadline_s = clock.now_s() + settings.move_timeout_s
            for axis in moving:
                while axis.is_busy():  # the library's own waiting has no deadline
                    if clock.now_s() > deadline_s:
                        raise DeviceError("The stage did not arrive in time.", "Raise move_timeout_s under [scanner].")
                    clock.sleep(POLL_S)
                axis.wait_until_idle()  # raises for a stall, or a move that was interrupted
        self._sent_um, self._is_moving = list(target_um), False
        clock.sleep(settings.settle_s)

    def require_in_place(self) -> None:
        off_um = max(abs(found - (sent or 0)) for found, sent in zip(self._found_um(), self._sent_um, strict=True))
        if off_um > self._settings.tolerance_um:
            raise DeviceError(
                f"The stage is {off_um:.3g} µm from where it was sent.",
                "Leave its knobs and joystick alone while it measures, or raise tolerance_um under [scanner].",
            )

    def position_um(self) -> tuple[float, float]:
        x_um, y_um = (np.array(self._found_um()) - self._settings.corner_um) * self._settings.directions
        return float(x_um), float(y_um)

    def _found_um(self) -> list[float]:
        with self._calls():
            return [axis.get_position(UNIT) for axis in self._axes]

    def _own_um(self, x_um: float, y_um: float) -> tuple[float, float]:
        (left_um, top_um), (right, down) = self._settings.corner_um, self._settings.directions
        return left_um + right * x_um, top_um + down * y_um

    def _calls(
        self, remedy: str = "Check its power and cable, and that nothing is in its way."
    ) -> AbstractContextManager[None]:
        return library_calls("The stage", lambda _: remedy)
