"""The real drivers, plugged into emulated devices on one bench."""

from typing import Any

import serial
from numpy.typing import ArrayLike

from fewphoton_drivers.counters.ni import NiSettings
from fewphoton_drivers.counters.sr400 import Sr400Settings
from fewphoton_drivers.counters.tdc1 import Tdc1Settings
from fewphoton_drivers.counters.time_tagger import TimeTaggerSettings
from fewphoton_drivers.devices import DeviceSettings
from fewphoton_drivers.errors import ConfigurationError
from fewphoton_drivers.mirrors.dlpc900 import Dlpc900Settings
from fewphoton_drivers.mirrors.vialux import VialuxSettings
from fewphoton_drivers.paired import Drivers, PairedInstrument, Parts
from fewphoton_drivers.ports import HidDevice, Ports
from fewphoton_drivers.scanners.outputs import AnalogSettings
from fewphoton_drivers.scanners.raster import RasterSettings
from fewphoton_drivers.scanners.zaber import ZaberSettings
from fewphoton_drivers.simulation.bench import BenchSettings, OpticalBench
from fewphoton_drivers.simulation.emulated_alp import EmulatedAlp
from fewphoton_drivers.simulation.emulated_dlpc900 import EmulatedDlpc900
from fewphoton_drivers.simulation.emulated_ni import EmulatedNi
from fewphoton_drivers.simulation.emulated_sr400 import EmulatedSr400
from fewphoton_drivers.simulation.emulated_tdc1 import EmulatedTdc1
from fewphoton_drivers.simulation.emulated_time_tagger import EmulatedTimeTagger
from fewphoton_drivers.simulation.emulated_zaber import EmulatedZaber
from fewphoton_drivers.simulation.motions import FreeRaster, Galvanometers
from fewphoton_drivers.simulation.physics import checked_sample
from fewphoton_drivers.simulation.scene import Scene


class EmulatedPorts(Ports):
    """Whatever port or library is named, only an emulator is opened."""

    def __init__(self, bench: OpticalBench, truth: Parts) -> None:
        self._bench, self.clock = bench, bench.clock
        self.card = EmulatedNi(bench, counts=isinstance(truth.counter, NiSettings))
        self.mirrors, self.counter = self._emulator(truth.mirrors), self._emulator(truth.counter)
        if truth.scanner:
            bench.motion = self._emulator(truth.scanner)
        self.scanner: Any = bench.motion

    def _emulator(self, settings: DeviceSettings) -> Any:
        bench = self._bench
        match settings:
            case Dlpc900Settings():
                return EmulatedDlpc900(bench, settings.size)
            case VialuxSettings():
                return EmulatedAlp(bench, settings.size)
            case Sr400Settings():
                return EmulatedSr400(bench, settings.baud)
            case Tdc1Settings():
                return EmulatedTdc1(bench)
            case NiSettings():
                return self.card
            case TimeTaggerSettings():
                return EmulatedTimeTagger(bench)
            case AnalogSettings():
                return Galvanometers(bench, settings)
            case RasterSettings():
                return FreeRaster(bench, settings)
            case ZaberSettings():
                return EmulatedZaber(bench, settings)
        raise ConfigurationError("Only the built-in drivers have emulators.", "Remove [emulator].")

    def open_serial(self, port: str, **options: Any) -> serial.Serial:
        return super().open_serial(self.counter.url, **options)

    def open_hid(self, vendor_id: int, product_id: int, path: str | None) -> HidDevice:
        if not isinstance(self.mirrors, EmulatedDlpc900) or (vendor_id, product_id) != (0x0451, 0xC900):
            raise OSError("no such USB device")
        return self.mirrors.open()

    def open_alp(self, version: str, library_dir: str | None) -> Any:
        return self.mirrors.binding()

    def nidaqmx(self) -> Any:
        return self.card

    def time_tagger(self) -> Any:
        return self.counter

    def open_zaber(self, port: str, baud: int) -> Any:
        return self.scanner.connect(baud)


class EmulatedInstrument(PairedInstrument):
    """Dark until `set_sample` or `set_scene`. `bench` holds the truth and takes faults; `ports` the emulators."""

    simulated = True

    def __init__(self, parts: Parts, drivers: Drivers, settings: BenchSettings, truth: Parts) -> None:
        self.bench = OpticalBench(settings, truth.geometry, truth.detector, parts.mirrors.size)
        self.ports = EmulatedPorts(self.bench, truth)
        super().__init__(parts, drivers, self.ports)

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

    def set_scene(self, scene: Scene, edges_cm1: ArrayLike, *, blur: bool = False) -> None:
        """See `SceneHolder`."""
        self.bench.set_scene(scene, scene.checked_edges(edges_cm1), blur=blur)
