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
    detector, exposures, counts = summed.detector, summed.exposures, summed.raw
    changed = np.zeros(len(counts), bool)
    if len(summed.passed) == len(exposures):
        return changed
    false_alarm_rate = np.where(unexplained, SUSPECT_FALSE_ALARM_RATE, FALSE_ALARM_RATE)
    shown = exposures.mask[:, None] == np.arange(len(summed.passed))
    elapsed = np.cumsum(exposures.dwell_s) / exposures.dwell_s.sum()
    for split in np.unique(np.searchsorted(elapsed, SPLITS, side="right")):
        both = shown[:split].any(0) & shown[split:].any(0)
        if not both.any():
            continue
        (early, early_s), (late, late_s) = (
            detector.corrected(counts[:, part] @ shown[part][:, both], exposures.dwell_s[part] @ shown[part][:, both])
            for part in (slice(split), slice(split, None))
        )
        # Root rates have a variance that does not depend on the rate.
        root_hz = np.sqrt((early + late + 0.5) / (early_s + late_s))
        change = deviance_residuals(late, root_hz**2 * late_s) / np.sqrt(late_s)
        change -= deviance_residuals(early, root_hz**2 * early_s) / np.sqrt(early_s)
        allowed = np.stack([BRIGHTNESS_SD * root_hz, BLEACHING_SD * background_share[:, both] * root_hz], axis=-1)
        noise = 1.2 * (1 / early_s + 1 / late_s) + (EACH_MASK_SD * root_hz) ** 2
        covariance = allowed @ allowed.mT + noise[..., None] * np.eye(both.sum())
        weighted = np.linalg.solve(covariance, np.stack([change, root_hz], axis=-1))
        any_change = chdtrc(both.sum(), (change * weighted[..., 0]).sum(1))
        # Among many masks that test would overlook the light going out, so brightness has one of its own.
        of_brightness = chdtrc(1, (change * weighted[..., 1]).sum(1) ** 2 / (root_hz * weighted[..., 1]).sum(1))
        changed |= np.minimum(any_change, of_brightness) < false_alarm_rate / len(SPLITS) / 2
    return changed
