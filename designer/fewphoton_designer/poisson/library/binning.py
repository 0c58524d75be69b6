"""Library spectra, brought onto the instrument's channels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import Channels, centres, moved, rebin
from fewphoton_designer.poisson.library.backgrounds import parted
from fewphoton_designer.poisson.library.continuum import white_noise
from fewphoton_designer.poisson.library.coverage import by_owner, coverage, filled, owner_means
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.library.spikes import lone_spikes, replicate_spikes
from fewphoton_designer.poisson.options import ModelOptions

MOST_BACKGROUND = 3.0  # times the bands' light; no more of a library's is expected of its samples
# How far what is taken from under the bands may be off, as a share of it.
SMOOTH_ERROR = 0.003
WING_ERROR = 0.015


@dataclass(frozen=True, eq=False)
class Library:
    """Spectra in photons a second per channel, free of the spikes that replicates expose.

    Arrays of rates are (spectra, channels).
    """

    chemicals: tuple[str, ...]
    priors: Floats
    edges_cm1: Floats
    usable: Bools  # the channels that masks may open
    calibrated: bool  # whether the imported spectra were corrected by a measured response
    bandless: Bools  # (chemicals,): those that keep their continuum, having nothing else
    rows_hz: Floats  # as a sample is expected to be: with its background up to `MOST_BACKGROUND`, and never negative
    bands_hz: Floats  # without any background; noise may leave a little below zero
    smooth_hz: Floats  # the offset and fluorescence that were under them
    wing_hz: Floats
    noise_hz: Floats  # standard deviation of each value
    covered: Bools  # (spectra, channels): where each has data of its own, usable or not
    imported: Bools  # (spectra,): not scanned by this instrument
    spectrometer: Ints  # (spectra,): equal for this instrument's scans, and for imports on one axis
    owner: Ints  # index into the chemicals, and past them into the blanks
    source: Ints  # index into the spectra as they were given
    spike_cm1: Floats  # where each has its worst spike, or NaN

    def means(self, values: Floats | Bools) -> Floats:
        """For each owner, from values for each spectrum."""
        return owner_means(values, self.owner)

    def only(self, spectra: Bools) -> Self:
        """Every owner must keep one."""
        each = ("rows_hz", "bands_hz", "smooth_hz", "wing_hz", "noise_hz", "covered", "imported", "spectrometer")
        return replace(self, **{name: getattr(self, name)[spectra] for name in (*each, "owner", "source", "spike_cm1")})


class _Chosen(NamedTuple):
    chemicals: tuple[str, ...]
    priors: Floats
    source: list[int]
    owner: Ints
    covered: Bools
    usable: Bools


def _kept(spectra: Sequence[Spectrum], options: ModelOptions) -> tuple[tuple[str, ...], Floats, list[int]]:
    """The chemicals, their priors, and the indices of the spectra that are of them or of blanks."""
    labels = list(dict.fromkeys(spectrum.label for spectrum in spectra))
    for name in [*options.blanks, *(options.priors or ())]:
        if name not in labels:
            raise InputError(
                f"The library has no spectrum labelled {name!r}. Check the spelling against its chemicals."
            )
    weights = dict.fromkeys(labels, 1.0) if options.priors is None else options.priors
    chemicals = tuple(name for name in labels if weights.get(name, 0) > 0 and name not in options.blanks)
    if not chemicals:
        raise InputError("A model needs a chemical, and this one would have none. Give one a prior above zero.")
    priors = np.array([weights[name] for name in chemicals], float)
    wanted = {*chemicals, *options.blanks}
    return chemicals, priors / priors.sum(), [i for i, spectrum in enumerate(spectra) if spectrum.label in wanted]


def _as_seen(spectrum: Spectrum, values: Floats, channels: Channels) -> Floats:
    """Values on the spectrum's axis, as this instrument's channels would see them."""
    if channels.library_shift_cm1 and not spectrum.local:
        values = moved(spectrum.shift_cm1, values, channels.library_shift_cm1)
    binned = rebin(spectrum.shift_cm1, values, channels.edges_cm1)
    if spectrum.local:
        return binned
    if channels.blur_channels > 0:
        binned = gaussian_filter1d(binned, channels.blur_channels)
    return binned if channels.throughput is None else binned * channels.throughput


def _chosen(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> _Chosen:
    chemicals, priors, source = _kept(spectra, options)
    kept = [spectra[index] for index in source]
    index_of = {name: index for index, name in enumerate(dict.fromkeys([*chemicals, *options.blanks]))}
    owner = np.array([index_of[spectrum.label] for spectrum in kept])
    covered, usable = coverage(kept, owner, len(chemicals), channels)
    for spectrum, span in zip(kept, covered & usable, strict=True):
        if not np.any(rebin(spectrum.shift_cm1, spectrum.intensity, channels.edges_cm1)[span] > 0):
            raise InputError(f"A spectrum of {spectrum.label!r} has no light in the instrument's range. Remove it.")
    return _Chosen(chemicals, priors, source, owner, covered, usable)


def checked_chemicals(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> tuple[str, ...]:
    """Those that a model would have. Raises `InputError` if these spectra cannot be brought onto the channels."""
    return _chosen(spectra, channels, options).chemicals


def _spikes(spectra: Sequence[Spectrum], rows: Floats, owner: Ints, channels: Channels) -> tuple[Floats, Bools]:
    """The light of each spectrum's spikes, and which spectra have replicates enough to be sure of them."""
    spikes, is_sure = np.zeros_like(rows), np.bincount(owner)[owner] >= 3
    for each in np.unique(owner[is_sure]):
        spikes[owner == each] = replicate_spikes(np.maximum(rows[owner == each], 0))
    for row in np.flatnonzero(~is_sure).tolist():
        spectrum = spectra[row]
        spikes[row] = _as_seen(spectrum, lone_spikes(spectrum.shift_cm1, spectrum.intensity), channels)
    return spikes, is_sure


def bin_library(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> Library:
    """The spectra as this instrument's channels would see them. Raises `InputError` if they cannot make a model."""
    chemicals, priors, source, owner, covered, usable = _chosen(spectra, channels, options)
    kept, edges = [spectra[index] for index in source], channels.edges_cm1
    known = (by_owner(covered, owner) & usable)[owner]
    rows = filled(np.array([_as_seen(s, s.intensity, channels) for s in kept]), covered & usable, owner)
    spikes, is_sure = _spikes(kept, rows, owner, channels)
    spikes *= known
    rows -= spikes * is_sure[:, None]
    parts, bandless = parted(rows, known, owner, len(chemicals), edges, "fluorescence" in options.allow_for)

    stated = [
        np.full(len(usable), level) if spectrum.sd is None else _as_seen(spectrum, spectrum.sd, channels)
        for spectrum, level in zip(kept, white_noise(parts.bands, known), strict=True)
    ]
    # Without replicates a spike might be a very sharp band, so the model allows for both.
    unsure = np.array([stated, spikes * ~is_sure[:, None], SMOOTH_ERROR * parts.smooth, WING_ERROR * parts.wing])
    noise = np.linalg.norm(unsure, axis=0) * known

    bands, under = np.maximum(parts.bands, 0), parts.smooth + parts.wing
    most = MOST_BACKGROUND * bands.sum(1, keepdims=True)
    rows = np.maximum(rows - under * (1 - most / np.maximum(under.sum(1, keepdims=True), most + 1e-300)), 0)
    rows += 1e-5 * (rows.mean(1, keepdims=True) + 1e-9 * rows.mean())
    scale = 1.0
    if options.photon_rate_hz is not None:
        totals = np.bincount(owner, rows.sum(1)) / np.bincount(owner)
        scale = options.photon_rate_hz / float(np.median(totals[: len(chemicals)]))
    axes = [(0, 0, 0) if s.is_scan else (len(s.shift_cm1), *s.shift_cm1[[0, -1]]) for s in kept]
    return Library(
        chemicals=chemicals,
        priors=priors,
        edges_cm1=edges,
        usable=usable,
        bandless=bandless,
        rows_hz=scale * rows,
        bands_hz=scale * parts.bands,
        smooth_hz=scale * parts.smooth,
        wing_hz=scale * parts.wing,
        noise_hz=scale * noise,
        covered=covered,
        imported=np.array([not spectrum.is_scan for spectrum in kept]),
        calibrated=channels.throughput is not None,
        spectrometer=np.unique(axes, axis=0, return_inverse=True)[1],
        owner=owner,
        source=np.array(source),
        spike_cm1=np.where(spikes.max(1) > 0, centres(edges)[spikes.argmax(1)], np.nan),
    )
