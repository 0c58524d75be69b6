"""How often a plan names the right chemical."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.design.plan import ConfusedPair, Score
from fewphoton_designer.poisson.design.trials import (
    closed_form_trials,
    drawn_counts,
    full_draws,
    same_in,
    shown_once,
    spectrum_error,
)
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria
from fewphoton_designer.poisson.questions.identify.judging import judge

CONFUSED_ABOVE = 0.02  # twice the errors that the default target allows
MOST_CONFUSED_PAIRS = 50
_UNNAMED = -2  # `same_in` has -1 for a chemical that the model lacks


def _names(model: Model, counts: MaskCounts) -> Ints:
    """For each row, the chemical that it is `identified` as by default, or `_UNNAMED`."""
    findings = (finding for batch in judge(model, counts, Criteria()) for finding in batch.findings)
    return np.array([finding.best if finding.verdict == "identified" else _UNNAMED for finding in findings], int)


class Identifying:
    """The share of the model's samples that masks rightly name, for a search over their exposure.

    Each sample has the same luck with its counts at any exposure, so one that was named is taken to be named in more
    light too, and one that was not in less. An exposure is then judged only on the samples that earlier ones left open.
    """

    def __init__(self, model: Model, detector: Detector, masks: Bools, seed: int) -> None:
        self._model, self._detector, self._masks, rng = model, detector, masks, np.random.default_rng(seed)
        self._chemicals = model.draw_chemicals(count := full_draws(masks), rng)
        self._rates_hz = detector.rates_hz(masks, model.draw_spectra(self._chemicals, rng))
        self._luck = rng.standard_normal(self._rates_hz.shape)
        self._missed_up_to_s, self._named_from_s = np.zeros(count), np.full(count, np.inf)

    def rate(self, dwell_s: Floats) -> float:
        exposure_s = dwell_s.sum()
        untried = np.flatnonzero((self._missed_up_to_s < exposure_s) & (exposure_s < self._named_from_s))
        means, luck = self._detector.mean_counts(self._rates_hz[untried], dwell_s), self._luck[untried]
        counts = np.maximum(means + np.sqrt(means) * luck + (luck**2 - 1) / 6, 0).round()  # about Poisson's quantiles
        names = _names(self._model, shown_once(self._detector, self._masks, dwell_s, counts))
        named = names == self._chemicals[untried]
        self._named_from_s[untried[named]], self._missed_up_to_s[untried[~named]] = exposure_s, exposure_s
        return float(np.mean(self._named_from_s <= exposure_s))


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


def score(model: Model, detector: Detector, masks: Bools, dwell_s: Floats, seed: int, truth: Model) -> Score:
    """Accuracy and confusions in a closed set, and the rate of identification by default."""
    rng, same = np.random.default_rng(seed), same_in(model, truth)
    chemicals = truth.draw_chemicals(full_draws(masks), rng)
    spectra_hz = truth.draw_spectra(chemicals, rng)
    counts = drawn_counts(detector, masks, dwell_s, spectra_hz, rng)
    identified = float(np.mean(_names(model, counts) == same[chemicals]))
    batches = judge(model, counts, Criteria(closed_set=True))
    error = spectrum_error([batch.spectra.mean_hz for batch in batches], spectra_hz)

    draws = int(np.clip(100 * len(truth.chemicals), 6000, 20_000))
    source = None if truth is model else truth
    drawn, chances = closed_form_trials(model, detector, masks, dwell_s, draws, seed + 1, source)
    drawn, answered = same[drawn], chances.argmax(1)
    confusion, pairs = _confusion(model, drawn[drawn >= 0], answered[drawn >= 0])
    table = tuple(map(tuple, confusion.round(4).tolist()))
    return Score(float(np.mean(drawn == answered)), identified, error, None, table, pairs)
