"""Checks an instrument link by link, and says what to fix. It opens only the devices that are configured."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers import scanning
from fewphoton_drivers.configuration import open_instrument
from fewphoton_drivers.errors import DeviceError, InstrumentError
from fewphoton_drivers.instrument import Instrument, SampleHolder
from fewphoton_drivers.paired import PairedInstrument
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.scanners.driver import ScannerDriver

OFF, ON, LOWER_HALF, UPPER_HALF = range(4)
DWELL_S = 0.1
PIXEL_S = 1e-3
SWEPT_FRAME = (4, 32)
SIGMAS = 5
MAX_LEAKAGE = 0.2


@dataclass(frozen=True)
class Finding:
    link: str
    status: Literal["ok", "failed", "skipped"]
    detail: str
    remedy: str = ""


def doctor(path: str | Path) -> list[Finding]:
    """Check a configuration. A real instrument needs a steady, bright sample; an emulated one is given a lamp."""
    try:
        instrument = open_instrument(path)
    except InstrumentError as error:
        return [Finding("configuration", "failed", error.cause, error.remedy)]
    description = instrument.description
    if isinstance(instrument, SampleHolder):
        instrument.set_sample(np.full(description.channels, 2e5 / description.channels))
    low_cm1, *_, high_cm1 = description.edges_cm1
    detail = f"{description.name}: {description.channels} channels from {low_cm1:.0f} to {high_cm1:.0f} cm-1"
    read = Finding("configuration", "ok", detail + " (emulated)" * description.simulated)
    return [read, *examine(instrument)]


def examine(instrument: Instrument, dark_rate_hz: float | None = None) -> list[Finding]:
    """Check an instrument that the calling thread owns, with the sample that it has. It is left closed.

    `dark_rate_hz` is a calibrated one, in place of the configured.
    """
    dark_rate_hz = instrument.description.dark_rate_hz if dark_rate_hz is None else dark_rate_hz
    findings: list[Finding] = []
    instrument.close()
    try:
        if isinstance(instrument, PairedInstrument):
            for name, device in instrument.devices.items():
                found = _check(f"{name} found", device.open, after=[])
                findings += [found, _check(f"{name} reply", device.initialise, after=[found])]
            instrument.close()
        findings.append(_check("masks load", partial(_load, instrument), after=findings))
        findings.append(_check("trigger arrives", partial(_trigger, instrument), after=findings))
        findings.append(_check("light follows the mask", partial(_light, instrument, dark_rate_hz), after=findings))
        if isinstance(instrument, PairedInstrument) and instrument.scanner_driver:
            scan = partial(_scan, instrument, instrument.scanner_driver)
            findings.append(_check("lines have their pixels", scan, after=findings[:-1]))  # in the dark too
    finally:
        instrument.close()
    return findings


def _check(link: str, step: Callable[[], str | None], after: list[Finding]) -> Finding:
    if blocking := [finding.link for finding in after if finding.status == "failed"]:
        return Finding(link, "skipped", f"Needs: {', '.join(blocking)}.")
    try:
        return Finding(link, "ok", step() or "")
    except InstrumentError as error:
        return Finding(link, "failed", error.cause, error.remedy)


def _load(instrument: Instrument) -> None:
    lower = np.arange(instrument.description.channels) < instrument.description.channels // 2
    instrument.load(np.array([lower & ~lower, lower | ~lower, lower, ~lower]))


def _trigger(instrument: Instrument) -> str:
    exposures = sum(len(batch.counts) for batch in play_all(instrument, [OFF] * 8, [1e-3] * 8))
    return f"One trigger for each of {exposures} masks."


def _scan(instrument: Instrument, driver: ScannerDriver) -> str:
    """A small frame over the whole field, with each of two masks. A stage then goes back, within its field."""
    scanner, limits = driver.description, instrument.scan_limits
    rows, columns = scanner.raster or (SWEPT_FRAME if scanner.min_sweep_dwell_s else (2, 2))
    _load(instrument)
    stood_um = driver.position_um()
    x_um, y_um = (np.tile(each, 2) for each in scanner.frame_um(rows, columns))
    dwell_s = np.full(len(x_um), limits.min_dwell_s if scanner.raster else max(limits.min_dwell_s, PIXEL_S))
    line_length = columns if scanner.min_sweep_dwell_s else 0
    path = scanning.Path(x_um, y_um, np.repeat([OFF, ON], rows * columns), dwell_s, line_length)
    counted = sum(len(piece.counts) for piece in instrument.scan(path))
    if stood_um:
        instrument.move_to(*np.clip(stood_um, 0, scanner.field_um))
        instrument.rest()
    return f"{counted // columns} lines of {columns} pixels, over " + "{:g} × {:g} µm.".format(*scanner.field_um)


def _rates_hz(instrument: Instrument) -> tuple[NDArray[np.float64], float]:
    """Each mask's rate, corrected for dead time, and the noise that a sum or difference of them can reach."""
    counts, time_s = np.zeros(4), np.zeros(4)
    order = [ON, LOWER_HALF, OFF, UPPER_HALF, UPPER_HALF, OFF, LOWER_HALF, ON]  # a steady drift cancels
    for batch in play_all(instrument, order, [DWELL_S] * len(order)):
        np.add.at(counts, batch.mask, batch.counts)
        np.add.at(time_s, batch.mask, batch.dwell_s)
    measured_hz = counts / time_s / (1 + instrument.description.afterpulsing)
    busy = measured_hz * instrument.description.dead_time_s
    if busy.max() > 0.5:
        raise DeviceError(f"The detector is saturated at {measured_hz.max():.3g} counts/s.", "Reduce the light.")
    return measured_hz / (1 - busy), SIGMAS * float(np.sqrt(np.sum(counts / time_s**2)))


def _light(instrument: Instrument, dark_hz: float) -> str:
    rate_hz, noise_hz = _rates_hz(instrument)
    off_hz, on_hz = rate_hz[OFF], rate_hz[ON]
    seen = f"{on_hz:.0f} counts/s with all mirrors on, {off_hz:.0f} with all off."
    if not rate_hz.any():
        raise DeviceError("There are no counts, not even dark ones.", "Check the detector's power, cable and level.")
    if off_hz - on_hz > noise_hz:
        raise DeviceError(f"The mirrors act in reverse: {seen}", "Change inverted under [geometry].")
    if on_hz - off_hz <= noise_hz and off_hz <= 3 * dark_hz + noise_hz:
        raise DeviceError(
            f"No light follows the mirrors: {seen}",
            "Switch the laser on, put a sample in, and check that [geometry] is where the spectrum falls.",
        )
    if on_hz - off_hz <= noise_hz or off_hz - dark_hz > MAX_LEAKAGE * (on_hz - dark_hz) + noise_hz:
        raise DeviceError(
            f"Too much light passes whatever the mask: {seen}",
            "Shut out room light, and check dark_rate_hz under [detector].",
        )
    halves_hz = rate_hz[LOWER_HALF] + rate_hz[UPPER_HALF] - off_hz
    if abs(halves_hz - on_hz) > 0.1 * on_hz + noise_hz:
        raise DeviceError(
            f"The spectrum's two halves add up to {halves_hz:.0f} counts/s, but there are {seen}",
            "Use a steady sample and check dead_time_s. On a DLPC900, try reorder = false under [mirrors].",
        )
    return seen
