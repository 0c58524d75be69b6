"""Emulated instruments whose counts can be predicted exactly."""

import tomllib
from pathlib import Path

import numpy as np

from fewphoton_drivers.configuration import build_instrument
from fewphoton_drivers.simulation import Scene

INSTRUMENTS = Path(__file__).parents[2] / "deploy" / "instruments"
SHIPPED = sorted(path.stem.removeprefix("emulated-") for path in INSTRUMENTS.glob("emulated-*-*.toml"))
PAIRINGS = [
    f"{mirrors}-{counter}" for mirrors in ("dlpc900", "alp") for counter in ("sr400", "tdc1", "ni", "timetagger")
]
# Each scanner with each counter that it can have, and with both mirror arrays.
SCANNING = [
    *("dlpc900-ni-galvo", "alp-timetagger-galvo", "alp-tdc1-galvo"),
    *("dlpc900-tdc1-stage", "alp-sr400-stage"),
    *("dlpc900-timetagger-external", "alp-ni-external", "dlpc900-tdc1-external"),
]
IDEAL = dict.fromkeys(["leakage", "dead_time_s", "afterpulsing", "blur_channels"], 0)
DARK_HZ = 200
EIGHT_CHANNELS = {"channels": 8, "length": 64, "height": 4, "axis_cm1": [0, 10]}
SMALL_RASTER = {"rows": 3, "columns": 4, "pixel_us": 100, "line_us": 600, "frame_us": 2300, "delay_us": 10}


def _shipped_with(part):
    name = next(name for name in SHIPPED if part in name.split("-"))
    return tomllib.loads((INSTRUMENTS / f"emulated-{name}.toml").read_text(encoding="utf-8"))


def tables(devices, **changes):
    """The tables of the shipped files, put together for devices such as `alp-ni` or `alp-ni-galvo`."""
    mirrors, counter, *scanner = map(_shipped_with, devices.split("-"))
    found = {"name": devices, "counter": counter["counter"], **({"scanner": scanner[0]["scanner"]} if scanner else {})}
    found |= {name: mirrors[name] for name in ("mirrors", "geometry", "emulator")}
    return found | {name: found.get(name, {}) | change for name, change in changes.items()}


def noiseless(devices, geometry=EIGHT_CHANNELS, emulator=None, **changes):
    emulator = {"shot_noise": False, "focus_um": 0} | (emulator or {})
    if devices.endswith("external"):
        changes["scanner"] = SMALL_RASTER | changes.get("scanner", {})
    return build_instrument(tables(devices, geometry=geometry, detector=IDEAL, emulator=emulator, **changes))


class Chequers:
    """A scene of 3 rows and 4 columns in which every cell and every mask has a rate of its own."""

    spectrum_hz = 3137.0 * 2 ** np.arange(8)
    brightness = np.geomspace(0.3, 1.5, 12)[np.arange(12) * 5 % 12].reshape(3, 4)

    def __init__(self, devices, masks=None, **changes):
        self.instrument = instrument = noiseless(devices, **changes)
        scene = Scene(self.spectrum_hz[None], np.zeros((3, 4), int), self.brightness)
        instrument.set_scene(scene, instrument.description.edges_cm1)
        self.masks = np.arange(64, 256, 37)[:, None] >> np.arange(8) & 1 == 1 if masks is None else masks
        instrument.load(self.masks)

    def expected(self, path, dwell_s):
        width_um, height_um = self.instrument.scanner.field_um
        cells = self.brightness[(path.y_um / height_um * 3).astype(int), (path.x_um / width_um * 4).astype(int)]
        return (self.masks[path.mask] @ self.spectrum_hz * cells + DARK_HZ) * dwell_s
