"""How to learn, design, judge, go on and score when the sample is to be named."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.design.bank import sorting_masks
from fewphoton_designer.poisson.design.checking import own_checks
from fewphoton_designer.poisson.design.methods import COMPARISONS
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.imaging.names.mapper import NameMapper
from fewphoton_designer.poisson.model.learning import Tolerances
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.options import Criteria, Mode
from fewphoton_designer.poisson.questions.identify import judging, planning, scoring
from fewphoton_designer.poisson.questions.question import Question
from fewphoton_designer.poisson.run.policies import FixedPolicy, Policy
from fewphoton_designer.poisson.run.recording import Recording
from fewphoton_designer.poisson.run.steering import AdaptivePolicy, SequentialPolicy
from fewphoton_designer.poisson.scans import usable_bands

LARGEST_BANK = 400  # what a DLPC900 holds; 2,000 saved no photons
CHECKING_SHARE_OF_BANK = 0.55
# Single bands serve any blend or dyed sample, which no mask was shaped for. They get what room sorting can spare.
MOST_BANDS, FEWEST_BANDS = 128, 48
SORTING_MASKS = (40, 2)  # that are kept for it: so many, and so many more for each chemical
# About the sampling errors of a score.
ACCURACY_SLACK = 0.003
IDENTIFIED_SLACK = 0.1
_POLICIES: dict[Mode, type[Policy[Any]]] = {
    "fixed": FixedPolicy,
    "sequential": SequentialPolicy,
    "adaptive": AdaptivePolicy,
}


class Identify(Question):
    # A generous allowance costs an identification little.
    tolerances = Tolerances(drift_scale=1.0, laser_drift_sd=0.1, baseline_sd=0.2, keeps_continuum=False)
    mapper = NameMapper
    judge = staticmethod(judging.judge)
    score = staticmethod(scoring.score)

    def check_criteria(self, model: Model, criteria: Criteria) -> None:
        super().check_criteria(model, criteria)
        if criteria.expect and criteria.expect not in model.chemicals:
            raise InputError(f"The model has no chemical {criteria.expect!r} to expect.")
        if criteria.closed_set and len(model.chemicals) == 1:
            raise InputError("With a model of one chemical, closed_set would name every sample. Leave it out.")

    def policy(self, mode: Mode, run: Recording[Any]) -> Policy[Any]:
        return _POLICIES[mode](run)

    def design(self, problem: DesignProblem) -> Design:
        goal, checks = problem.goal, problem.wants_checking
        compared = COMPARISONS.get(goal.method)
        masks, shares = compared(problem, 0) if compared else planning.information_masks(problem)
        given_s = None if checks else goal.exposure_s
        sorting_s = problem.timing.shared_out(shares, given_s or planning.sorting_exposure_s(problem, masks, shares))
        if not checks:
            return self.adopt(problem, masks, sorting_s)
        design = self.adopt(problem, *planning.with_checking(problem, masks, sorting_s))
        identifies = (design.score.identified_rate or 0) >= planning.IDENTIFIED_TARGET - IDENTIFIED_SLACK
        return replace(design, sorting_dwell_s=sorting_s, target_met=design.target_met and identifies)

    def adopt(self, problem: DesignProblem, masks: Bools, dwell_s: Floats) -> Design:
        model, detector, goal = problem.model, problem.detector, problem.goal
        problem.progress(0.7)
        room = max(min(problem.timing.mask_capacity, LARGEST_BANK) - len(masks), 0)
        checks = own_checks(model, detector, int(room * CHECKING_SHARE_OF_BANK), problem.rng)
        problem.progress(0.8)
        bank = np.vstack([masks, checks.masks])
        bands = min(MOST_BANDS, room - len(checks.masks) - SORTING_MASKS[0] - SORTING_MASKS[1] * len(model.chemicals))
        if bands >= FEWEST_BANDS:
            bank = np.vstack([bank, usable_bands(model.usable, bands)])
        if room:
            bank = np.vstack([bank, sorting_masks(model, detector, room + len(masks) - len(bank), problem.rng)])
        problem.progress(0.9)
        score = self.score(model, detector, masks, dwell_s, goal.seed + 1, model)
        met = (score.accuracy or 0) >= goal.target_accuracy - ACCURACY_SLACK
        reduced = planning.reduced(problem, masks, dwell_s) if goal.beta > 0 else None
        return Design(bank, dwell_s, dwell_s, checks.which + len(masks), checks.dwell_s, score, met, reduced)
