"""The fixed plan that names a chemical: masks that sort the library, then masks that check the best match."""

import numpy as np
from scipy.linalg import qr

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.design import search
from fewphoton_designer.poisson.design.checking import PLAN_MASKS, shared_checks
from fewphoton_designer.poisson.design.exposure import Reaches, least_that_reaches, shortest_exposure_s
from fewphoton_designer.poisson.design.plan import Reduced, merged
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.design.trials import CURVE_DRAWS, accuracy_curve, closed_form_trials
from fewphoton_designer.poisson.questions.identify.scoring import Identifying

# Set by trial on `tests.benchmarks.photons` and `trust`.
MASKS_A_BIT = (0.4, 0.75, 1.3, 2, 3, 4.5)  # of the library's size: the numbers of masks that compete
MOST_SORTING_MASKS = 24  # where the designer chooses; more gain little and are slow to search
LEAST_SORTING_DWELL = 0.03  # of the mean; a mask that gets less is dropped
LEAST_CHECKING_DWELL = 0.1
IDENTIFIED_TARGET = 0.9  # of the model's samples, dim and fluorescent ones among them
LONGEST_STRETCH = 8  # of the checking that a typical sample needs
RANK_THRESHOLD = 0.1  # of the largest singular value, as in Wang et al.


def information_masks(problem: DesignProblem) -> tuple[Bools, Floats]:
    """The masks that maximise the metric, and their shares of the exposure."""
    model, goal, most = problem.model, problem.goal, problem.most_masks
    if len(model.chemicals) == 1:  # there is nothing to sort, so masks that were asked for all go to checking
        return (
            shared_checks(model, problem.detector, most, problem.rng)
            if goal.n_masks
            else (model.usable[None], np.ones(1))
        )
    counts, final_steps = [most] * search.STARTS, search.FINAL_STEPS
    if goal.n_masks is None:
        bits = np.log2(len(model.chemicals))
        counts = [min(int(np.ceil(bits * factor)) + 1, most, MOST_SORTING_MASKS) for factor in MASKS_A_BIT]
    if problem.wants_checking:  # which takes most of the plan, so the last few percent of sorting are not worth finding
        counts, final_steps = counts[1::2], 2 * final_steps // 3
    aim = search.aim_for(problem, len(counts) * search.HEAT_STEPS + final_steps)
    masks, dwell_s = search.search(aim, counts, final_steps)
    if goal.beta > 0:
        return masks, dwell_s
    masks, dwell_s = merged(masks, dwell_s)
    useful = masks.any(1) & (dwell_s > LEAST_SORTING_DWELL * dwell_s.mean())
    return (masks[useful], dwell_s[useful]) if useful.any() else (model.usable[None], np.ones(1))


def sorting_exposure_s(problem: DesignProblem, masks: Bools, shares: Floats) -> float:
    """The shortest that reaches the target accuracy or, if none does, that does about as well as the longest."""
    model, goal = problem.model, problem.goal

    def accuracy_and_confidence(dwell_s: Floats) -> tuple[float, float]:
        drawn, chances = closed_form_trials(model, problem.detector, masks, dwell_s, CURVE_DRAWS, goal.seed)
        return float(np.mean(chances.argmax(1) == drawn)), float(chances.max(1).mean())

    def is_accurate(longest_s: Floats) -> Reaches:
        error_rate = 1 - goal.target_accuracy
        target = 1 - error_rate * 7 / 8  # a little higher, for the sampling error of the search
        accuracy, confidence = accuracy_and_confidence(longest_s)
        if accuracy >= target:
            return lambda dwell_s: accuracy_and_confidence(dwell_s)[0] >= target
        # Between look-alikes accuracy is a toss of a coin, whereas confidence levels off cleanly.
        return lambda dwell_s: accuracy_and_confidence(dwell_s)[1] >= confidence - error_rate / 2

    return shortest_exposure_s(problem, shares, is_accurate)


def with_checking(problem: DesignProblem, masks: Bools, dwell_s: Floats) -> tuple[Bools, Floats]:
    """The sorting masks and the checking masks after them, with the dwell times of all."""
    model, detector, timing, goal = problem.model, problem.detector, problem.timing, problem.goal
    spare, limit_s = min(problem.most_masks - len(masks), PLAN_MASKS), goal.longest_s
    if dwell_s.sum() + spare * timing.min_dwell_s > 0.9 * limit_s or spare < 1:
        return masks, timing.shared_out(dwell_s, goal.exposure_s or dwell_s.sum())
    checkers, extra_s = shared_checks(model, detector, spare, problem.rng)
    useful = checkers.any(1) & (extra_s > LEAST_CHECKING_DWELL * extra_s.mean())
    pool, extra_s = merged(np.vstack([masks, checkers[useful]]), np.append(0 * dwell_s, extra_s[useful]))
    sorting_s = np.pad(dwell_s, (0, len(pool) - len(masks)))
    problem.progress(0.6)

    def plan_s(stretch: float) -> Floats:
        """Sorting is stretched with the checking, but never cut for it."""
        total_s = sorting_s * max(stretch, 1) + extra_s * stretch
        return timing.shared_out(total_s, min(max(total_s.sum(), len(pool) * timing.min_dwell_s), limit_s))

    longest = min(limit_s / (sorting_s + extra_s).sum(), (limit_s - sorting_s.sum()) / (extra_s.sum() + 1e-30))
    if goal.exposure_s is not None:
        return pool, plan_s(longest)

    samples, longest = Identifying(model, detector, pool, goal.seed), min(longest, LONGEST_STRETCH)

    def reaches(stretch: float) -> bool:
        rate = samples.rate(plan_s(stretch))  # first, which leaves few samples to try on the longest plan
        return rate >= min(IDENTIFIED_TARGET, 0.95 * samples.rate(plan_s(longest)))

    return pool, plan_s(least_that_reaches(reaches, longest / 16, longest, 1.5))


def reduced(problem: DesignProblem, masks: Bools, dwell_s: Floats) -> Reduced:
    """The masks that a positive β left independent."""
    model = problem.model
    weighted = masks * dwell_s[:, None] * np.sqrt(model.priors @ model.mean_hz[:-1])
    singular = np.linalg.svd(weighted, compute_uv=False)
    rank = int(np.sum(singular > RANK_THRESHOLD * singular[0]))
    kept = np.sort(qr(weighted.T, mode="r", pivoting=True)[1][: max(rank, 1)])
    kept_s = problem.timing.shared_out(dwell_s[kept], dwell_s.sum())
    whole_s = kept_s.sum(keepdims=True)
    accuracy = accuracy_curve(model, problem.detector, masks[kept], kept_s, whole_s, problem.goal.seed)
    return Reduced(rank, tuple(kept.tolist()), tuple(kept_s.tolist()), float(accuracy[0]))
