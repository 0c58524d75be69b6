"""What a run has played and counted so far."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.inference.counts import MaskCounts, sum_by_mask
from fewphoton_designer.poisson.inference.judgement import Judgement
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria
from fewphoton_designer.poisson.timing import Exposures, Timing

Judged = TypeVar("Judged", bound=Judgement, covariant=True)


class Recording(Generic[Judged]):
    """The run's settings, its exposures with their raw counts, and the judgement of them."""

    def __init__(
        self,
        model: Model,
        design: Design,
        detector: Detector,
        timing: Timing,
        criteria: Criteria,
        max_exposure_s: float,
        judge: Callable[[Model, MaskCounts, Criteria], Iterator[Judged]],
    ) -> None:
        self.model, self.design, self.detector, self.timing = model, design, detector, timing
        self.criteria, self.max_exposure_s, self._judge = criteria, max_exposure_s, judge
        self.played, self._counts = Exposures(np.zeros(0, int), np.zeros(0)), np.zeros(0)
        self.elapsed_s = 0.0
        self._judgement: Judged | None = None

    @property
    def left_s(self) -> float:
        return self.max_exposure_s - self.elapsed_s

    def add(self, exposures: Exposures, counts: Floats) -> None:
        self.played = Exposures(
            np.append(self.played.mask, exposures.mask), np.append(self.played.dwell_s, exposures.dwell_s)
        )
        self._counts = np.append(self._counts, counts)
        self.elapsed_s, self._judgement = float(self.played.dwell_s.sum()), None

    def judgement(self) -> Judged:
        """Of everything recorded, as its one row. It is costly, so it is worked out only when asked for."""
        if self._judgement is None:
            counts = sum_by_mask(self.detector, self.design.bank, self.played, self._counts[None])
            self._judgement = next(self._judge(self.model, counts, self.criteria))
        return self._judgement
