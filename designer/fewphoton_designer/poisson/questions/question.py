"""What is asked of a sample."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.design.plan import Design, Score
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.imaging.mapper import Mapper
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.judgement import Judgement
from fewphoton_designer.poisson.model.learning import Tolerances
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria, DesignGoal, Mode
from fewphoton_designer.poisson.run.policies import Policy
from fewphoton_designer.poisson.run.recording import Recording


class Question(ABC):
    """Says how to learn, design, judge, go on, score and map. `registry` has one for each `Task`."""

    tolerances: ClassVar[Tolerances]
    mapper: ClassVar[type[Mapper]]
    estimates_fractions: ClassVar[bool] = False
    fewest_chemicals: ClassVar[int] = 1

    def check_goal(self, goal: DesignGoal) -> None:  # noqa: B027
        """Raise `InputError` for a goal that means nothing here."""

    @abstractmethod
    def check_criteria(self, model: Model, criteria: Criteria) -> None:
        """The same for criteria."""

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
