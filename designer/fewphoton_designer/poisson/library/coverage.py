"""Which channels each spectrum has data for, and which a model can use."""

from collections.abc import Sequence

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import Channels, centres, point_edges
from fewphoton_designer.poisson.library.spectrum import Spectrum

LEAST_COVERED_SHARE = 0.1  # of the channels; less is likelier a wrong axis than a narrow library


def open_channels(channels: Channels) -> Bools:
    """Those that the instrument does not exclude."""
    return ~np.isin(np.arange(len(channels.edges_cm1) - 1), channels.excluded)


def _reach(spectrum: Spectrum, edges_cm1: Floats) -> Bools:
    if len(spectrum.shift_cm1) < 2 or not np.isfinite(spectrum.intensity).all():
        raise InputError(f"The spectrum of {spectrum.label!r} needs two or more points, all finite numbers.")
    slack, (low, high) = 0.1 * np.diff(edges_cm1), point_edges(spectrum.shift_cm1)[[0, -1]]
    on_the_centres = np.abs(centres(edges_cm1)[[0, -1]] - spectrum.shift_cm1[[0, -1]]).max() <= slack.min()
    reach: Bools = on_the_centres | ((edges_cm1[:-1] >= low - slack) & (edges_cm1[1:] <= high + slack))
    return reach


def owner_means(values: Floats | Bools, owner: Ints) -> Floats:
    """For each owner, from values for each spectrum."""
    return np.array([values[owner == each].mean(0) for each in range(owner.max() + 1)])


def by_owner(covered: Bools, owner: Ints) -> Bools:
    """(owners, channels): where any of an owner's spectra has data."""
    return owner_means(covered, owner) > 0


def coverage(spectra: Sequence[Spectrum], owner: Ints, chemicals: int, channels: Channels) -> tuple[Bools, Bools]:
    """Where each spectrum has data, and the usable channels: those of every blank and of half of the chemicals.

    Owners past the chemicals are blanks. Raises `InputError` if a spectrum has too few of the usable channels.
    """
    edges, is_open = channels.edges_cm1, open_channels(channels)
    covered = np.array([_reach(spectrum, edges) for spectrum in spectra]) & is_open
    of_chemicals, of_blanks = np.split(by_owner(covered, owner), [chemicals])
    usable = (of_chemicals.mean(0) >= 0.5) & of_blanks.all(0)
    least = max(2, LEAST_COVERED_SHARE * is_open.sum())
    # One that misses the instrument may also leave the others short, so it is looked for first.
    for counts in (covered.sum(1), (covered & usable).sum(1)):
        if counts.min() < least:
            spectrum = spectra[int(counts.argmin())]
            low, high = point_edges(spectrum.shift_cm1)[[0, -1]]
            raise InputError(
                f"The spectrum of {spectrum.label!r} runs from {low:.0f} to {high:.0f} cm-1, outside most of the "
                f"instrument's range of {edges[0]:.0f} to {edges[-1]:.0f} cm-1 or of the other spectra's. "
                f"Each must share at least {LEAST_COVERED_SHARE:.0%} of the channels. Check the axis and its unit."
            )
    return covered, usable


def filled(rows: Floats, covered: Bools, owner: Ints) -> Floats:
    """Each row's gaps taken from its replicates, at its own brightness. Where they have none it is zero."""
    rows = rows * covered
    for each in np.unique(owner[(covered != by_owner(covered, owner)[owner]).any(1)]):
        members = np.flatnonzero(owner == each)
        known, has = rows[members], covered[members]
        typical = known[has.sum(1).argmax()]
        for _ in range(2):
            shared = has & (typical != 0)
            scale = np.where(shared.any(1), (abs(known) * shared).sum(1) / (shared @ abs(typical) + 1e-300), 1)[:, None]
            typical = known.sum(0) / ((scale * has).sum(0) + 1e-300)
        rows[members] = np.where(has, known, scale * typical)
    return rows
