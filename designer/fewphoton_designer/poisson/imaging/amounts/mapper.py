"""A map of amounts."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.imaging.amounts.factors import amount_masks, dwell_shares, typical_hz
from fewphoton_designer.poisson.imaging.amounts.picture import amount_pixels
from fewphoton_designer.poisson.imaging.even import EvenMapper
from fewphoton_designer.poisson.imaging.pixels import Pixels
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector

USUAL_PHOTONS = 1000  # a pixel


class AmountMapper(EvenMapper):
    @staticmethod
    def masks_for(model: Model, design: Design, detector: Detector, most: int) -> Bools:
        """A run's are shaped for a hundred times the light, and for fractions."""
        return amount_masks(model, detector, most)

    def pixels(self, final: bool) -> Pixels:
        return amount_pixels(self.problem, self.tally)

    def _dwell_shares(self) -> Floats:
        problem = self.problem
        return dwell_shares(problem.model, problem.detector, problem.masks, problem.criteria.closed_set)

    def _usual_s(self) -> float:
        return USUAL_PHOTONS / typical_hz(self.problem.model)

    def _typical_spectrum_hz(self) -> Floats:
        return np.asarray(self.problem.model.own_hz[:-1].mean(0))
