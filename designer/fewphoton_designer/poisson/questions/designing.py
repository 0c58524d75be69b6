"""From a goal to a design: the masks by the chosen method, then the exposure, the checking and the bank."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.linalg import qr

from fewphoton_designer.arrays import Bools, Floats, Progress, no_progress
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.design import baselines, search
from fewphoton_designer.poisson.design.bank import sorting_masks
from fewphoton_designer.poisson.design.checking import PLAN_MASKS, own_checks, shared_checks
from fewphoton_designer.poisson.design.least_variance import fractions_problem, least_variance_masks
from fewphoton_designer.poisson.design.plan import Design, Reduced
from fewphoton_designer.poisson.design.scoring import (
    CURVE_DRAWS,
    accuracy_curve,
    closed_form_trials,
    identified_rate,
    score_masks,
)
from fewphoton_designer.poisson.inference.verdicts import check_plan
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import DesignGoal
from fewphoton_designer.poisson.timing import Exposures, Timing

LARGEST_BANK = 400
CHECKING_SHARE_OF_BANK = 0.5
MOST_SORTING_MASKS = 24  # where the designer chooses; more gain little and are slow to search
COMPARISON_MASKS = 10  # for the methods that cannot choose
IDENTIFIED_TARGET = 0.9  # of the model's samples, dim and fluorescent ones among them
IDENTIFIED_SLACK = 0.1
MIXTURE_CHECKING_MASKS = 16
MIXTURE_CHECKING_SHARE = 0.25
MIXTURE_CHECKING_PHOTONS = 2e4
AMPLE_PHOTONS = 1e7  # shot noise has long ceased to matter
RANK_THRESHOLD = 0.1  # of the largest singular value, as in Wang et al.
ACCURACY_SLACK = 0.003  # about the sampling error of a score


def check_goal(model: Model, timing: Timing, goal: DesignGoal) -> None:
    """Raise `InputError` if no design could follow this goal."""
    limit_s, chemicals = goal.max_exposure_s if goal.exposure_s is None else goal.exposure_s, len(model.chemicals)
    if not (np.isfinite([limit_s, goal.beta]).all() and goal.precision > 0 and goal.step_size > 0 and goal.seed >= 0):
        raise InputError("The exposure, β, precision and step size must be finite, and the last two above zero.")
    if not 0 < goal.target_accuracy < 1:
        raise InputError("target_accuracy must be between 0 and 1.")
    if limit_s < timing.min_dwell_s:
        raise InputError(f"The exposure must be at least the instrument's shortest dwell, {timing.min_dwell_s:g} s.")
    if goal.n_masks is not None and not 1 <= goal.n_masks <= timing.mask_capacity:
        raise InputError(f"n_masks must be from 1 to {timing.mask_capacity}, which is what the mirrors hold.")
    if goal.method == "ob" and chemicals > min(_most_masks(timing, goal), model.usable.sum()):
        raise InputError(
            f"Optimised binary filters take a mask and a channel for each of the {chemicals} chemicals. "
            "Allow that many masks and the time to show them, or use another method."
        )
    if model.task == "quantify" and (goal.method == "paper" or goal.beta):
        raise InputError("β and the paper's recipe are for naming one chemical. Leave them out for a mixture model.")


def _most_masks(timing: Timing, goal: DesignGoal) -> int:
    playable = int((goal.exposure_s or goal.max_exposure_s) / timing.min_dwell_s + 1e-9)
    scans = goal.method in ("raster", "hadamard")
    return min(goal.n_masks or (baselines.MOST_SCAN_MASKS if scans else timing.mask_capacity), playable)


def _shortest(reaches: Callable[[float], bool], low_s: float, high_s: float, within: float) -> float:
    """The least exposure in the range that reaches a goal, to within a factor; the top if none does."""
    while high_s > low_s * within:
        middle_s = np.sqrt(low_s * high_s)
        low_s, high_s = (low_s, middle_s) if reaches(middle_s) else (middle_s, high_s)
    return high_s


def _merged(masks: Bools, dwell_s: Floats) -> tuple[Bools, Floats]:
    """Each distinct mask once, in the order of first appearance."""
    first: dict[bytes, int] = {}
    which = np.array([first.setdefault(mask.tobytes(), index) for index, mask in enumerate(masks)])
    kept = np.unique(which)
    return masks[kept], np.bincount(which, dwell_s)[kept]


@dataclass(frozen=True, eq=False)
class _Designer:
    model: Model
    detector: Detector
    timing: Timing
    goal: DesignGoal
    rng: np.random.Generator
    progress: Progress

    @property
    def limit_s(self) -> float:
        return self.goal.exposure_s or self.goal.max_exposure_s

    @property
    def checks(self) -> bool:
        """Whether the fixed plan is to rule out strangers too."""
        return (
            self.goal.method == "itm" and self.goal.n_masks is None and not self.goal.closed_set and self.goal.beta <= 0
        )

    def part(self, start: float, end: float) -> Progress:
        return lambda share: self.progress(start + (end - start) * min(share, 1))

    def lasting_error_rate(self) -> float:
        """That of a scan in ample light. A search that tried to get under it would run to where it cannot steer."""
        bands = baselines.scanning_masks(self.model, MOST_SORTING_MASKS * 2, "raster")
        dwell_s = np.full(len(bands), AMPLE_PHOTONS / np.median(self.model.mean_hz.sum(1)) / len(bands))
        return float(1 - closed_form_trials(self.model, self.detector, bands, dwell_s, 1000, 0)[1].max(1).mean())

    def problem(self, steps: int) -> search.SearchProblem:
        goal, done, progress = self.goal, count(1), self.part(0, 0.5)
        error_rate = None
        if goal.exposure_s is None or not goal.beta:
            wanted = 0 if goal.exposure_s else 1 - goal.target_accuracy
            error_rate = max(wanted, search.LEAST_ERROR_RATE) + self.lasting_error_rate()
        return search.SearchProblem(
            self.model,
            self.detector,
            self.timing,
            goal.beta,
            self.limit_s,
            error_rate,
            self.rng,
            lambda: progress(next(done) / steps),
        )

    def masks_by_method(self) -> tuple[Bools, Floats]:
        """The masks, and their shares of the exposure."""
        model, goal, most = self.model, self.goal, _most_masks(self.timing, self.goal)
        few = (
            most
            if goal.n_masks
            else min(most, max(COMPARISON_MASKS, 2 * len(model.chemicals) * (model.task == "quantify")))
        )
        match goal.method:
            case "itm":
                return self.mixture_masks(most) if model.task == "quantify" else self.information_masks(most)
            case "ob":
                return baselines.optimised_binary_filters(model, self.detector, self.part(0, 0.5))
            case "paper":
                masks = search.paper_recipe(self.problem(search.PAPER_STEPS), few, goal.step_size)
            case "random":
                masks = baselines.random_masks(model, few, self.rng)
            case "raster" | "hadamard":
                masks = baselines.scanning_masks(model, most, goal.method)
        return masks, np.ones(len(masks))

    def information_masks(self, most: int) -> tuple[Bools, Floats]:
        counts = [most] * search.STARTS
        if self.goal.n_masks is None:
            bits = np.log2(len(self.model.chemicals))
            counts = [
                min(int(np.ceil(bits * factor)) + 1, most, MOST_SORTING_MASKS) for factor in (0.4, 0.75, 1.3, 2, 3, 4.5)
            ]
        masks, dwell_s = search.search(self.problem(len(counts) * search.HEAT_STEPS + search.FINAL_STEPS), counts)
        if self.goal.beta > 0:
            return masks, dwell_s
        masks, dwell_s = _merged(masks, dwell_s)
        useful = masks.any(1) & (dwell_s > 0.03 * dwell_s.mean())
        return (masks[useful], dwell_s[useful]) if useful.any() else (self.model.usable[None], np.ones(1))

    def mixture_masks(self, most: int) -> tuple[Bools, Floats]:
        model = self.model
        wanted = most if self.goal.n_masks else min(most, len(model.chemicals) + len(model.backgrounds_hz) + 4)
        problem = fractions_problem(model, self.detector, wanted)
        exposure_s = self.goal.exposure_s or min(self.limit_s, 1e5 / problem.typical_hz.sum())
        found = []
        for attempt in range(search.STARTS):
            start, progress = (
                0.3 + 0.2 * self.rng.random((wanted, model.channels)),
                self.part(attempt / 8, (attempt + 1) / 8),
            )
            found.append(least_variance_masks(problem, start, model.usable, exposure_s, progress))
        masks, shares = _merged(*min(found, key=lambda plan: problem.variances(plan[0], plan[1] * exposure_s)[0].sum()))
        if self.checks and (spare := min(MIXTURE_CHECKING_MASKS, most - len(masks))):
            # Interleaved combs of narrow bands: a foreign band falls mostly into one of them.
            comb = (model.bumps.argmax(1) // 2 % spare == np.arange(spare)[:, None]) & model.usable
            comb = comb[comb.any(1)]
            extra = np.full(len(comb), MIXTURE_CHECKING_SHARE / (1 - MIXTURE_CHECKING_SHARE) / len(comb))
            return _merged(np.vstack([masks, comb]), np.append(shares, extra))
        return masks, shares

    def exposure_for_target(self, masks: Bools, shares: Floats) -> float:
        """The shortest that reaches the target or, if none does, that does about as well as the longest."""
        model, timing = self.model, self.timing
        shortest_s, typical_hz = timing.min_dwell_s * len(masks), np.median(model.spectra_hz.sum(1))
        longest_s = max(shortest_s, min(self.limit_s, AMPLE_PHOTONS / np.median(model.mean_hz.sum(1))))
        if model.task == "quantify" and self.checks:
            shortest_s = max(shortest_s, min(MIXTURE_CHECKING_PHOTONS / typical_hz / MIXTURE_CHECKING_SHARE, longest_s))
        judge = self.is_precise if model.task == "quantify" else self.is_accurate
        reaches = judge(masks, timing.shared_out(shares, longest_s))
        return _shortest(lambda exposure_s: reaches(timing.shared_out(shares, exposure_s)), shortest_s, longest_s, 1.04)

    def is_precise(self, masks: Bools, longest_s: Floats) -> Callable[[Floats], bool]:
        problem = fractions_problem(self.model, self.detector, len(masks))

        def worst_sd(dwell_s: Floats) -> float:
            return float(np.sqrt(problem.variances(masks, dwell_s)[0][: len(self.model.chemicals)].max()))

        # Something is kept in hand for dimmer and less typical mixtures.
        target = max(0.8 * self.goal.precision, 1.05 * worst_sd(longest_s))
        return lambda dwell_s: worst_sd(dwell_s) <= target

    def is_accurate(self, masks: Bools, longest_s: Floats) -> Callable[[Floats], bool]:
        def accuracy_and_confidence(dwell_s: Floats) -> tuple[float, float]:
            drawn, chances = closed_form_trials(self.model, self.detector, masks, dwell_s, CURVE_DRAWS, self.goal.seed)
            return float(np.mean(chances.argmax(1) == drawn)), float(chances.max(1).mean())

        error_rate = 1 - self.goal.target_accuracy
        target = 1 - error_rate * 7 / 8  # a little higher, for the sampling error of the search
        accuracy, confidence = accuracy_and_confidence(longest_s)
        if accuracy >= target:
            return lambda dwell_s: accuracy_and_confidence(dwell_s)[0] >= target
        # Between look-alikes accuracy is a toss of a coin, whereas confidence levels off cleanly.
        return lambda dwell_s: accuracy_and_confidence(dwell_s)[1] >= confidence - error_rate / 2

    def with_checking(self, masks: Bools, dwell_s: Floats) -> tuple[Bools, Floats]:
        model, timing = self.model, self.timing
        spare = min(_most_masks(timing, self.goal) - len(masks), PLAN_MASKS)
        if dwell_s.sum() + spare * timing.min_dwell_s > 0.9 * self.limit_s or spare < 1:
            return masks, timing.shared_out(dwell_s, self.goal.exposure_s or dwell_s.sum())
        checkers, extra_s = shared_checks(model, self.detector, spare, self.rng)
        useful = checkers.any(1) & (extra_s > 0.1 * extra_s.mean())
        pool, extra_s = _merged(np.vstack([masks, checkers[useful]]), np.append(0 * dwell_s, extra_s[useful]))
        sorting_s = np.pad(dwell_s, (0, len(pool) - len(masks)))
        self.progress(0.6)

        def plan_s(stretch: float) -> Floats:
            """Sorting is stretched with the checking, but never cut for it."""
            total_s = sorting_s * max(stretch, 1) + extra_s * stretch
            return timing.shared_out(total_s, min(max(total_s.sum(), len(pool) * timing.min_dwell_s), self.limit_s))

        longest = min(
            self.limit_s / (sorting_s + extra_s).sum(), (self.limit_s - sorting_s.sum()) / (extra_s.sum() + 1e-30)
        )
        if self.goal.exposure_s is not None:
            return pool, plan_s(longest)

        def rate(stretch: float) -> float:
            return identified_rate(model, self.detector, pool, plan_s(stretch), self.goal.seed, model)

        longest = min(longest, 8)
        target = min(IDENTIFIED_TARGET, 0.95 * rate(longest))
        return pool, plan_s(_shortest(lambda stretch: rate(stretch) >= target, longest / 16, longest, 1.5))

    def reduced(self, masks: Bools, dwell_s: Floats) -> Reduced:
        weighted = masks * dwell_s[:, None] * np.sqrt(self.model.priors @ self.model.mean_hz[:-1])
        singular = np.linalg.svd(weighted, compute_uv=False)
        rank = int(np.sum(singular > RANK_THRESHOLD * singular[0]))
        kept = np.sort(qr(weighted.T, mode="r", pivoting=True)[1][: max(rank, 1)])
        kept_s = self.timing.shared_out(dwell_s[kept], dwell_s.sum())
        accuracy = accuracy_curve(
            self.model, self.detector, masks[kept], kept_s, kept_s.sum(keepdims=True), self.goal.seed
        )
        return Reduced(rank, tuple(kept.tolist()), tuple(kept_s.tolist()), float(accuracy[0]))

    def complete(self, masks: Bools, sorting_s: Floats, add_checking: bool) -> Design:
        model, goal, dwell_s = self.model, self.goal, sorting_s
        if add_checking:
            masks, dwell_s = self.with_checking(masks, sorting_s)
        self.progress(0.7)
        room = max(min(self.timing.mask_capacity, LARGEST_BANK) - len(masks), 0) * (model.task == "identify")
        checks = own_checks(model, self.detector, int(room * CHECKING_SHARE_OF_BANK), self.rng)
        self.progress(0.8)
        bank = np.vstack([masks, checks.masks])
        if room:
            bank = np.vstack([bank, sorting_masks(model, self.detector, room - len(checks.masks), self.rng)])
        self.progress(0.9)
        score = score_masks(model, self.detector, masks, dwell_s, goal.seed + 1)
        if score.accuracy is None:
            met = score.fraction_sd is not None and score.fraction_sd <= goal.precision
        else:
            met = score.accuracy >= goal.target_accuracy - ACCURACY_SLACK
            met &= not add_checking or (score.identified_rate or 0) >= IDENTIFIED_TARGET - IDENTIFIED_SLACK
        reduced = self.reduced(masks, dwell_s) if goal.beta > 0 else None
        return Design(bank, dwell_s, sorting_s, checks.which + len(masks), checks.dwell_s, score, met, reduced)


def design_masks(
    model: Model, detector: Detector, timing: Timing, goal: DesignGoal, progress: Progress = no_progress
) -> Design:
    check_goal(model, timing, goal)
    designer = _Designer(model, detector, timing, goal, np.random.default_rng(goal.seed), progress)
    masks, shares = designer.masks_by_method()
    add_checking = designer.checks and model.task == "identify"
    exposure_s = (
        goal.exposure_s if goal.exposure_s and not add_checking else designer.exposure_for_target(masks, shares)
    )
    return designer.complete(masks, timing.shared_out(shares, exposure_s), add_checking)


def check_masks(model: Model, timing: Timing, masks: Bools, dwell_s: Floats) -> None:
    """Raise `InputError` if the caller's own masks cannot be a design."""
    check_plan(model, masks, Exposures(np.arange(len(masks)), dwell_s))
    if len(masks) > timing.mask_capacity:
        raise InputError(f"The mirrors hold {timing.mask_capacity} masks, not {len(masks)}. Send fewer.")
    if dwell_s.min() < timing.min_dwell_s * (1 - 1e-9):
        raise InputError(f"dwell_s[{dwell_s.argmin()}] is under the shortest dwell, {timing.min_dwell_s:g} s.")
    if blind := np.flatnonzero(masks.any(axis=0) & ~model.usable).tolist():
        raise InputError(f"The masks open channels that the model does not cover, such as {blind[:5]}. Close them.")


def adopt_masks(
    model: Model, detector: Detector, timing: Timing, masks: Bools, dwell_s: Floats, goal: DesignGoal = DesignGoal()
) -> Design:
    """A design whose fixed plan is the caller's own."""
    check_masks(model, timing, masks, dwell_s)
    designer = _Designer(model, detector, timing, goal, np.random.default_rng(goal.seed), no_progress)
    return designer.complete(masks, dwell_s, add_checking=False)
