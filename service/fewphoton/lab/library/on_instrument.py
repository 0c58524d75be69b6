"""Puts a library into the instrument's units.

An imported spectrum has arbitrary units and another spectrometer's line shape. A scan is already photons a
second through this instrument, so it is neither scaled nor blurred.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from fewphoton.errors import NotFoundError, RefusedError
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.channels import in_words, same_axis
from fewphoton.lab.jobs.lifecycle import Jobs
from fewphoton.lab.library.libraries import Libraries
from fewphoton.lab.library.properties import value_of
from fewphoton.lab.library.usability import require_raman
from fewphoton.store import CalibrationRecord, ScanRecord, StoredSpectrum
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson import Channels, ModelOptions, Spectrum
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.scans import scan_masks, solve_scan

DEFAULT_PHOTON_RATE_HZ = 1e5


@dataclass(frozen=True)
class TrainingSet:
    spectra: list[Spectrum]
    channels: Channels
    options: ModelOptions
    photon_rate_hz: float | None  # of the median imported chemical, however that was settled
    response_id: str


class LibraryOnInstrument:
    """The libraries as the instrument sees them under its calibrations."""

    def __init__(self, jobs: Jobs, instrument: CalibratedInstrument, libraries: Libraries) -> None:
        self._jobs, self._instrument, self._libraries = jobs, instrument, libraries

    def training_set(
        self,
        library_id: str,
        content: Sequence[StoredSpectrum],
        channels: Channels,
        options: ModelOptions,
        *,
        check: bool = True,
    ) -> TrainingSet:
        """What to learn from. With `check`, which rebins every spectrum, raises if that cannot make a model."""
        spectra, rate_hz = self.on_axis(content, channels.edges_cm1), options.photon_rate_hz
        if options.property:
            pairs = zip(spectra, content, strict=True)
            spectra = [replace(spectrum, value=value_of(stored, options.property)) for spectrum, stored in pairs]
        response = self.response(library_id) if same_axis(channels.edges_cm1, self._instrument.edges_cm1) else None
        if response:
            channels = replace(channels, blur_channels=response.blur_channels or 0, throughput=response.throughput)
            channels = replace(channels, library_shift_cm1=response.library_shift_cm1)
            spectra = [replace(spectrum, local=spectrum.sd is not None) for spectrum in spectra]
        if check:
            poisson.check_library(spectra, channels, options)
        scans = sum(spectrum.sd is not None for spectrum in spectra)
        if response or 0 < scans < len(spectra):  # the designer would scale them all alike
            spectra, rate_hz = in_photons(spectra, channels, rate_hz, options.blanks)
            options = replace(options, photon_rate_hz=None)
        else:
            rate_hz = rate_hz or (None if scans else DEFAULT_PHOTON_RATE_HZ)
            options = replace(options, photon_rate_hz=rate_hz)
        return TrainingSet(spectra, channels, options, rate_hz, response.id if response else "")

    def on_axis(self, content: Sequence[StoredSpectrum], edges_cm1: Floats) -> list[Spectrum]:
        """Like `as_spectra`, but this instrument's scans follow its calibrations."""
        spectra = as_spectra(content, edges_cm1)
        if same_axis(edges_cm1, self._instrument.edges_cm1):
            for index, stored in enumerate(content):
                if stored.sd is not None and (scanned := self._as_scanned(stored.source)):
                    spectra[index] = _moved(stored.chemical, *scanned, edges_cm1)
        return spectra

    def _as_scanned(self, scan_id: str) -> tuple[Floats, Floats, Floats] | None:
        """The spectrum, noise and edges of a scan of this instrument, as far as its calibrations tell.

        A configured value is a guess, so a scan made under it takes the first measured one. A scan made under a
        measured value keeps that: a later calibration differs because the instrument has changed since.
        """
        instrument = self._instrument
        try:
            scan = self._jobs.get(ScanRecord, scan_id)
        except NotFoundError:  # the library came from another installation
            return None
        if scan.instrument.id != instrument.id or not instrument.calibrations:
            return None
        in_force = [one for one in instrument.calibrations if one.id in scan.instrument.calibration_ids]
        then = instrument.described_by([*reversed(instrument.calibrations), *in_force])
        detector = replace(instrument.detector, dark_rate_hz=then.dark_rate_hz, leakage=then.leakage)
        masks = scan_masks(then.channels, scan.method)
        return *solve_scan(masks, scan.dwell_s, np.array(scan.counts, float), detector), np.array(then.edges_cm1)

    def response(self, library_id: str) -> CalibrationRecord | None:
        """The newest one for this library or for a version that it comes from."""
        responses = [record for record in self._instrument.calibrations if record.kind == "response"]
        lineage: list[str] = []
        with suppress(NotFoundError):
            while responses and library_id and library_id not in lineage:
                lineage.append(library_id)
                library = self._libraries.get(library_id)
                library_id = library.parent_id or library.copied_from
        return next((record for record in reversed(responses) if record.library_id in lineage), None)


def _moved(label: str, spectrum_hz: Floats, sd_hz: Floats, then_cm1: Floats, now_cm1: Floats) -> Spectrum:
    """A scan's photons shared among the channels as they lie now. Channels that it did not reach are left out."""
    if same_axis(then_cm1, now_cm1):
        return Spectrum(label, centres(now_cm1), spectrum_hz, sd_hz, local=True)
    widths_cm1 = np.diff(now_cm1)
    slack_cm1 = widths_cm1 / 2
    reached = (now_cm1[:-1] > then_cm1[0] - slack_cm1) & (now_cm1[1:] < then_cm1[-1] + slack_cm1)
    # A smooth curve through the running total keeps a band's width, where sharing by overlap would blur it.
    moved_hz = np.diff(PchipInterpolator(then_cm1, np.append(0, np.cumsum(spectrum_hz)))(now_cm1))
    sd_hz = np.interp(centres(now_cm1), centres(then_cm1), sd_hz)
    density = 1 if reached.all() else widths_cm1.mean() / widths_cm1  # which is what `rebin` takes it for then
    return Spectrum(label, centres(now_cm1)[reached], (moved_hz * density)[reached], sd_hz[reached], local=True)


def as_spectra(library: Sequence[StoredSpectrum], edges_cm1: Floats) -> list[Spectrum]:
    """Only scans on these channels keep their `sd`. One on other channels counts as imported."""
    require_raman(library)
    spectra, axis = [], centres(edges_cm1)
    for stored in library:
        local = same_axis(stored.x, axis)
        spectra.append(Spectrum(stored.chemical, stored.x, stored.y, stored.sd if local else None, local=local))
    return spectra


def in_photons(
    spectra: Sequence[Spectrum], channels: Channels, photon_rate_hz: float | None, blanks: Collection[str]
) -> tuple[list[Spectrum], float | None]:
    """The spectra scaled to photons a second, and the rate that the median imported chemical was given.

    Without `photon_rate_hz`, the scale comes from the throughput, or else from chemicals both imported and scanned.
    """
    only_scans = all(spectrum.sd is not None for spectrum in spectra)
    if only_scans and photon_rate_hz is None:
        return list(spectra), None
    unscaled = _totals([spectrum for spectrum in spectra if only_scans or spectrum.sd is None], channels)
    median = float(np.median([unscaled[name] for name in unscaled.keys() - blanks or unscaled]))
    if not median > 0:
        axis = in_words(channels.edges_cm1)
        raise RefusedError(f"The library has no light on the instrument's {axis}. Check its axis.")
    if photon_rate_hz is None and channels.throughput is not None:
        photon_rate_hz = median
    elif photon_rate_hz is None:
        scanned = _totals([spectrum for spectrum in spectra if spectrum.sd is not None], channels)
        ratios = [scanned[name] / unscaled[name] for name in scanned.keys() - blanks if unscaled.get(name)]
        photon_rate_hz = median * float(np.median(ratios)) if ratios else DEFAULT_PHOTON_RATE_HZ
    factor = photon_rate_hz / median
    scaled = [replace(s, intensity=s.intensity * factor) if only_scans or s.sd is None else s for s in spectra]
    return scaled, photon_rate_hz


def binned(spectrum: Spectrum, edges_cm1: Floats) -> Floats:
    return np.maximum(poisson.rebin(spectrum.shift_cm1, spectrum.intensity, edges_cm1), 0)


def _totals(spectra: Sequence[Spectrum], channels: Channels) -> dict[str, float]:
    """Each label's mean light with every mirror on."""
    replicates = defaultdict(list)
    for spectrum in spectra:
        throughput = 1 if spectrum.local or channels.throughput is None else channels.throughput
        replicates[spectrum.label].append((binned(spectrum, channels.edges_cm1) * throughput).sum())
    return {label: float(np.mean(totals)) for label, totals in replicates.items()}
