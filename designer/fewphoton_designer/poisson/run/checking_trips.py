"""The trips of an adaptive run that check its best match against strangers."""

from functools import lru_cache

import numpy as np
from scipy.special import logit

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.design.checking import GOAL_NATS, usual_variation
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.inference.judgement import PosteriorJudgement
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.strangers import relative_difference
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.run.recording import Recording
from fewphoton_designer.poisson.run.trips import CYCLE_GROWTH, trip_length_s
from fewphoton_designer.poisson.timing import Exposures

# Set by trial for the fewest photons in the default runs of `tests.benchmarks.trust`.
STEP = 0.2  # of the exposure that is expected to be still needed
FRESH_MASKS = 4
FRUITLESS_NATS = 0.03  # a trip that promises less is not worth making


@lru_cache(maxsize=8)
def _covariances(model: Model, design: Design, detector: Detector, candidate: int) -> Floats:
    """Of the bank's rates at unit brightness: for the candidate itself, and for its relatives."""
    passed = detector.passed(design.bank)
    usual, extra = (
        usual_variation(model, candidate).through(passed),
        relative_difference(model, candidate).through(passed),
    )
    return np.cumsum([usual @ usual.T, extra @ extra.T], axis=0)


def _fresh_masks(covariances: Floats, noise: Floats, played_s: Floats, dwell_s: float) -> tuple[Ints, float]:
    """Greedily, the masks that would earn most against relatives in `dwell_s` each, and those nats.

    `noise` is each mask's shot variance after one second, and `played_s` its dwell so far.
    """
    played = np.flatnonzero(played_s)
    seen = covariances[:, played]
    shot = np.diag(noise[played] / played_s[played] + 1e-9 * covariances[0, played, played])
    explained, masks, nats = np.linalg.inv(np.linalg.cholesky(seen[..., played] + shot)) @ seen, [], 0.0
    left = np.diagonal(covariances, axis1=1, axis2=2) - (explained**2).sum(1)
    for _ in range(FRESH_MASKS):
        spread = np.maximum(left, 0) + noise / dwell_s
        worth = (spread[0] / spread[1] - 1 - np.log(spread[0] / spread[1])) / 2
        masks.append(mask := int(worth.argmax()))
        nats += worth[mask]
        column = covariances[:, mask] - (explained[:, None, :, mask] @ explained)[:, 0]
        column /= np.sqrt(spread[:, mask, None])
        explained, left = np.concatenate([explained, column[:, None]], axis=1), left - column**2
    return np.array(masks), nats


def checking_trip(run: Recording[PosteriorJudgement]) -> Exposures | None:
    """A cycle of the best match's own checking masks and, once they have had their time, fresh ones too.

    None if no mask could tell much more.
    """
    model, design, detector, timing, played = run.model, run.design, run.detector, run.timing, run.played
    found, confidence = run.judgement().posterior, run.criteria.confidence
    candidate, elapsed_s = int(found.ranking[0, 0]), played.dwell_s.sum()
    brightness, *backgrounds = found.amounts[found.candidate == candidate][0]
    passed = detector.passed(design.bank)
    own_hz, background_hz = passed @ model.own_hz[candidate], passed @ (backgrounds @ model.backgrounds_hz)
    noise = (brightness * own_hz + background_hz + detector.dark_rate_hz) / brightness**2 + 1e-9

    useful = design.check_dwell_s[candidate] > 0.1 * design.check_dwell_s[candidate].mean()
    mask = design.check_masks[candidate, useful]
    # A dim or fluorescent sample takes longer to show as much.
    plan_s = design.check_dwell_s[candidate, useful] * noise[mask] / (own_hz[mask] + detector.dark_rate_hz + 1e-9)
    to_go_nats = logit(confidence) - logit(min(max(found.probabilities[0, candidate], 0.5), confidence)) + 1
    to_go_s = plan_s.sum() * to_go_nats / GOAL_NATS
    length_s = max(STEP * to_go_s, CYCLE_GROWTH * elapsed_s, trip_length_s(2 * timing.overhead_s(len(plan_s)), to_go_s))
    # The brightness may be far off while the counts are few.
    length_s = min(length_s, max(4 * elapsed_s, 10 * timing.round_trip_s))
    played_s = played.summed(played.dwell_s, len(design.bank))
    if played_s[mask].sum() <= plan_s.sum() and elapsed_s <= 3 * plan_s.sum():
        return Exposures(mask, timing.shared_out(plan_s, length_s))

    length_s = max(length_s, 2 * CYCLE_GROWTH * elapsed_s)
    fresh, nats = _fresh_masks(
        _covariances(model, design, detector, candidate), noise, played_s, length_s / FRESH_MASKS
    )
    if nats < FRUITLESS_NATS:
        return None
    plan_s = np.append(plan_s / plan_s.sum() / 3, np.full(FRESH_MASKS, 1 / FRESH_MASKS)) * length_s
    return Exposures(np.append(mask, fresh), timing.shared_out(plan_s, plan_s.sum()))
