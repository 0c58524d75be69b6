"""Whether the sample stayed the same through a run, judged from masks that were shown more than once."""

import numpy as np
from scipy.special import chdtrc

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.inference.counts import MaskCounts, deviance_residuals

FALSE_ALARM_RATE = 1e-4
SUSPECT_FALSE_ALARM_RATE = 0.01  # where nothing fits, a change is one of only two explanations
SPLITS = np.array([1, 2, 4, 6, 8, 10, 12, 14, 15]) / 16
# Standard deviations of the log rate between the two parts of a run that are not a change of sample.
BRIGHTNESS_SD = 0.25
BLEACHING_SD = 0.5
EACH_MASK_SD = 0.03


def sample_changed(summed: MaskCounts, background_share: Floats, unexplained: Bools) -> Bools:
    """For each row. `background_share` is (rows, masks): the light that may bleach."""
    exposures, counts = summed.exposures, summed.raw
    if len(summed.passed) == len(exposures):
        return np.zeros(len(counts), bool)
    shown = (exposures.mask[:, None] == np.arange(len(summed.passed))).astype(float)
    is_early = np.cumsum(exposures.dwell_s) <= SPLITS[:, None] * exposures.dwell_s.sum()
    parts = np.array([is_early, ~is_early])[:, None]  # (2, 1, splits, exposures)
    dwell_s = (parts * exposures.dwell_s) @ shown
    both = dwell_s.all(0)
    (early, late), (early_s, late_s) = summed.detector.corrected(
        (parts * counts[:, None]) @ shown, np.where(both, dwell_s, 1)
    )
    # Root rates have a variance that does not depend on the rate.
    root_hz = np.sqrt((early + late + 0.5) / (early_s + late_s))
    change = deviance_residuals(late, root_hz**2 * late_s) / np.sqrt(late_s)
    change -= deviance_residuals(early, root_hz**2 * early_s) / np.sqrt(early_s)
    noise = 1.2 * (1 / early_s + 1 / late_s) + (EACH_MASK_SD * root_hz) ** 2
    allowed = [BRIGHTNESS_SD * root_hz, BLEACHING_SD * background_share[:, None] * root_hz]
    vectors = np.stack([change, root_hz, *allowed], axis=2)
    gram = (vectors * (both / noise)[:, :, None]) @ vectors.mT
    # The first two's products under the inverse of the noise plus what is allowed, by Woodbury's identity.
    left = gram[..., :2, :2] - gram[..., :2, 2:] @ np.linalg.solve(np.eye(2) + gram[..., 2:, 2:], gram[..., 2:, :2])
    any_change = chdtrc(np.maximum(both.sum(2), 1), left[..., 0, 0])
    # Among many masks that test would overlook the light going out, so brightness has one of its own.
    of_brightness = chdtrc(1, left[..., 0, 1] ** 2 / (left[..., 1, 1] + 1e-300))
    false_alarm_rate = np.where(unexplained, SUSPECT_FALSE_ALARM_RATE, FALSE_ALARM_RATE)
    changed: Bools = np.minimum(any_change, of_brightness).min(1) < false_alarm_rate / len(SPLITS) / 2
    return changed
