"""How well a plan does, on samples freshly drawn from a model."""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.inference.closed_form import Projection
from fewphoton_designer.poisson.inference.counts import sum_by_mask
from fewphoton_designer.poisson.inference.unmixing import GLOW_SHARES, GLOW_WEIGHTS, factors_hz, mixture_prior
from fewphoton_designer.poisson.inference.verdicts import Identification, check_plan, infer, judge
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria
from fewphoton_designer.poisson.timing import Exposures

CURVE_DRAWS = 3000
CONFUSED_ABOVE = 0.02
MOST_CONFUSED_PAIRS = 50


@dataclass(frozen=True)
class ConfusedPair:
    chemical: str
    other: str
    error_rate: float  # the share of the two's samples that are taken for each other


@dataclass(frozen=True)
class Score:
    accuracy: float | None  # of the best match
    identified_rate: float | None  # of samples that are rightly `identified`, with strangers allowed for
    spectrum_error: float  # mean of ‖ŷ − y‖² / ‖y‖²
    fraction_sd: float | None  # the largest root mean square error among the fractions
    confusion: tuple[tuple[float, ...], ...]  # true by answered; a row sums to 1 if that chemical was drawn
    confused_pairs: tuple[ConfusedPair, ...]


def _same_in(model: Model, truth: Model) -> Ints:
    """The index in `model` of each of the truth's chemicals, or -1."""
    if not np.array_equal(model.edges_cm1, truth.edges_cm1):
        raise InputError("The two models are on different channels. Learn both on the same instrument.")
    index = np.array([model.chemicals.index(name) if name in model.chemicals else -1 for name in truth.chemicals])
    if index.max() < 0:
        raise InputError("The two libraries have no chemical in common. Check that their labels agree.")
    return index


def closed_form_trials(
    model: Model, detector: Detector, masks: Bools, dwell_s: Floats, draws: int, seed: int, truth: Model | None = None
) -> tuple[Ints, Floats]:
    """The chemicals drawn from `truth`, and the closed-form posterior of each draw's counts."""
    rng, plan = np.random.default_rng(seed), Projection(model, detector, masks, dwell_s)
    source = plan if truth is None else Projection(truth, detector, masks, dwell_s)
    chemicals = source.model.draw_chemicals(draws, rng)
    parts = np.array_split(chemicals, 1 + draws * len(masks) ** 2 // 2_000_000)
    rates_hz = np.vstack([source.draw_rates_hz(part, rng) for part in parts])
    return chemicals, plan.probabilities(detector.draw_counts(rates_hz, dwell_s, rng))


def accuracy_curve(
    model: Model, detector: Detector, masks: Bools, dwell_s: Floats, exposures_s: Floats, seed: int = 0
) -> Floats:
    """Closed-set accuracy of the plan, stretched to each exposure."""
    trials = (
        closed_form_trials(model, detector, masks, dwell_s * s / dwell_s.sum(), CURVE_DRAWS, seed) for s in exposures_s
    )
    return np.array([np.mean(chances.argmax(1) == chemicals) for chemicals, chances in trials])


def _full_draws(masks: Bools) -> int:
    """The full posterior's cost grows quickly with the number of masks."""
    return int(np.clip(400_000 / len(masks) ** 2, 40, 240))


def _counts(detector: Detector, masks: Bools, dwell_s: Floats, spectra_hz: Floats, rng: np.random.Generator) -> Floats:
    return detector.draw_counts(spectra_hz @ detector.passed(masks).T + detector.dark_rate_hz, dwell_s, rng)


def identified_rate(model: Model, detector: Detector, masks: Bools, dwell_s: Floats, seed: int, truth: Model) -> float:
    rng = np.random.default_rng(seed)
    chemicals = truth.draw_chemicals(_full_draws(masks), rng)
    counts = _counts(detector, masks, dwell_s, truth.draw_spectra(chemicals, rng), rng)
    named = [
        "" if batch.reason(row) else model.chemicals[batch.ranking[row, 0]]
        for batch in judge(
            model, sum_by_mask(detector, masks, Exposures(np.arange(len(masks)), dwell_s), counts), Criteria()
        )
        if isinstance(batch, Identification)
        for row in range(len(batch.ranking))
    ]
    return float(np.mean([name == truth.chemicals[chemical] for name, chemical in zip(named, chemicals, strict=True)]))


def _draw_mixtures(model: Model, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Fractions and spectra of mixtures that are about as bright as the library."""
    (present, mean), count = mixture_prior(model, 1.0), len(model.chemicals)
    there = rng.random((draws, len(present))) < present
    there[np.arange(draws), model.draw_chemicals(draws, rng)] = True
    amounts = there * rng.exponential(mean, there.shape)
    glows = slice(count, len(present) - model.blank_count)
    amounts[:, glows] *= rng.choice(GLOW_SHARES, (draws, 1), p=GLOW_WEIGHTS)
    amounts[:, :count] /= amounts[:, :count].sum(1, keepdims=True)
    rough = rng.standard_normal((draws, model.bumps.shape[1])) @ model.bumps.T
    misfit_hz = rough * (amounts[:, :count] @ model.roughness_hz[:count])
    for direction in model.directions_hz[:count].swapaxes(0, 1):
        misfit_hz += rng.standard_normal((draws, 1)) * (amounts[:, :count] @ direction)
    return amounts[:, :count], np.maximum(amounts @ factors_hz(model) + TAIL_SCALES[0] * misfit_hz, 0)


def _confusion(model: Model, drawn: Ints, answered: Ints) -> tuple[Floats, tuple[ConfusedPair, ...]]:
    count = len(model.chemicals)
    confusion = np.bincount(drawn * count + answered, minlength=count**2).reshape(count, count)
    confusion = confusion / np.maximum(confusion.sum(1, keepdims=True), 1)
    swapped = np.triu(confusion + confusion.T, 1) / 2
    worst = np.column_stack(np.unravel_index(np.argsort(-swapped, axis=None)[:MOST_CONFUSED_PAIRS], swapped.shape))
    pairs = (
        ConfusedPair(model.chemicals[one], model.chemicals[other], float(swapped[one, other])) for one, other in worst
    )
    return confusion, tuple(pair for pair in pairs if pair.error_rate > CONFUSED_ABOVE)


def score_masks(
    model: Model, detector: Detector, masks: Bools, dwell_s: Floats, seed: int = 0, truth: Model | None = None
) -> Score:
    """With `truth`, samples come from that model. Its chemicals that `model` lacks count as errors."""
    exposures = Exposures(np.arange(len(masks)), dwell_s)
    check_plan(model, masks, exposures)
    source, rng, draws = truth or model, np.random.default_rng(seed), _full_draws(masks)
    same = _same_in(model, source)
    if model.task == "quantify":
        fractions, spectra_hz = _draw_mixtures(source, draws, rng)
    else:
        spectra_hz = source.draw_spectra(source.draw_chemicals(draws, rng), rng)
    counts = _counts(detector, masks, dwell_s, spectra_hz, rng)
    results = infer(model, detector, masks, exposures, counts, Criteria(closed_set=True))
    errors = (np.array([result.spectrum_hz for result in results]) - spectra_hz) ** 2
    spectrum_error = float(np.mean(errors.sum(1) / (spectra_hz**2).sum(1)))
    if model.task == "quantify":
        found = np.array([result.fraction for result in results])[:, same] * (same >= 0)
        return Score(None, None, spectrum_error, float(np.sqrt(((found - fractions) ** 2).mean(0).max())), (), ())

    draws = int(np.clip(100 * len(source.chemicals), 6000, 20_000))
    drawn, chances = closed_form_trials(model, detector, masks, dwell_s, draws, seed + 1, truth)
    drawn, answered = same[drawn], chances.argmax(1)
    confusion, pairs = _confusion(model, drawn[drawn >= 0], answered[drawn >= 0])
    identified = identified_rate(model, detector, masks, dwell_s, seed + 2, source)
    table = tuple(map(tuple, confusion.round(4).tolist()))
    return Score(float(np.mean(drawn == answered)), identified, spectrum_error, None, table, pairs)
