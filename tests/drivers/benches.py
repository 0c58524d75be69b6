"""Emulated instruments whose counts can be predicted exactly."""

import tomllib
from pathlib import Path

from fewphoton_drivers.configuration import build_instrument

INSTRUMENTS = Path(__file__).parents[2] / "deploy" / "instruments"
PAIRINGS = ["dlpc900-sr400", "dlpc900-tdc1", "alp-sr400", "alp-tdc1"]
IDEAL = dict.fromkeys(["leakage", "dead_time_s", "afterpulsing", "blur_channels"], 0)
DARK_HZ = 200
EIGHT_CHANNELS = {"channels": 8, "length": 64, "height": 4, "axis_cm1": [0, 10]}


def tables(pairing, **changes):
    found = tomllib.loads((INSTRUMENTS / f"emulated-{pairing}.toml").read_text(encoding="utf-8"))
    return found | {name: found.get(name, {}) | change for name, change in changes.items()}


def noiseless(pairing, geometry=EIGHT_CHANNELS, emulator=None, **changes):
    emulator = {"shot_noise": False} | (emulator or {})
    return build_instrument(tables(pairing, geometry=geometry, detector=IDEAL, emulator=emulator, **changes))
