"""What a design has to work with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewphoton_designer.arrays import Progress, no_progress
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import DesignGoal
from fewphoton_designer.poisson.timing import Timing

MOST_SCAN_MASKS = 256  # by default; with more channels, neighbours are scanned together


@dataclass(frozen=True, eq=False)
class DesignProblem:
    model: Model
    detector: Detector
    timing: Timing
    goal: DesignGoal
    progress: Progress = no_progress

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.goal.seed)

    @property
    def most_masks(self) -> int:
        """In the fixed plan."""
        goal, timing = self.goal, self.timing
        playable = int(goal.longest_s / timing.min_dwell_s + 1e-9)
        scans = goal.method in ("raster", "hadamard")
        return min(goal.n_masks or (MOST_SCAN_MASKS if scans else timing.mask_capacity), playable)

    @property
    def wants_checking(self) -> bool:
        """Whether the fixed plan is to rule out strangers too."""
        goal = self.goal
        return goal.method == "itm" and goal.n_masks is None and not goal.closed_set and goal.beta <= 0

    def stage(self, start: float, end: float) -> Progress:
        """The progress of a part of the work."""
        return lambda share: self.progress(start + (end - start) * min(share, 1))
