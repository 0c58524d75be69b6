"""How to learn, design, judge, go on and score when a mixture's fractions are wanted."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.design.methods import COMPARISONS
from fewphoton_designer.poisson.design.plan import Design, Score
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.design.trials import drawn_counts, full_draws, same_in, spectrum_error
from fewphoton_designer.poisson.imaging.amounts.mapper import AmountMapper
from fewphoton_designer.poisson.model.learning import Tolerances
from fewphoton_designer.poisson.model.mixtures import draw_mixtures
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import FRACTION_PRECISION, Criteria, DesignGoal, Mode
from fewphoton_designer.poisson.questions.quantify import judging, planning
from fewphoton_designer.poisson.questions.question import Question, refuse_verification
from fewphoton_designer.poisson.run.policies import CyclingPolicy, FixedPolicy, Policy
from fewphoton_designer.poisson.run.recording import Recording

PRECISION_SLACK = 1.05  # about the sampling error of a score


class Quantify(Question):
    # An allowance goes straight into a fraction's error, and a free baseline would hide a solvent that is all baseline.
    tolerances = Tolerances(drift_scale=0.5, laser_drift_sd=0.005, baseline_sd=0.0, keeps_continuum=True)
    estimates_fractions = True
    fewest_chemicals = 2
    mapper = AmountMapper
    judge = staticmethod(judging.judge)

    def completed(self, goal: DesignGoal) -> DesignGoal:
        if goal.method == "paper" or goal.beta:
            raise InputError(
                "β and the paper's recipe are for naming one chemical. Leave them out for a mixture model."
            )
        return super().completed(goal)

    def check_criteria(self, model: Model, criteria: Criteria) -> None:
        super().check_criteria(model, criteria)
        refuse_verification(criteria)

    def criteria_for(self, asked: Criteria, mode: Mode, goal: DesignGoal) -> Criteria:
        return asked if asked.precision or mode == "fixed" else replace(asked, precision=self.completed(goal).precision)

    def typical_samples(self, model: Model, count: int, rng: np.random.Generator) -> Floats:
        return draw_mixtures(model, count, rng)[1]

    def policy(self, mode: Mode, run: Recording[Any]) -> Policy[Any]:
        return FixedPolicy(run) if mode == "fixed" else CyclingPolicy(run)

    def design(self, problem: DesignProblem) -> Design:
        compared, chemicals = COMPARISONS.get(problem.goal.method), len(problem.model.chemicals)
        masks, shares = compared(problem, chemicals) if compared else planning.fraction_masks(problem)
        exposure_s = problem.goal.exposure_s or planning.precise_exposure_s(problem, masks, shares)
        return self.adopt(problem, masks, problem.timing.shared_out(shares, exposure_s))

    def adopt(self, problem: DesignProblem, masks: Bools, dwell_s: Floats) -> Design:
        model, goal = problem.model, problem.goal
        problem.progress(0.9)
        score = self.score(model, problem.detector, masks, dwell_s, goal.seed + 1, model)
        met = (score.fraction_sd or 0) <= PRECISION_SLACK * (goal.precision or FRACTION_PRECISION)
        no_checks = np.zeros((len(model.chemicals), 0))
        return Design(masks, dwell_s, dwell_s, no_checks.astype(int), no_checks, score, met, None)

    def score(self, model: Model, detector: Detector, masks: Bools, dwell_s: Floats, seed: int, truth: Model) -> Score:
        rng, same = np.random.default_rng(seed), same_in(model, truth)
        fractions, spectra_hz = draw_mixtures(truth, full_draws(masks), rng)
        batches = self.judge(model, drawn_counts(detector, masks, dwell_s, spectra_hz, rng), Criteria(closed_set=True))
        results = [result for batch in batches for result in batch.results()]
        found = np.array([result.fraction for result in results])[:, same] * (same >= 0)
        worst_error = float(np.sqrt(((found - fractions) ** 2).mean(0).max()))
        found_hz = [result.spectrum_hz for result in results]
        return Score(None, None, spectrum_error(found_hz, spectra_hz), worst_error, (), ())
