"""The trips of an adaptive run that check its best fit against strangers and blends."""

from functools import lru_cache

import numpy as np
from scipy.special import logit

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.design.checking import GOAL_NATS
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.inference.doubts import Strangers, rate_covariances
from fewphoton_designer.poisson.inference.judgement import PosteriorJudgement
from fewphoton_designer.poisson.inference.whitening import inverse_root
from fewphoton_designer.poisson.model.prior import TAIL_WEIGHTS, Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.run.recording import Recording
from fewphoton_designer.poisson.run.trips import trip_length_s
from fewphoton_designer.poisson.timing import Exposures

# Set by trial for the fewest photons in the default runs of `tests.benchmarks.trust` and `purity`.
STEP = 0.1  # of the exposure that is expected to be still needed
GROWTH = 0.08  # of the exposure so far, at least
LATE_GROWTH = 0.25  # the same for a blend, and for a sample that has outlasted its plan
FRESH_MASKS = 6
LEAST_DWELL = 0.1  # of the mean, for one of a chemical's own masks to be played
OWN_MASKS_SUFFICE = 0.7  # while relatives are this much of the doubt
OWN_PLANS = 3  # times their planned exposure, after which fresh masks join in anyway
FRUITLESS_NATS = 0.03  # once the masks played are spent, fresh ones that promise less are not worth a trip
FIRST_DOUBT = 0.3  # about what sorting leaves: the strangers' prior
FRACTION_STEP = 0.05  # of the blends whose covariances are kept


@lru_cache(maxsize=4)
def _bank_passed(design: Design, detector: Detector) -> Floats:
    return np.asfortranarray(detector.passed(design.bank))  # as the misfits read it


@lru_cache(maxsize=8)
def _covariances(
    model: Model, design: Design, detector: Detector, fractions: tuple[float, ...], wide: float, strangers: Strangers
) -> Floats:
    return rate_covariances(model, np.array(fractions), wide, strangers, _bank_passed(design, detector))


def _rounded(fractions: Floats) -> tuple[float, ...]:
    return tuple(np.ceil(fractions / FRACTION_STEP - 1e-6) * FRACTION_STEP)


def fresh_masks(
    covariances: Floats, offsets: Floats, chances: Floats, noise: Floats, played_s: Floats, dwell_s: float
) -> tuple[Ints, float]:
    """Greedily, the masks that would remove most doubt in `dwell_s` each, and their nats, averaged over the doubts.

    `covariances` are (2, masks, masks), usual and with strangers. `offsets` are (rivals, masks), and `chances` those of
    the rivals and then of strangers. `noise` is each mask's shot variance after one second, and `played_s` its dwell.
    """
    played = np.flatnonzero(played_s)
    seen = covariances[:, played]
    shot = np.diag(noise[played] / played_s[played] + 1e-9 * covariances[0, played, played])
    whitening = inverse_root(seen[..., played] + shot)
    explained, masks, earned, chances = whitening @ seen, [], 0.0, chances / chances.sum()
    left = np.diagonal(covariances, axis1=1, axis2=2) - (explained**2).sum(1)
    # What a rival would show beyond what the counts so far already put down to usual variation.
    surprises = offsets - offsets[:, played] @ whitening[0].T @ explained[0]
    for _ in range(FRESH_MASKS):
        spread = np.maximum(left, 0) + noise / dwell_s
        nats = np.vstack([surprises**2 / spread[0], spread[0] / spread[1] - 1 - np.log(spread[0] / spread[1])]) / 2
        masks.append(mask := int((chances @ np.exp(-nats)).argmin()))
        earned, chances = earned + chances @ nats[:, mask], chances * np.exp(-nats[:, mask])
        column = covariances[:, mask] - (explained[:, None, :, mask] @ explained)[:, 0]
        surprises = surprises - np.outer(surprises[:, mask] / spread[0, mask], column[0])
        column /= np.sqrt(spread[:, mask, None])
        explained, left = np.concatenate([explained, column[:, None]], axis=1), left - column**2
    return np.array(masks), earned


def _own_plan(run: Recording[PosteriorJudgement], chemical: int, noise: Floats) -> Exposures:
    """The chemical's own checking masks. A dim or fluorescent sample takes longer to show as much."""
    dwell_s = run.design.check_dwell_s[chemical]
    useful = dwell_s > LEAST_DWELL * dwell_s.mean()
    mask = run.design.check_masks[chemical, useful]
    plain_hz = run.detector.rates_hz(run.design.bank[mask], run.model.own_hz[chemical])
    return Exposures(mask, dwell_s[useful] * noise[mask] / (plain_hz + 1e-9))


def _length_s(run: Recording[PosteriorJudgement], own: Exposures, doubt: float) -> float:
    """Of a trip, while the best match has this chance of being wrong."""
    timing, elapsed_s, allowed = run.timing, run.elapsed_s, 1 - run.criteria.confidence
    nats_to_go = logit(min(max(doubt, allowed), max(allowed, 0.5))) - logit(allowed) + 1
    to_go_s = own.dwell_s.sum() * nats_to_go / GOAL_NATS
    length_s = max(STEP * to_go_s, GROWTH * elapsed_s, trip_length_s(2 * timing.overhead_s(len(own)), to_go_s))
    # The brightness may be far off while the counts are few.
    return float(min(length_s, max(4 * elapsed_s, 10 * timing.round_trip_s)))


def first_checking_trip(run: Recording[PosteriorJudgement], chemical: int, noise: Floats) -> Exposures:
    """A cycle of the chemical's own checking masks, which needs no judgement. `noise` is as in `fresh_masks`."""
    own = _own_plan(run, chemical, noise)
    return Exposures(own.mask, run.timing.shared_out(own.dwell_s, _length_s(run, own, FIRST_DOUBT)))


def checking_trip(run: Recording[PosteriorJudgement]) -> Exposures | None:
    """A cycle of the best match's own checking masks, or the bank's best for the doubts that those leave.

    None if no mask could tell much more.
    """
    design, timing, elapsed_s, doubts = run.design, run.timing, run.elapsed_s, run.judgement().doubts(0)
    passed, chances = _bank_passed(design, run.detector), np.append(doubts.chances, doubts.stranger + 1e-12)
    noise = doubts.shot_variance_s(passed, run.detector.dark_rate_hz)
    own, is_pure = _own_plan(run, int(doubts.amounts.argmax()), noise), doubts.fractions.max() == 1
    plan_s, played_s = own.dwell_s.sum(), run.played.summed(run.played.dwell_s, len(design.bank))

    length_s = _length_s(run, own, chances.sum())
    relatives = chances[-1] / chances.sum() * (not doubts.strangers.foreign_share)  # their share of the doubt
    just_begun = played_s[own.mask].sum() <= STEP * plan_s
    within_plan = played_s[own.mask].sum() <= plan_s and elapsed_s <= OWN_PLANS * plan_s
    if is_pure and within_plan and (just_begun or relatives > OWN_MASKS_SUFFICE):
        return Exposures(own.mask, timing.shared_out(own.dwell_s, length_s))

    length_s = max(length_s, elapsed_s * (GROWTH if within_plan and is_pure else LATE_GROWTH))
    near = doubts.strangers._replace(relatives=_rounded(np.array(doubts.strangers.relatives)))
    wide = 1.0 if doubts.wide > 0.5 else TAIL_WEIGHTS[-1]
    if run.criteria.max_impurity and doubts.wide < 1 - run.criteria.confidence:
        wide = 0.0  # masks that withstand the wide kind are too blunt for a tight limit
    covariances = _covariances(doubts.model, design, run.detector, _rounded(doubts.fractions), wide, near)
    fresh, nats = fresh_masks(covariances, doubts.offsets_hz(passed), chances, noise, played_s, length_s / FRESH_MASKS)
    if nats < FRUITLESS_NATS and run.judgement().limit(0):
        return None
    mask, repeats = np.unique(fresh, return_counts=True)
    dwell_s = repeats / FRESH_MASKS * length_s
    if is_pure and relatives > 1 - OWN_MASKS_SUFFICE:
        mask, dwell_s = np.append(own.mask, mask), np.append(own.dwell_s / plan_s / 3 * length_s, dwell_s)
    return Exposures(mask, timing.shared_out(dwell_s, dwell_s.sum()))
