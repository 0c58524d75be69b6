"""An instrument made of a mirror array, a counter that its trigger gates, and perhaps a scanner."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, create_model

from fewphoton_drivers.detector import Detector
from fewphoton_drivers.devices import Counter, Device, DeviceSettings, Mirrors, MirrorSettings, Table
from fewphoton_drivers.geometry import Geometry
from fewphoton_drivers.instrument import Batch, Checkpoint, Description, Instrument, Limits
from fewphoton_drivers.pair import Pair
from fewphoton_drivers.playback import fit
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.scanners.driver import ScannerDriver, ScannerSettings
from fewphoton_drivers.scanning import Path, Piece, Scanner


def _detector_table() -> type[Table]:
    """`[detector]`: starting values, until they are calibrated."""
    declared: dict[str, Any] = {
        each.name: (float, Field(each.default, ge=0, le=each.metadata["most"])) for each in fields(Detector)
    }
    return create_model("DetectorTable", __base__=Table, **declared)


DetectorTable = _detector_table()


class Parts(Table):
    """What an instrument is built from."""

    name: str
    mirrors: MirrorSettings
    counter: DeviceSettings
    geometry: Geometry
    detector: Detector
    scanner: ScannerSettings | None = None


@dataclass(frozen=True)
class Drivers:
    mirrors: type[Mirrors]
    counter: type[Counter]
    scanner: type[ScannerDriver] | None = None


class PairedInstrument(Instrument):
    """Between batches the mirrors are stopped and the scanner is still. After any error the ports are closed too."""

    simulated = False

    def __init__(self, parts: Parts, drivers: Drivers, ports: Ports) -> None:
        self.parts, self.geometry, self._clock = parts, parts.geometry, ports.clock
        self._channel_map = parts.geometry.channel_map(*parts.mirrors.size)
        self.mirrors = drivers.mirrors(parts.mirrors, ports, self._channel_map)
        self.counter = drivers.counter(parts.counter, ports)
        self._pair = Pair(self.mirrors, parts.mirrors, self.counter)
        self.devices: dict[str, Device] = {"mirrors": self.mirrors, "counter": self.counter}
        self.scanner_driver: ScannerDriver | None = None
        if drivers.scanner and parts.scanner:
            self.devices["scanner"] = self.scanner_driver = drivers.scanner(parts.scanner, ports, self._pair)
        self._connected = False
        self._held_um: tuple[float, float] | None = None
        self._description = Description(
            name=parts.name,
            simulated=self.simulated,
            edges_cm1=tuple(parts.geometry.edges_cm1.tolist()),
            excluded_channels=parts.geometry.excluded_channels,
            limits=self._pair.limits,
            **parts.detector.detector_values(),
        )

    @property
    def description(self) -> Description:
        return self._description

    @property
    def clock_s(self) -> float:
        return self._clock.now_s()

    @property
    def scanner(self) -> Scanner | None:
        return self.scanner_driver.description if self.scanner_driver else None

    @property
    def scan_limits(self) -> Limits:
        return self.scanner_driver.scan_limits if self.scanner_driver else self._pair.limits

    @property
    def identity(self) -> dict[str, Any]:
        parts = self.parts
        return {
            "name": parts.name,
            "simulated": self.simulated,
            "devices": [parts.mirrors.driver, *parts.mirrors.size, parts.counter.driver],
            "geometry": parts.geometry.model_dump(exclude_defaults=True),  # so that a new key changes nothing
            "detector": dict(vars(parts.detector).items() - vars(Detector()).items()),
        }

    def picture(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(self._states(mask[None])[0][self._channel_map])

    def clock_time_s(self, mask: ArrayLike, dwell_s: ArrayLike) -> float:
        """How long `play_all` takes. Unlike the limits, this knows the pauses that grow with the dwell."""
        limits = self.description.limits
        return sum(
            float(limits.ends_s(schedule.period_us / 1e6 - limits.switch_time_s)[-1])
            for part in fit(limits, mask, dwell_s)
            for schedule in self._pair.schedules(*part)
        )

    def quickest_order(self, path: Path) -> NDArray[np.int64] | slice:
        return self._scanning.quickest_order(path)

    def rest(self) -> None:
        self._held_um = None
        if self._connected and self.scanner_driver:
            with self._closing_on_error():
                self.scanner_driver.rest()

    def _connect(self) -> None:
        if not self._connected:
            for device in self.devices.values():
                device.open()
                device.initialise()
            self._connected = True
            if self._held_um:  # closing let go of it
                self._scanning.move_to(*self._held_um)

    def _load(self, masks: NDArray[np.bool_], checkpoint: Checkpoint) -> None:
        with self._closing_on_error():
            self._connect()
            self.mirrors.upload(self._states(masks), checkpoint)

    def _states(self, masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """With one more column, for the mirrors that never pass light."""
        return np.pad(masks, ((0, 0), (0, 1))) ^ self.geometry.inverted

    def _play(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Batch]:
        with self._closing_on_error():
            for batch in self._pair.play(mask, dwell_s):
                if self._held_um:
                    self._scanning.require_in_place()
                yield batch

    def _scan(self, path: Path) -> Iterator[Piece]:
        self._held_um, first = None, 0
        with self._closing_on_error():
            for number, (dwell_s, counts) in enumerate(self._scanning.scan(path)):
                yield Piece(number, first, dwell_s, counts)
                first += len(counts)

    def _move_to(self, x_um: float, y_um: float) -> None:
        self._held_um = None
        with self._closing_on_error():
            self._connect()
            self._scanning.move_to(x_um, y_um)
        self._held_um = x_um, y_um

    @property
    def _scanning(self) -> ScannerDriver:
        assert self.scanner_driver, "the public methods refuse first"
        return self.scanner_driver

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        """Nothing is retried: after a fault, no device's state or pending reply is trusted."""
        try:
            yield
        except GeneratorExit:  # between two batches everything is at rest
            raise
        except BaseException:
            self.close()
            raise

    def _close(self) -> None:
        self._connected = False
        with ExitStack() as closings:  # the scanner first, and each whatever became of the others
            for device in self.devices.values():
                closings.callback(device.close)
