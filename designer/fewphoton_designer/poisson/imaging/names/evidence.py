"""What each pixel's own counts say of each entry of the palette.

A pixel's brightness is gamma distributed and integrated out. Some of its light spills in from its neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.special import gammaln

from fewphoton_designer.arrays import Floats, Ints, Singles
from fewphoton_designer.poisson.imaging.names.palette import Palette
from fewphoton_designer.poisson.imaging.tally import Tally

EXPOSURES_AT_A_TIME = 16_384  # stays in the processor's cache
ODD_SHARE = 0.02  # of the pixels, whose brightness is nothing like their chemical's
MISFIT_VARIANCE = 0.002  # of one pixel's spectrum against its entry's, which caps what many counts can show


class Exposed(NamedTuple):
    """The exposures of some pixels."""

    pixels: Ints
    exposures: Ints  # indices into the tally
    place: Ints  # each one's index into `pixels`


def exposures_of(tally: Tally, pixels: Ints, since: int = 0) -> Exposed:
    """From this place in the tally on."""
    place = np.full(len(tally.pixel_s), -1, np.int32)
    place[pixels] = np.arange(len(pixels))
    places = place.take(tally.pixel[since:])
    exposures = np.flatnonzero(places >= 0)
    return Exposed(pixels, since + exposures, places[exposures].astype(np.int64))


def summed(place: Ints, weights: Singles, values: Singles, places: int) -> Singles:
    """(places, columns): the weighted rows of `values`, added up by place."""
    sums: Singles = (
        csc_array((weights, place, np.arange(len(place) + 1, dtype=place.dtype)), (places, len(place))) @ values
    )
    return sums


def spilled_hz(tally: Tally, palette: Palette, exposed: Exposed, around: Singles) -> Singles:
    """(exposures,): the neighbours' mean light through each exposure's mask, for their beliefs (pixels, entries)."""
    light_hz, mask = palette.light_hz.astype(np.float32), tally.mask[exposed.exposures]
    parts = (slice(start, start + EXPOSURES_AT_A_TIME) for start in range(0, len(mask) + 1, EXPOSURES_AT_A_TIME))
    return np.concatenate(
        [np.einsum("ec,ec->e", light_hz.take(mask[each], 0), around.take(exposed.place[each], 0)) for each in parts]
    )


class Sums(NamedTuple):
    """All that the likelihood needs of some pixels' counts."""

    counts: Floats  # (pixels,)
    log_rates: Singles  # (pixels, entries): each count times the log of its rate
    expected: Singles  # (pixels, entries), at unit brightness


def sums_of(tally: Tally, palette: Palette, exposed: Exposed, around_hz: Singles, spill: float) -> Sums:
    own_hz, pixels = ((1 - spill) * palette.light_hz + palette.dark_hz).astype(np.float32), len(exposed.pixels)
    mask, counts, live_s = tally.of(exposed.exposures)
    rates_hz, lit = own_hz.take(mask, 0), np.flatnonzero(counts)
    rates_hz += (np.float32(spill) * around_hz)[:, None]
    log_rates = summed(exposed.place[lit], counts[lit], np.log(rates_hz.take(lit, 0)), pixels)
    return Sums(tally.pixel_counts[exposed.pixels], log_rates, summed(exposed.place, live_s, rates_hz, pixels))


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


def likelihoods(sums: Sums, palette: Palette) -> Singles:
    """(pixels, entries), with 1 for the likeliest."""
    logs = log_likelihoods(sums, palette, palette.shapes)
    logs -= np.take_along_axis(logs, logs.argmax(1)[:, None], 1)
    logs /= (1 + MISFIT_VARIANCE * sums.counts[:, None]).astype(np.float32)
    return np.exp(np.maximum(logs, -40, out=logs), out=logs)


def brightness_of(sums: Sums, palette: Palette) -> Singles:
    """(pixels, entries): the posterior mean, against the entry's."""
    shapes = palette.shapes.astype(np.float32)
    mean: Singles = (sums.counts.astype(np.float32)[:, None] + shapes) / (sums.expected + shapes)
    return mean
