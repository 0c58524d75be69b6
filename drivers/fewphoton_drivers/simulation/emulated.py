"""The real drivers, plugged into emulated devices on one bench."""

from typing import Any

import serial
from numpy.typing import ArrayLike

from fewphoton_drivers.counters.sr400 import Sr400Settings
from fewphoton_drivers.counters.tdc1 import Tdc1Settings
from fewphoton_drivers.detector import Detector
from fewphoton_drivers.devices import Counter, Mirrors
from fewphoton_drivers.errors import ConfigurationError
from fewphoton_drivers.geometry import Geometry
from fewphoton_drivers.mirrors.dlpc900 import Dlpc900Settings
from fewphoton_drivers.mirrors.vialux import VialuxSettings
from fewphoton_drivers.paired import PairedInstrument, Parts
from fewphoton_drivers.ports import HidDevice, Ports
from fewphoton_drivers.simulation.bench import BenchSettings, OpticalBench
from fewphoton_drivers.simulation.emulated_alp import EmulatedAlp
from fewphoton_drivers.simulation.emulated_dlpc900 import EmulatedDlpc900
from fewphoton_drivers.simulation.emulated_sr400 import EmulatedSr400
from fewphoton_drivers.simulation.emulated_tdc1 import EmulatedTdc1
from fewphoton_drivers.simulation.physics import checked_sample


class EmulatedPorts(Ports):
    """Whatever port is named, only an emulator is opened."""

    def __init__(self, bench: OpticalBench, parts: Parts) -> None:
        mirrors, counter = parts.mirrors, parts.counter
        if not isinstance(mirrors, Dlpc900Settings | VialuxSettings) or not isinstance(
            counter, Sr400Settings | Tdc1Settings
        ):
            raise ConfigurationError("Only the built-in drivers have emulators.", "Remove [emulator].")
        self.clock = bench.clock
        self.mirrors = (EmulatedAlp if isinstance(mirrors, VialuxSettings) else EmulatedDlpc900)(bench, mirrors.size)
        self.counter = EmulatedSr400(bench, counter.baud) if isinstance(counter, Sr400Settings) else EmulatedTdc1(bench)

    def open_serial(self, port: str, **options: Any) -> serial.Serial:
        return super().open_serial(self.counter.url, **options)

    def open_hid(self, vendor_id: int, product_id: int, path: str | None) -> HidDevice:
        if not isinstance(self.mirrors, EmulatedDlpc900) or (vendor_id, product_id) != (0x0451, 0xC900):
            raise OSError("no such USB device")
        return self.mirrors.open()

    def open_alp(self, version: str, library_dir: str | None) -> Any:
        if not isinstance(self.mirrors, EmulatedAlp):
            raise OSError("no such library")
        return self.mirrors.binding()


class EmulatedInstrument(PairedInstrument):
    """Dark until `set_sample`. `bench` holds the truth and takes faults; `ports` holds the two emulators."""

    simulated = True

    def __init__(
        self,
        parts: Parts,
        mirrors: type[Mirrors],
        counter: type[Counter],
        settings: BenchSettings,
        true_geometry: Geometry,
        true_detector: Detector,
    ) -> None:
        self.bench = OpticalBench(settings, true_geometry, true_detector, parts.mirrors.size)
        self.ports = EmulatedPorts(self.bench, parts)
        super().__init__(parts, mirrors, counter, self.ports)

    def set_sample(
        self,
        spectrum_hz: ArrayLike,
        bleaching_hz: ArrayLike | None = None,
        half_life_s: float = 1.0,
        *,
        edges_cm1: ArrayLike | None = None,
        blur: bool = True,
    ) -> None:
        """See `SampleHolder`. The light lies at these shifts, and lands where the bench's true axis puts them."""
        edges_cm1 = self.description.edges_cm1 if edges_cm1 is None else edges_cm1
        self.bench.set_light(*checked_sample(spectrum_hz, bleaching_hz, half_life_s, edges_cm1), half_life_s, blur=blur)
