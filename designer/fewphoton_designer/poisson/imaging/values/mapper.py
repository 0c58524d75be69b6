"""A map of values."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, no_progress
from fewphoton_designer.poisson.design.combs import combs, with_comb_shares
from fewphoton_designer.poisson.design.exposure import least_that_reaches
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.design.value_masks import ideal_weights, value_masks, value_problem
from fewphoton_designer.poisson.imaging.even import EvenMapper
from fewphoton_designer.poisson.imaging.pixels import Pixels
from fewphoton_designer.poisson.imaging.values.picture import SHARED_AMONG, value_pixels
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector

VALUE_MASKS = 6
COMBS = 6
COMB_SHARE = 0.25  # of the exposure
PIXEL_PRECISION = 0.3  # of the calibration's spread, for a pixel alone on an ideal spectrometer
PIXEL_PHOTONS = (2e3, 1e5)  # the least and the most that it is given for that


def _pixel_s(model: Model, detector: Detector) -> float:
    problem, (least_s, most_s) = value_problem(model, detector), np.array(PIXEL_PHOTONS) / model.own_hz.sum()
    return least_that_reaches(
        lambda each_s: ideal_weights(problem, model.usable, each_s)[1] <= PIXEL_PRECISION**2, least_s, most_s, 1.2
    )


class ValueMapper(EvenMapper):
    @staticmethod
    def masks_for(model: Model, design: Design, detector: Detector, most: int) -> Bools:
        """Fewer than a run's, and shaped for less light."""
        problem, exposure_s = value_problem(model, detector), SHARED_AMONG * _pixel_s(model, detector)
        rng, count = np.random.default_rng(0), min(VALUE_MASKS, most)
        masks = value_masks(problem, model.usable, count, exposure_s, rng, no_progress)[0]
        return np.vstack([masks, combs(model, COMBS)])[:most]

    def pixels(self, final: bool) -> Pixels:
        return value_pixels(self.problem, self.tally)

    def _dwell_shares(self) -> Floats:
        model, masks, checks = self.problem.model, self.problem.masks, not self.problem.criteria.closed_set
        shares = value_problem(model, self.problem.detector).best_shares(masks, SHARED_AMONG * self._usual_s())
        return with_comb_shares(model, masks, shares, COMBS, COMB_SHARE * checks)

    def _usual_s(self) -> float:
        return _pixel_s(self.problem.model, self.problem.detector)

    def _typical_spectrum_hz(self) -> Floats:
        return np.asarray(self.problem.model.own_hz[0])
