"""What is asked of a sample."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Progress
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import Channels
from fewphoton_designer.poisson.design.plan import Design, Score
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.imaging.mapper import Mapper
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.judgement import Judgement
from fewphoton_designer.poisson.library.binning import bin_library, checked_chemicals
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.model.learning import Tolerances, model_of
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import (
    FRACTION_PRECISION,
    Criteria,
    DesignGoal,
    Mode,
    ModelOptions,
    require_share,
)
from fewphoton_designer.poisson.run.policies import Policy
from fewphoton_designer.poisson.run.recording import Recording


def refuse_verification(criteria: Criteria) -> None:
    if criteria.expect or criteria.max_impurity:
        raise InputError("expect and max_impurity are for a design that identifies. Use one, or leave them out.")


class Question(ABC):
    """Says how to learn, design, judge, go on, score and map. `registry` has one for each `Task`."""

    tolerances: ClassVar[Tolerances]
    mapper: ClassVar[type[Mapper]]
    estimates_fractions: ClassVar[bool] = False
    fewest_chemicals: ClassVar[int] = 1

    def check_library(self, spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> None:
        """Raise `InputError` if these spectra cannot make a model."""
        if (count := len(checked_chemicals(spectra, channels, options))) < self.fewest_chemicals:
            raise InputError(
                f"A model to {options.task} needs at least {self.fewest_chemicals} chemicals, and this one would have "
                f"{count}. Add spectra with other labels, or give more chemicals a prior above zero."
            )

    def learn(
        self, spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions, progress: Progress
    ) -> Model:
        library = bin_library(spectra, channels, options)
        progress(0.5)
        return model_of(library, options, self.tolerances)

    def completed(self, goal: DesignGoal) -> DesignGoal:
        """With this question's defaults. Raises `InputError` for a goal that means nothing here."""
        require_share("precision", goal.precision)
        return replace(goal, precision=goal.precision or FRACTION_PRECISION)

    def check_criteria(self, model: Model, criteria: Criteria) -> None:
        """Raise `InputError` for criteria that mean nothing here."""
        require_share("precision", criteria.precision)

    def criteria_for(self, asked: Criteria, mode: Mode, goal: DesignGoal) -> Criteria:
        """What a run works to: `asked`, with its gaps filled from what the design was made for."""
        return asked

    def typical_samples(self, model: Model, count: int, rng: np.random.Generator) -> Floats:
        """(count, channels): the light of samples that runs will meet. Here, chemicals in turn by their priors."""
        chemicals = np.searchsorted(np.cumsum(model.priors), (np.arange(count) + 0.5) / count)
        return model.spectra_hz[chemicals]

    @abstractmethod
    def design(self, problem: DesignProblem) -> Design:
        """Masks by the goal's method, their dwell times, and all else that a design has."""

    @abstractmethod
    def adopt(self, problem: DesignProblem, masks: Bools, dwell_s: Floats) -> Design:
        """A design around this fixed plan."""

    @abstractmethod
    def judge(self, model: Model, counts: MaskCounts, criteria: Criteria) -> Iterator[Judgement]:
        """In batches of rows that are small enough to keep memory flat."""

    @abstractmethod
    def policy(self, mode: Mode, run: Recording[Any]) -> Policy[Any]:
        """For a run that is judged by `judge`."""

    @abstractmethod
    def score(self, model: Model, detector: Detector, masks: Bools, dwell_s: Floats, seed: int, truth: Model) -> Score:
        """How the plan does on samples drawn from `truth`."""
