"""The way out to devices and to time. An emulated instrument swaps this, and nothing else."""

import importlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Protocol

import serial

from fewphoton_drivers.errors import ConfigurationError, DeviceError, InstrumentError


class Clock:
    def now_s(self) -> float:
        return time.perf_counter()

    def sleep(self, duration_s: float) -> None:
        time.sleep(max(duration_s, 0.0))


class HidDevice(Protocol):
    """The part of hidapi's `device` that is used."""

    def write(self, report: bytes, /) -> int: ...
    def read(self, max_length: int, timeout_ms: int, /) -> list[int]: ...
    def close(self) -> None: ...


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigurationError(
            f"This device needs a package that did not load ({error}).", f'Run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def library_calls(device: str, remedy: Callable[[Exception], str]) -> Iterator[None]:
    """Whatever a maker's library raises inside this is a fault of the device."""
    try:
        yield
    except InstrumentError:
        raise
    except Exception as error:
        raise DeviceError(f"{device} failed ({' '.join(str(error).split()):.300}).", remedy(error)) from error


class Ports:
    """Each method opens one named device, or gives the library that does."""

    clock = Clock()

    def open_serial(self, port: str, **options: Any) -> serial.Serial:
        """`port` is a name such as COM3, or any pyserial URL."""
        return serial.serial_for_url(port, exclusive=True, **options)

    def open_hid(self, vendor_id: int, product_id: int, path: str | None) -> HidDevice:
        hid = import_extra("hid", "dlpc900")
        found = [each["path"] for each in hid.enumerate(vendor_id, product_id) if each["interface_number"] <= 0]
        chosen = [each for each in found if path in (None, each.decode())]
        if len(chosen) != 1:
            raise OSError(f"{len(chosen)} matching boards; USB paths present: {[each.decode() for each in found]}")
        device: Any = hid.device()
        device.open_path(chosen[0])
        opened: HidDevice = device
        return opened

    def open_alp(self, version: str, library_dir: str | None) -> Any:
        """An `ALP4.ALP4` with the vendor's library loaded."""
        return import_extra("ALP4", "vialux").ALP4(version=version, libDir=library_dir)

    def nidaqmx(self) -> Any:
        import_extra("nidaqmx.system", "ni")
        return import_extra("nidaqmx", "ni")

    def time_tagger(self) -> Any:
        return import_extra("Swabian.TimeTagger", "swabian")

    def open_zaber(self, port: str, baud: int) -> Any:
        """A `zaber_motion.ascii.Connection`."""
        return import_extra("zaber_motion.ascii", "zaber").Connection.open_serial_port(port, baud)
