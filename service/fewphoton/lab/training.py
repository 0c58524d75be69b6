"""Puts a library into the instrument's units.

An imported spectrum has arbitrary units and another spectrometer's line shape. A scan is already photons a
second through this instrument, so it is neither scaled nor blurred.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton.lab.bench import centres, in_words, same_axis
from fewphoton.store import StoredSpectrum
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson import Channels, ModelOptions, Spectrum

DEFAULT_PHOTON_RATE_HZ = 1e5


@dataclass(frozen=True)
class TrainingSet:
    spectra: list[Spectrum]
    channels: Channels
    options: ModelOptions
    photon_rate_hz: float | None  # of the median imported chemical, however that was settled


def training_set(library: Sequence[StoredSpectrum], channels: Channels, options: ModelOptions) -> TrainingSet:
    """What to learn from. Raises if that cannot make a model."""
    spectra, rate_hz = as_spectra(library, channels.edges_cm1), options.photon_rate_hz
    poisson.check_library(spectra, channels, options)
    scans = sum(spectrum.sd is not None for spectrum in spectra)
    if 0 < scans < len(spectra):  # the designer would scale them all alike
        spectra, rate_hz = in_photons(spectra, channels.edges_cm1, rate_hz, options.blanks)
        return TrainingSet(spectra, channels, replace(options, photon_rate_hz=None), rate_hz)
    rate_hz = rate_hz or (None if scans else DEFAULT_PHOTON_RATE_HZ)
    return TrainingSet(spectra, channels, replace(options, photon_rate_hz=rate_hz), rate_hz)


def as_spectra(library: Sequence[StoredSpectrum], edges_cm1: Floats) -> list[Spectrum]:
    """Only scans on these channels keep their `sd`. One on other channels counts as imported."""
    remedies = {"nm": "Import it again with laser_nm.", "pixel": "Export it with a calibrated axis."}
    spectra, axis = [], centres(edges_cm1)
    for stored in library:
        if remedy := remedies.get(stored.x_unit):
            raise RefusedError(f"The axis of {stored.source} is in {stored.x_unit}, not Raman shift. {remedy}")
        local = same_axis(stored.x, axis)
        spectra.append(Spectrum(stored.chemical, stored.x, stored.y, stored.sd if local else None, local=local))
    return spectra


def in_photons(
    spectra: Sequence[Spectrum], edges_cm1: Floats, photon_rate_hz: float | None, blanks: Collection[str]
) -> tuple[list[Spectrum], float | None]:
    """The spectra scaled to photons a second, and the rate that the median imported chemical was given.

    Without `photon_rate_hz`, chemicals that were both imported and scanned tell the scale.
    """
    only_scans = all(spectrum.sd is not None for spectrum in spectra)
    if only_scans and photon_rate_hz is None:
        return list(spectra), None
    unscaled = _totals([spectrum for spectrum in spectra if only_scans or spectrum.sd is None], edges_cm1)
    median = float(np.median([unscaled[name] for name in unscaled.keys() - blanks or unscaled]))
    if not median > 0:
        raise RefusedError(f"The library has no light on the instrument's {in_words(edges_cm1)}. Check its axis.")
    if photon_rate_hz is None:
        scanned = _totals([spectrum for spectrum in spectra if spectrum.sd is not None], edges_cm1)
        ratios = [scanned[name] / unscaled[name] for name in scanned.keys() - blanks if unscaled.get(name)]
        photon_rate_hz = median * float(np.median(ratios)) if ratios else DEFAULT_PHOTON_RATE_HZ
    factor = photon_rate_hz / median
    scaled = [replace(s, intensity=s.intensity * factor) if only_scans or s.sd is None else s for s in spectra]
    return scaled, photon_rate_hz


def binned(spectrum: Spectrum, edges_cm1: Floats) -> Floats:
    return np.maximum(poisson.rebin(spectrum.shift_cm1, spectrum.intensity, edges_cm1), 0)


def _totals(spectra: Sequence[Spectrum], edges_cm1: Floats) -> dict[str, float]:
    """Each label's mean light with every mirror on."""
    replicates = defaultdict(list)
    for spectrum in spectra:
        replicates[spectrum.label].append(binned(spectrum, edges_cm1).sum())
    return {label: float(np.mean(totals)) for label, totals in replicates.items()}
