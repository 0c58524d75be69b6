"""How often a plan names the right chemical."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.design.plan import ConfusedPair, Score
from fewphoton_designer.poisson.design.trials import (
    closed_form_trials,
    drawn_counts,
    full_draws,
    same_in,
    spectrum_error,
)
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria
from fewphoton_designer.poisson.questions.identify.judging import judge

CONFUSED_ABOVE = 0.02  # twice the errors that the default target allows
MOST_CONFUSED_PAIRS = 50


class Identifying:
    """The share of one set of samples that masks rightly name by default, at any dwell times.

    A sample that was named is taken to be named in more light too, and one that was not in less. So each exposure
    that a search tries is judged only on the samples that the earlier ones leave open.
    """

    def __init__(self, model: Model, detector: Detector, masks: Bools, seed: int, truth: Model) -> None:
        self._model, self._detector, self._masks, self._rng = model, detector, masks, np.random.default_rng(seed)
        chemicals = truth.draw_chemicals(full_draws(masks), self._rng)
        self._spectra_hz, self._right = truth.draw_spectra(chemicals, self._rng), same_in(model, truth)[chemicals]
        self._missed_up_to_s, self._named_from_s = np.zeros(len(chemicals)), np.full(len(chemicals), np.inf)

    def rate(self, dwell_s: Floats) -> float:
        exposure_s = dwell_s.sum()
        untried = np.flatnonzero((self._missed_up_to_s < exposure_s) & (exposure_s < self._named_from_s))
        counts = drawn_counts(self._detector, self._masks, dwell_s, self._spectra_hz[untried], self._rng)
        findings = (finding for batch in judge(self._model, counts, Criteria()) for finding in batch.findings)
        for sample, finding in zip(untried, findings, strict=True):
            is_named = finding.verdict == "identified" and finding.best == self._right[sample]
            (self._named_from_s if is_named else self._missed_up_to_s)[sample] = exposure_s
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
    spectra_hz = truth.draw_spectra(truth.draw_chemicals(full_draws(masks), rng), rng)
    batches = judge(model, drawn_counts(detector, masks, dwell_s, spectra_hz, rng), Criteria(closed_set=True))
    error = spectrum_error([batch.spectra.mean_hz for batch in batches], spectra_hz)

    draws = int(np.clip(100 * len(truth.chemicals), 6000, 20_000))
    source = None if truth is model else truth
    drawn, chances = closed_form_trials(model, detector, masks, dwell_s, draws, seed + 1, source)
    drawn, answered = same[drawn], chances.argmax(1)
    confusion, pairs = _confusion(model, drawn[drawn >= 0], answered[drawn >= 0])
    identified = Identifying(model, detector, masks, seed + 2, truth).rate(dwell_s)
    table = tuple(map(tuple, confusion.round(4).tolist()))
    return Score(float(np.mean(drawn == answered)), identified, error, None, table, pairs)
