"""One TOML file makes one instrument."""

import tomllib
from difflib import get_close_matches
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from fewphoton_drivers.counters.ni import NiCounter
from fewphoton_drivers.counters.sr400 import Sr400
from fewphoton_drivers.counters.tdc1 import Tdc1
from fewphoton_drivers.counters.time_tagger import TimeTagger
from fewphoton_drivers.detector import Detector
from fewphoton_drivers.devices import Counter, Mirrors, Table
from fewphoton_drivers.errors import ConfigurationError
from fewphoton_drivers.geometry import Geometry
from fewphoton_drivers.mirrors.dlpc900 import Dlpc900
from fewphoton_drivers.mirrors.vialux import Vialux
from fewphoton_drivers.paired import DetectorTable, Drivers, PairedInstrument, Parts
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.scanners.analog import AnalogScanner
from fewphoton_drivers.scanners.driver import ScannerDriver
from fewphoton_drivers.scanners.raster import Raster
from fewphoton_drivers.scanners.zaber import Zaber
from fewphoton_drivers.simulation.bench import BenchSettings
from fewphoton_drivers.simulation.emulated import EmulatedInstrument

# A lab adds to these through the entry point groups fewphoton.mirrors, fewphoton.counters and fewphoton.scanners.
MIRRORS: dict[str, type[Mirrors]] = {"dlpc900": Dlpc900, "vialux": Vialux}
COUNTERS: dict[str, type[Counter]] = {"sr400": Sr400, "tdc1": Tdc1, "ni": NiCounter, "timetagger": TimeTagger}
SCANNERS: dict[str, type[ScannerDriver]] = {"ni-analog": AnalogScanner, "zaber": Zaber, "external": Raster}

AnyTable = TypeVar("AnyTable", bound=Table)
Driver = TypeVar("Driver", Mirrors, Counter, ScannerDriver)


class _File(Table):
    name: str
    mirrors: dict[str, Any]
    counter: dict[str, Any]
    geometry: dict[str, Any]
    detector: dict[str, Any] | None = None
    scanner: dict[str, Any] | None = None
    emulator: dict[str, Any] | None = None


def open_instrument(path: str | Path) -> PairedInstrument:
    """The instrument that a file describes. No device is touched until its `load`."""
    try:
        tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        return build_instrument({"name": Path(path).stem, **tables})
    except OSError as error:
        raise ConfigurationError(f"{path} cannot be read ({error.strerror}).", "Check the path.") from error
    except UnicodeDecodeError as error:
        raise ConfigurationError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigurationError(
            f"{path} is not valid TOML: {error}.",
            "Numbers take a decimal point, text takes straight quotes, and a Windows path takes 'single' ones.",
        ) from error
    except ConfigurationError as error:
        raise ConfigurationError(f"{path}: {error.cause}", error.remedy) from error


def build_instrument(tables: dict[str, Any]) -> PairedInstrument:
    """The same, from the file's content."""
    file = _read(_File, tables, "the file")
    mirrors = _driver(MIRRORS, "fewphoton.mirrors", file.mirrors, "[mirrors]")
    counter = _driver(COUNTERS, "fewphoton.counters", file.counter, "[counter]")
    scanner = None if file.scanner is None else _driver(SCANNERS, "fewphoton.scanners", file.scanner, "[scanner]")
    drivers = Drivers(mirrors, counter, scanner)
    parts = Parts(
        name=file.name,
        mirrors=_read(mirrors.Settings, file.mirrors, "[mirrors]"),
        counter=_read(counter.Settings, file.counter, "[counter]"),
        geometry=_read(Geometry, file.geometry, "[geometry]"),
        detector=_detector(file.detector or {}, "[detector]"),
        scanner=_read(scanner.Settings, file.scanner or {}, "[scanner]") if scanner else None,
    )
    if not parts.geometry.fits(*parts.mirrors.size):
        raise ConfigurationError(
            "The spectrum runs off the chip of {} × {} mirrors.".format(*parts.mirrors.size),
            "Correct centre, length or angle_deg under [geometry].",
        )
    if file.emulator is None:
        return PairedInstrument(parts, drivers, Ports())
    bench = _read(BenchSettings, file.emulator, "[emulator]")
    truth = {
        "geometry": _read(Geometry, file.geometry | bench.geometry, "[emulator.geometry]"),
        "detector": _detector((file.detector or {}) | bench.detector, "[emulator.detector]"),
        "scanner": scanner and _read(scanner.Settings, (file.scanner or {}) | bench.scanner, "[emulator.scanner]"),
    }
    return EmulatedInstrument(parts, drivers, bench, parts.model_copy(update=truth))


def _detector(table: dict[str, Any], where: str) -> Detector:
    return Detector(**dict(_read(DetectorTable, table, where)))


def _driver(built_in: dict[str, type[Driver]], group: str, table: dict[str, Any], where: str) -> type[Driver]:
    name = str(table.get("driver", ""))
    if name in built_in:
        return built_in[name]
    installed: EntryPoints = entry_points(group=group)
    if name not in installed.names:
        known = ", ".join(sorted({*built_in, *installed.names}))
        raise ConfigurationError(f"In {where}, there is no driver {name!r}.", f"Set driver to one of: {known}.")
    try:
        driver: type[Driver] = installed[name].load()
    except (ImportError, AttributeError) as error:
        raise ConfigurationError(f"The driver {name!r} did not load ({error}).", "Reinstall its package.") from error
    return driver


def _read(model: type[AnyTable], table: dict[str, Any], where: str) -> AnyTable:
    try:
        return model.model_validate(table)
    except ValidationError as invalid:
        problems = []
        for error in invalid.errors():
            key = str(error["loc"][0]) if error["loc"] else ""
            if error["type"] == "extra_forbidden":
                likely = get_close_matches(key.lower(), model.model_fields, n=1)
                hint = f"did you mean {likely[0]}?" if likely else f"known: {', '.join(model.model_fields)}"
                problems.append(f"{key} is not a key ({hint})")
            elif error["type"] == "missing":
                problems.append(f"{key} is {'missing' if len(error['loc']) == 1 else 'too short'}")
            elif key:
                problems.append(f"{key} = {error['input']!r:.60} is wrong ({error['msg']})")
            else:
                problems.append(error["msg"].removeprefix("Value error, "))
        raise ConfigurationError(f"In {where}, {'; '.join(problems)}.", "Correct the file.") from None
