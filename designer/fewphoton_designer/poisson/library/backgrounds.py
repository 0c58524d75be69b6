"""Parts each library spectrum into the chemical's bands and what is not chemistry."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.library.continuum import band_contrast, continuum_of
from fewphoton_designer.poisson.library.coverage import by_owner, owner_means

BANDLESS_CONTRAST = 0.2  # water has 0.1 below 1600 cm-1, and the faintest sugar solution 1


@dataclass(frozen=True, eq=False)
class Parts:
    """Each is (spectra, channels), and together they are the spectra."""

    bands: Floats  # with the noise, so a little may be negative; all of a blank or of a chemical without bands
    smooth: Floats  # an offset and fluorescence
    wing: Floats
    blank: Floats


def _blanks_in(spectra: Floats, blanks: Floats, covered: Bools) -> Floats:
    """As much of each blank as fits under each spectrum: it may or may not have been measured with it."""
    found = np.zeros_like(spectra)
    for blank in gaussian_filter1d(blanks, 1.0):
        lit = blank > 0.5 * blank.mean()
        ratios = np.where(covered, gaussian_filter1d(spectra - found, 1.0), np.inf)[:, lit] / blank[lit]
        share = np.quantile(np.minimum(ratios, 1), 0.02, axis=1, keepdims=True)
        found += 0.95 * np.maximum(share, 0) * blank
    return found


def _bandless(spectra: Floats, covered: Bools, width_cm1: float) -> Bools:
    """Those that only their continuum can stand for, as water.

    Fluorescence can drown bands too, but it adds light, so it does not leave a spectrum among the dimmer half.
    """
    rows = [spectrum[span] for spectrum, span in zip(spectra, covered, strict=True)]
    level, contrast = np.array([(row.mean(), band_contrast(row, width_cm1)) for row in rows]).T
    bandless: Bools = (contrast < BANDLESS_CONTRAST) & (level > 0) & (level <= np.median(level))
    return bandless


def parted(
    rows: Floats, covered: Bools, owner: Ints, chemicals: int, edges_cm1: Floats, with_continuum: bool
) -> tuple[Parts, Bools]:
    """The parts, and which chemicals have no bands. Owners past the chemicals are blanks, which stay whole."""
    means, spans = owner_means(rows, owner), by_owner(covered, owner)
    blank = np.zeros_like(means)
    blank[:chemicals] = _blanks_in(means[:chemicals], np.maximum(means[chemicals:], 0), spans[:chemicals])
    blank, (smooth, wing) = blank[owner] * covered, np.zeros((2, *rows.shape))
    bandless = np.zeros(chemicals, bool)
    if with_continuum:
        bandless = _bandless(means[:chemicals], spans[:chemicals], float(np.diff(edges_cm1).mean()))
        has_bands = np.isin(owner, np.flatnonzero(~bandless))
        smooth[has_bands], wing[has_bands] = continuum_of((rows - blank)[has_bands], covered[has_bands], edges_cm1)
    return Parts(rows - blank - smooth - wing, smooth, wing, blank), bandless
