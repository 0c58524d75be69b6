"""How to learn, design, judge, go on and score when a property's value is wanted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Progress
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import Channels
from fewphoton_designer.poisson.design.methods import COMPARISONS
from fewphoton_designer.poisson.design.plan import Design, Score
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.design.trials import drawn_counts, full_draws, spectrum_error
from fewphoton_designer.poisson.imaging.values.mapper import ValueMapper
from fewphoton_designer.poisson.library.known_values import checked_sources, known_values
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.model.learning import Tolerances
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.regression import validated
from fewphoton_designer.poisson.model.values import calibration_of, draw_samples, value_model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria, DesignGoal, Mode, ModelOptions
from fewphoton_designer.poisson.questions.predict import judging, planning
from fewphoton_designer.poisson.questions.question import Question, refuse_verification
from fewphoton_designer.poisson.run.policies import CyclingPolicy, FixedPolicy, Policy
from fewphoton_designer.poisson.run.recording import Recording
from fewphoton_designer.poisson.timing import Exposures


class _UntilPrecise(CyclingPolicy[judging.Valuation]):
    """Where no precision was asked for it goes on to the design's own, and a value that falls short still stands."""

    def _wanted_trip(self) -> Exposures | None:
        judgement, aim = self.run.judgement(), self.run.criteria.precision or self.run.design.score.value_sd or np.inf
        if not judgement.reason(0) and judgement.found.sd[0] > aim and not judgement.is_spent(0, aim):
            return self._cycle()
        return super()._wanted_trip()


class Predict(Question):
    # The calibration's own samples show most of what varies.
    tolerances = Tolerances(drift_scale=0.3, laser_drift_sd=0.005, baseline_sd=0.0, keeps_continuum=True)
    mapper = ValueMapper
    judge = staticmethod(judging.judge)

    def check_library(self, spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> None:
        checked_sources(spectra, channels, options)

    def learn(
        self, spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions, progress: Progress
    ) -> Model:
        known = known_values(spectra, channels, options)
        return value_model(known, validated(known, progress), options, self.tolerances)

    def completed(self, goal: DesignGoal) -> DesignGoal:
        if goal.method in ("paper", "ob") or goal.beta:
            raise InputError("β and the methods paper and ob are for chemicals. Leave them out to predict a value.")
        if goal.n_masks == 1:
            raise InputError("One mask cannot tell a value from the brightness. Allow two or more.")
        return goal

    def check_criteria(self, model: Model, criteria: Criteria) -> None:
        refuse_verification(criteria)

    def criteria_for(self, asked: Criteria, mode: Mode, goal: DesignGoal) -> Criteria:
        return asked if asked.precision or mode == "fixed" else replace(asked, precision=goal.precision)

    def typical_samples(self, model: Model, count: int, rng: np.random.Generator) -> Floats:
        return draw_samples(model, count, rng)[1]

    def policy(self, mode: Mode, run: Recording[Any]) -> Policy[Any]:
        return FixedPolicy(run) if mode == "fixed" else _UntilPrecise(run)

    def design(self, problem: DesignProblem) -> Design:
        compared = COMPARISONS.get(problem.goal.method)
        masks, shares, checking_s = (*compared(problem, 0), 0.0) if compared else planning.plan_masks(problem)
        exposure_s = problem.goal.exposure_s or planning.Precisions(problem, masks, shares).exposure_s(checking_s)
        return self.adopt(problem, masks, problem.timing.shared_out(shares, exposure_s))

    def adopt(self, problem: DesignProblem, masks: Bools, dwell_s: Floats) -> Design:
        model, goal = problem.model, problem.goal
        problem.progress(0.8)
        score = self.score(model, problem.detector, masks, dwell_s, goal.seed + 1, model)
        outlook = planning.Precisions(problem, masks, dwell_s).outlook()
        met = (score.value_sd or 0) <= calibration_of(model).spread
        if goal.precision:
            met = met and (outlook.needed_exposure_s or np.inf) <= dwell_s.sum() * planning.EXPOSURE_SLACK
        no_checks = np.zeros((0, 0))
        return Design(masks, dwell_s, dwell_s, no_checks.astype(int), no_checks, score, bool(met), None, outlook)

    def score(self, model: Model, detector: Detector, masks: Bools, dwell_s: Floats, seed: int, truth: Model) -> Score:
        rng = np.random.default_rng(seed)
        values, spectra_hz = draw_samples(truth, full_draws(masks), rng)
        batches = list(self.judge(model, drawn_counts(detector, masks, dwell_s, spectra_hz, rng), Criteria()))
        found, sd = np.hstack([(batch.found.value, batch.found.sd) for batch in batches])
        error = float(max(np.sqrt(np.mean((found - values) ** 2)), np.median(sd)))
        found_hz = [result.spectrum_hz for batch in batches for result in batch.results()]
        return Score(None, None, spectrum_error(found_hz, spectra_hz), None, (), (), error)
