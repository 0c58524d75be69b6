"""What the map teaches about itself: brightness, background, spill, and how alike neighbours are."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Singles
from fewphoton_designer.poisson.imaging.names import evidence
from fewphoton_designer.poisson.imaging.names.evidence import Exposed, Sums
from fewphoton_designer.poisson.imaging.names.field import Field, normalised
from fewphoton_designer.poisson.imaging.names.palette import Palette
from fewphoton_designer.poisson.imaging.tally import Tally

MOST_PIXELS = 4000  # that are learned from
BRIGHTNESS_TRIES = (0.5, 1.0, 2.0)
BACKGROUND_TRIES = (0.02, 0.15, 0.5, 1.5, 5.0)
SPILLS = np.array([0.02, 0.04, 0.06, 0.08, 0.11, 0.15, 0.2, 0.26])
# The likeliest spill is this many times the one that is used, as neighbours that are merely alike pass for spill.
SPILL_EXCESS = 1.8
SHAPES = np.array([1.0, 2, 3.5, 6, 11])
COUPLINGS = np.array([1.0, 2, 4, 8, 15])
SURE_NEIGHBOUR = 0.9
LIGHT_SIGMAS = 4.0  # above the dark counts
PRIOR_PIXELS = 100  # the library's priors count as so many pixels, or a twentieth of those seen


def sample_of(tally: Tally) -> Exposed:
    """Measured pixels, spread over the map."""
    measured = np.flatnonzero(tally.pixel_s)
    chosen = np.random.default_rng(0).choice(len(measured), min(len(measured), MOST_PIXELS), replace=False)
    return evidence.exposures_of(tally, measured[np.sort(chosen)])


def light_counts(tally: Tally, palette: Palette) -> float:
    """The counts beyond the dark rate's, or zero if they could be chance."""
    dark = palette.dark_hz * tally.pixel_s.sum()
    excess = float(tally.pixel_counts.sum() - dark)
    return excess if excess > LIGHT_SIGMAS * np.sqrt(dark + 1) + 0.2 * dark else 0.0


def _log_evidence(
    sums: Sums, palette: Palette, priors: Singles, shapes: Floats, among: Bools | slice = slice(None)
) -> float:
    logs, priors = evidence.log_likelihoods(sums, palette, shapes)[among], priors[among]
    top = evidence.row_maxima(logs)
    return float(
        np.log(np.einsum("pc,pc->p", np.exp(logs - top), priors) + 1e-30).sum(dtype=float) + top.sum(dtype=float)
    )


def first_guess(tally: Tally, palette: Palette, field: Field) -> None:
    """The brightness and background to start from. With no light to go by, they stay the model's."""
    if not light_counts(tally, palette):
        return
    sample = sample_of(tally)
    palette.start(1.0, 0.0)
    none_hz = np.zeros(len(sample.exposures), np.float32)
    sums, dark = evidence.sums_of(tally, palette, sample, none_hz, 0), palette.dark_hz * tally.pixel_s[sample.pixels]
    light, expected = sums.counts - dark, np.median(sums.expected[:, : palette.chemicals], axis=1) - dark
    # Weighted by their own light, so that empty pixels do not count.
    level = max((light**2 - sums.counts).sum() / max(light @ expected, 1e-30), light.sum() / expected.sum(), 1e-9)
    priors = np.tile(field.priors, (len(sample.pixels), 1))

    def log_evidence(guess: tuple[float, float]) -> float:
        palette.start(*guess)
        tried = evidence.sums_of(
            tally, palette, sample, evidence.spilled_hz(tally, palette, sample, priors), palette.spill
        )
        return _log_evidence(tried, palette, priors, palette.shapes)

    guesses = [(level * factor / (1 + share), share) for factor, share in product(BRIGHTNESS_TRIES, BACKGROUND_TRIES)]
    palette.start(*max(guesses, key=log_evidence))


def _best_near(options: Floats, now: float, log_evidence: Callable[[float], float]) -> float:
    """One step at a time, and only on good evidence, which keeps early passes from chasing noise."""
    place = int(abs(np.log(options / now)).argmin())
    near = options[max(place - 1, 0) : place + 2].tolist()
    return float(max(near, key=lambda value: log_evidence(value) + (value == options[place])))


def learn(tally: Tally, palette: Palette, field: Field) -> None:
    """One step of expectation-maximisation, on a sample of the pixels."""
    sample = sample_of(tally)
    pixels, around_hz = sample.pixels, evidence.spilled_hz(tally, palette, sample, field.around(sample.pixels))
    sums_at = cache(lambda spill: evidence.sums_of(tally, palette, sample, around_hz, spill))
    priors = field.priors_at(pixels, field.coupling)
    # Where neighbours are in doubt, their light would pass for spill only because they are alike.
    among_sure = (field.belief[field.grid.neighbours[pixels]].max(2) > SURE_NEIGHBOUR).all(1)
    if among_sure.mean() > 0.3:
        palette.spill = _best_near(
            SPILLS,
            palette.spill,
            lambda spill: _log_evidence(sums_at(SPILL_EXCESS * spill), palette, priors, palette.shapes, among_sure),
        )
    sums, is_glow = sums_at(palette.spill), np.arange(palette.entries) == palette.glow
    palette.shape = _best_near(
        SHAPES,
        palette.shape,
        lambda shape: _log_evidence(sums, palette, priors, np.where(is_glow, palette.shapes, shape)),
    )
    likelihood = evidence.likelihoods(sums, palette)
    if tally.pixel_s.mean() > 0.5 * np.median(tally.pixel_s[pixels]):  # scouts have no neighbours to tell by
        field.coupling = _best_near(
            COUPLINGS,
            field.coupling,
            lambda odds: float(np.log((field.priors_at(pixels, odds) * likelihood).sum(1)).sum()),
        )
    chances = normalised(field.priors_at(pixels, field.coupling) * likelihood)
    palette.shares = normalised(chances.sum(0) + np.float32(max(PRIOR_PIXELS, len(pixels) / 20)) * field.priors)
    palette.learn(*seen_rates(tally, palette, sample, sums, around_hz, chances))


def seen_rates(
    tally: Tally, palette: Palette, exposed: Exposed, sums: Sums, around_hz: Singles, chances: Singles
) -> tuple[Floats, Floats]:
    """Each entry's rates as these pixels show them, (masks, entries), and one over their variances."""
    mask, counts, live_s = tally.of(exposed.exposures)
    masks = len(palette.light_hz)
    lit = chances * evidence.brightness_of(sums, palette)
    level = (lit.sum(0) + 1) / (chances.sum(0) + 1)
    seen = evidence.summed(mask, counts, chances[exposed.place], masks)
    exposure_s, spilled = (
        evidence.summed(mask, each, lit[exposed.place], masks).astype(float) for each in (live_s, live_s * around_hz)
    )
    expected = exposure_s * ((1 - palette.spill) * palette.light_hz + palette.dark_hz) + palette.spill * spilled
    seen_hz = level * (palette.light_hz + (seen - expected) / (exposure_s + 1e-30))
    weights = (exposure_s / level) ** 2 / ((expected + seen) / 2 + 1e-30)
    return seen_hz, np.where(expected + seen > 0.3, weights, 0)
