"""Library spectra, brought onto the instrument's channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import Channels, centres, point_edges, rebin
from fewphoton_designer.poisson.library.spikes import lone_spikes, replicate_spikes
from fewphoton_designer.poisson.options import ModelOptions

LEAST_COVERED_SHARE = 0.1  # of the channels; less is likelier a wrong axis than a narrow library


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One library spectrum on its own axis, in any unit of intensity. Replicates share a label."""

    label: str
    shift_cm1: Floats  # ascending
    intensity: Floats
    sd: Floats | None = None  # its own noise, where known
    local: bool = False  # it already has this instrument's line shape and throughput


@dataclass(frozen=True, eq=False)
class Library:
    """Spectra in photons a second per channel, free of negative values and of the spikes that replicates expose."""

    chemicals: tuple[str, ...]
    priors: Floats
    edges_cm1: Floats
    usable: Bools  # channels that every spectrum covers and the instrument does not exclude
    rows_hz: Floats  # (spectra, channels)
    noise_hz: Floats  # known standard deviation of each value
    owner: Ints  # index into the chemicals, and past them into the blanks
    source: Ints  # index into the spectra as they were given
    spike_cm1: Floats  # where each has its worst spike, or NaN

    def rows_of(self, owner: int) -> Floats:
        rows: Floats = self.rows_hz[self.owner == owner]
        return rows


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


def _usable(spectra: Sequence[Spectrum], channels: Channels) -> Bools:
    edges = channels.edges_cm1
    slack = 0.1 * np.diff(edges)
    usable = np.ones(len(edges) - 1, bool)
    usable[list(channels.excluded)] = False
    least = max(2, LEAST_COVERED_SHARE * usable.sum())
    for spectrum in spectra:
        if len(spectrum.shift_cm1) < 2 or not np.isfinite(spectrum.intensity).all():
            raise InputError(f"The spectrum of {spectrum.label!r} needs two or more points, all finite numbers.")
        low, high = point_edges(spectrum.shift_cm1)[[0, -1]]
        if np.abs(centres(edges)[[0, -1]] - spectrum.shift_cm1[[0, -1]]).max() > slack.min():
            usable &= (edges[:-1] >= low - slack) & (edges[1:] <= high + slack)
        if usable.sum() < least:
            raise InputError(
                f"The spectrum of {spectrum.label!r} runs from {low:.0f} to {high:.0f} cm-1, outside most of the "
                f"instrument's range of {edges[0]:.0f} to {edges[-1]:.0f} cm-1 or of the other spectra's. "
                f"All must share at least {LEAST_COVERED_SHARE:.0%} of the channels. Check the axis and its unit."
            )
    return usable


def _as_seen(spectrum: Spectrum, values: Floats, channels: Channels) -> Floats:
    """Values on the spectrum's axis, as this instrument's channels would see them."""
    binned = rebin(spectrum.shift_cm1, values, channels.edges_cm1)
    if spectrum.local:
        return binned
    if channels.blur_channels > 0:
        binned = gaussian_filter1d(binned, channels.blur_channels)
    return binned if channels.throughput is None else binned * channels.throughput


def checked_chemicals(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> tuple[str, ...]:
    """Those that a model would have. Raises `InputError` if these spectra cannot be brought onto the channels."""
    chemicals, _, source = _kept(spectra, options)
    kept = [spectra[index] for index in source]
    usable = _usable(kept, channels)
    for spectrum in kept:
        if not np.any(rebin(spectrum.shift_cm1, spectrum.intensity, channels.edges_cm1)[usable] > 0):
            raise InputError(f"A spectrum of {spectrum.label!r} has no light in the instrument's range. Remove it.")
    return chemicals


def bin_library(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> Library:
    """The spectra as this instrument's channels would see them. Raises `InputError` if they cannot make a model."""
    checked_chemicals(spectra, channels, options)
    chemicals, priors, source = _kept(spectra, options)
    kept, edges = [spectra[index] for index in source], channels.edges_cm1
    usable = _usable(kept, channels)
    index_of = {name: index for index, name in enumerate(dict.fromkeys([*chemicals, *options.blanks]))}
    owner = np.array([index_of[spectrum.label] for spectrum in kept])
    rows = np.array([_as_seen(s, s.intensity, channels) for s in kept])
    noise = np.array([np.zeros(len(usable)) if s.sd is None else _as_seen(s, s.sd, channels) for s in kept])

    spikes = np.zeros_like(rows)
    for members in (np.flatnonzero(owner == index) for index in index_of.values()):
        if len(members) >= 3:
            spikes[members] = replicate_spikes(np.maximum(rows[members], 0))
            rows[members] -= spikes[members]
            continue
        # Without replicates a spike might be a very sharp band, so the model allows for both.
        for member in members:
            spectrum = kept[member]
            spikes[member] = _as_seen(spectrum, lone_spikes(spectrum.shift_cm1, spectrum.intensity), channels)
            noise[member] = np.hypot(noise[member], spikes[member])
    spikes *= usable
    spike_cm1 = np.where(spikes.max(1) > 0, centres(edges)[spikes.argmax(1)], np.nan)

    rows, noise = rows * usable, noise * usable
    # What dips below zero shows how noisy the spectrum is there.
    rows, noise = np.maximum(rows, 0), np.hypot(noise, np.minimum(rows, 0))
    rows += 1e-5 * (rows.mean(1, keepdims=True) + 1e-9 * rows.mean())
    if options.photon_rate_hz is not None:
        totals = np.bincount(owner, rows.sum(1)) / np.bincount(owner)
        scale = options.photon_rate_hz / np.median(totals[: len(chemicals)])
        rows, noise = rows * scale, noise * scale
    return Library(chemicals, priors, edges, usable, rows, noise, owner, np.array(source), spike_cm1)
