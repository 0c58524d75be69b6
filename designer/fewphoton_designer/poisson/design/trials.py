"""Plans tried on samples that are freshly drawn from a model."""

from collections.abc import Sequence

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.design import baselines
from fewphoton_designer.poisson.inference.closed_form import Projection
from fewphoton_designer.poisson.inference.counts import MaskCounts, sum_by_mask
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.timing import Exposures

CURVE_DRAWS = 3000  # an accuracy near 99% is then good to 0.2%
RANDOM_SETS = 3  # whose median stands for random masks


def same_in(model: Model, truth: Model) -> Ints:
    """The index in `model` of each of the truth's chemicals, or -1."""
    if not np.array_equal(model.edges_cm1, truth.edges_cm1):
        raise InputError("The two models are on different channels. Learn both on the same instrument.")
    index = np.array([model.chemicals.index(name) if name in model.chemicals else -1 for name in truth.chemicals])
    if index.max() < 0:
        raise InputError("The two libraries have no chemical in common. Check that their labels agree.")
    return index


def closed_form_trials(
    model: Model,
    detector: Detector,
    masks: Bools,
    dwell_s: Floats,
    draws: int,
    seed: int,
    truth: Model | None = None,
    searching: bool = False,
) -> tuple[Ints, Floats]:
    """The chemicals drawn from `truth`, and the closed-form posterior of each draw's counts."""
    rng, plan = np.random.default_rng(seed), Projection(model, detector, masks, dwell_s, searching)
    source = plan if truth is None else Projection(truth, detector, masks, dwell_s)
    chemicals = source.model.draw_chemicals(draws, rng)
    parts = np.array_split(chemicals, 1 + draws * len(masks) ** 2 // 2_000_000)
    rates_hz = np.vstack([source.draw_rates_hz(part, rng) for part in parts])
    return chemicals, plan.probabilities(detector.draw_counts(rates_hz, dwell_s, rng))


def accuracy_curve(
    model: Model, detector: Detector, masks: Bools, dwell_s: Floats, exposures_s: Floats, seed: int = 0
) -> Floats:
    """Closed-set accuracy of (masks, channels) and their dwells, stretched to each of `exposures_s` in all."""
    trials = (
        closed_form_trials(model, detector, masks, dwell_s * s / dwell_s.sum(), CURVE_DRAWS, seed) for s in exposures_s
    )
    return np.array([np.mean(chances.argmax(1) == chemicals) for chemicals, chances in trials])


def random_accuracy_curve(model: Model, detector: Detector, count: int, exposures_s: Floats) -> Floats:
    """The same for this many random masks with equal dwells, on the channels that a design could use."""
    rng = np.random.default_rng(0)
    sets = (baselines.random_masks(model, count, rng) for _ in range(RANDOM_SETS))
    curves = [accuracy_curve(model, detector, masks, np.ones(count), exposures_s) for masks in sets]
    return np.asarray(np.median(curves, axis=0))


def full_draws(masks: Bools) -> int:
    """The full posterior's cost grows quickly with the number of masks."""
    return int(np.clip(400_000 / len(masks) ** 2, 40, 240))


def drawn_counts(
    detector: Detector, masks: Bools, dwell_s: Floats, spectra_hz: Floats, rng: np.random.Generator
) -> MaskCounts:
    """One row for each spectrum."""
    counts = detector.draw_counts(detector.rates_hz(masks, spectra_hz), dwell_s, rng)
    return shown_once(detector, masks, dwell_s, counts)


def shown_once(detector: Detector, masks: Bools, dwell_s: Floats, counts: Floats) -> MaskCounts:
    return sum_by_mask(detector, masks, Exposures(np.arange(len(masks)), dwell_s), counts)


def spectrum_error(found_hz: Sequence[Floats], spectra_hz: Floats) -> float:
    """The mean of ‖ŷ − y‖² / ‖y‖² over the samples."""
    errors = (np.vstack(found_hz) - spectra_hz) ** 2
    return float(np.mean(errors.sum(1) / (spectra_hz**2).sum(1)))
