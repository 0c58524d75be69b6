"""What each pixel's own counts say of each entry of the palette.

A pixel's brightness is gamma distributed and integrated out. Some of its light spills in from its neighbours.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csc_array, csr_array
from scipy.special import gammaln

from fewphoton_designer.arrays import Floats, Ints, Singles
from fewphoton_designer.poisson.imaging.names.palette import Palette
from fewphoton_designer.poisson.imaging.tally import Tally

VALUES_AT_A_TIME = 2**19  # exposures times entries; stays in the processor's cache
ODD_SHARE = 0.02  # of the pixels, whose brightness is nothing like their chemical's
MISFIT_VARIANCE = 0.002  # of one pixel's spectrum against its entry's, which caps what many counts can show


class Exposed(NamedTuple):
    """The exposures of some pixels."""

    pixels: Ints
    exposures: Ints  # indices into the tally
    place: Ints  # each one's index into `pixels`


def exposures_of(tally: Tally, pixels: Ints) -> Exposed:
    """For ascending pixels."""
    is_chosen = np.zeros(len(tally.pixel_s), bool)
    is_chosen[pixels] = True
    exposures = np.flatnonzero(is_chosen[tally.pixel])
    return Exposed(pixels, exposures, np.searchsorted(pixels, tally.pixel[exposures]))


class Batches:
    """The exposures from one place in the tally on, sorted by pixel and cut between pixels into `parts`."""

    def __init__(self, tally: Tally, since: int, entries: int) -> None:
        count, shape = len(tally.pixel) - since, (len(tally.pixel_s), len(tally.pixel))
        exposures = np.arange(since, since + count, dtype=np.int32)
        table = csr_array((np.ones(count, bool), (tally.pixel[since:], exposures)), shape)  # sorts in linear time
        self.pixels = np.flatnonzero(np.diff(table.indptr))
        self._exposures, self._starts = table.indices, np.append(table.indptr[self.pixels], count)
        targets = np.linspace(0, count, 2 + count * entries // VALUES_AT_A_TIME)
        self.parts = list(pairwise(np.unique(np.searchsorted(self._starts, targets)).tolist()))

    def exposed(self, first: int, end: int) -> Exposed:
        starts = self._starts[first : end + 1]
        exposures = self._exposures[starts[0] : starts[-1]].astype(np.int64)
        return Exposed(self.pixels[first:end], exposures, np.arange(end - first).repeat(np.diff(starts)))


def summed(place: Ints, weights: Singles, values: Singles, places: int) -> Singles:
    """(places, columns): the weighted rows of `values`, added up by place."""
    sums: Singles = (
        csc_array((weights, place, np.arange(len(place) + 1, dtype=place.dtype)), (places, len(place))) @ values
    )
    return sums


def spilled_hz(tally: Tally, palette: Palette, exposed: Exposed, around: Singles) -> Singles:
    """(exposures,): the neighbours' mean light through each exposure's mask, for their beliefs (pixels, entries)."""
    light_hz = palette.light_hz.astype(np.float32).take(tally.mask.take(exposed.exposures), 0)
    spilled: Singles = np.einsum("ec,ec->e", light_hz, around.take(exposed.place, 0))
    return spilled


class Sums(NamedTuple):
    """All that the likelihood needs of some pixels' counts."""

    counts: Floats  # (pixels,)
    log_rates: Singles  # (pixels, entries): each count times the log of its rate
    expected: Singles  # (pixels, entries), at unit brightness


def sums_of(tally: Tally, palette: Palette, exposed: Exposed, around_hz: Singles, spill: float) -> Sums:
    own_hz, pixels = ((1 - spill) * palette.light_hz + palette.dark_hz).astype(np.float32), len(exposed.pixels)
    mask, counts, live_s = tally.of(exposed.exposures)
    spill_hz, lit = np.float32(spill) * around_hz, np.flatnonzero(counts > 0)
    rates_hz = own_hz.take(mask[lit], 0)
    rates_hz += spill_hz[lit, None]
    log_rates = summed(exposed.place[lit], counts[lit], np.log(rates_hz, out=rates_hz), pixels)
    expected = coo_array((live_s, (exposed.place, mask)), (pixels, len(own_hz))) @ own_hz
    expected += np.bincount(exposed.place, live_s * spill_hz, pixels).astype(np.float32)[:, None]
    return Sums(tally.pixel_counts[exposed.pixels], log_rates, expected)


def log_likelihoods(sums: Sums, palette: Palette, shapes: Floats) -> Singles:
    """(pixels, entries), less what is the same for all entries and for any palette."""
    counts, shape = sums.counts.astype(np.float32)[:, None], shapes.astype(np.float32)
    distinct, which = np.unique(shapes, return_inverse=True)
    constant = gammaln(sums.counts[:, None] + distinct) - gammaln(sums.counts[:, None] + 1)
    constant = (constant - gammaln(distinct) + distinct * np.log(distinct)).astype(np.float32).take(which, 1)
    usual = constant - (counts + shape) * np.log(shape + sums.expected)
    odd = np.float32(np.log(ODD_SHARE)) - (counts + 1) * np.log(1 + sums.expected)  # exponential, with a shape of 1
    odd[:, palette.dark] = -np.inf
    logs: Singles = sums.log_rates + np.maximum(usual, odd)
    return logs


def row_maxima(values: Singles) -> Singles:
    """(rows, 1). Column by column is several times quicker than along short rows."""
    maxima: Singles = np.asfortranarray(values).max(1, keepdims=True)
    return maxima


def likelihoods(sums: Sums, palette: Palette) -> Singles:
    """(pixels, entries), with 1 for the likeliest."""
    logs = log_likelihoods(sums, palette, palette.shapes)
    logs -= row_maxima(logs)
    logs /= (1 + MISFIT_VARIANCE * sums.counts[:, None]).astype(np.float32)
    return np.exp(np.maximum(logs, -40, out=logs), out=logs)


def brightness_of(sums: Sums, palette: Palette) -> Singles:
    """(pixels, entries): the posterior mean, against the entry's."""
    shapes = palette.shapes.astype(np.float32)
    mean: Singles = (sums.counts.astype(np.float32)[:, None] + shapes) / (sums.expected + shapes)
    return mean
