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
    _require_raman_shifts(library)
    axis = centres(channels.edges_cm1)
    origins = {(_is_scan(spectrum, axis), same_axis(spectrum.x, axis)) for spectrum in library}
    sharp, rate_hz = replace(channels, blur_channels=0.0), options.photon_rate_hz
    if len(origins) > 1:
        rates_hz, rate_hz = channel_rates(library, channels, rate_hz, options.blanks)
        spectra = [
            Spectrum(spectrum.chemical, axis, row, spectrum.sd if _is_scan(spectrum, axis) else None)
            for spectrum, row in zip(library, rates_hz, strict=True)
        ]
        training = TrainingSet(spectra, sharp, replace(options, photon_rate_hz=None), rate_hz)
    else:
        ((scanned, on_centres),) = origins
        rate_hz = rate_hz or (None if scanned else DEFAULT_PHOTON_RATE_HZ)
        spectra = [Spectrum(s.chemical, axis if on_centres else s.x, s.y, s.sd if scanned else None) for s in library]
        options = replace(options, photon_rate_hz=rate_hz)
        training = TrainingSet(spectra, sharp if on_centres else channels, options, rate_hz)
    poisson.check_library(training.spectra, training.channels, training.options)
    return training


def channel_rates(
    library: Sequence[StoredSpectrum], channels: Channels, photon_rate_hz: float | None, blanks: Collection[str]
) -> tuple[Floats, float | None]:
    """Each spectrum in photons a second per channel, and the rate that the median imported chemical was given.

    Without `photon_rate_hz`, chemicals that were both imported and scanned tell the scale.
    """
    _require_raman_shifts(library)
    axis = centres(channels.edges_cm1)
    rates = np.array([_on_channels(spectrum, channels) for spectrum in library])
    scanned = np.array([_is_scan(spectrum, axis) for spectrum in library])
    if scanned.all() and photon_rate_hz is None:
        return rates, None
    scaled = scanned if scanned.all() else ~scanned
    labels = np.array([spectrum.chemical for spectrum in library], dtype=object)
    imported, measured = (mean_spectra(labels[rows], np.maximum(rates[rows], 0)) for rows in (scaled, ~scaled))
    median = float(np.median([imported[name].sum() for name in imported.keys() - blanks or imported]))
    if not median > 0:
        raise RefusedError(f"The library's spectra have no light on the instrument's {in_words(channels.edges_cm1)}.")
    ratios = [measured[name].sum() / row.sum() for name, row in imported.items() if name in measured and row.any()]
    photon_rate_hz = photon_rate_hz or (median * float(np.median(ratios)) if ratios else DEFAULT_PHOTON_RATE_HZ)
    rates[scaled] *= photon_rate_hz / median
    return rates, photon_rate_hz


def mean_spectra(labels: Collection[str], rates: Floats) -> dict[str, Floats]:
    rows = defaultdict(list)
    for label, row in zip(labels, rates, strict=True):
        rows[label].append(row)
    return {label: np.mean(replicates, axis=0) for label, replicates in rows.items()}


def _is_scan(spectrum: StoredSpectrum, axis: Floats) -> bool:
    """A scan on other channels counts as imported."""
    return spectrum.sd is not None and same_axis(spectrum.x, axis)


def _on_channels(spectrum: StoredSpectrum, channels: Channels) -> Floats:
    edges = channels.edges_cm1
    if same_axis(spectrum.x, centres(edges)):
        return spectrum.y
    if spectrum.x[-1] <= edges[0] or spectrum.x[0] >= edges[-1]:
        raise RefusedError(
            f"{spectrum.chemical} in {spectrum.source} lies outside the instrument's {in_words(edges)}. "
            "Drop it from the library, or change the instrument's range."
        )
    return np.asarray(poisson.on_channels([Spectrum(spectrum.chemical, spectrum.x, spectrum.y)], channels)[0])


def _require_raman_shifts(library: Sequence[StoredSpectrum]) -> None:
    remedies = {"nm": "Import it again with laser_nm.", "pixel": "Export it with a calibrated axis."}
    for spectrum in library:
        if remedy := remedies.get(spectrum.x_unit):
            raise RefusedError(f"The axis of {spectrum.source} is in {spectrum.x_unit}, not Raman shift. {remedy}")
