"""The running belief, against the exact posterior of a model whose only unknown is a gamma brightness."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import gamma
from scipy.stats import poisson as poisson_law

from fewphoton_designer import poisson
from fewphoton_designer.poisson.run.tracker import Tracker
from tests.designer.poisson.made_up import tiny_model

OWN_HZ = np.array([[9.0, 3.0, 5.0], [4.0, 8.0, 6.0], [6.0, 6.0, 2.0]])
PRIORS = [0.5, 0.3, 0.2]
LOG_SD = 0.4


class Bank(SimpleNamespace):
    __hash__ = object.__hash__


def test_chances_and_predicted_rates_are_exact_when_only_brightness_is_unknown():
    bank = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0]], bool)
    tracker = Tracker(tiny_model(OWN_HZ, LOG_SD, priors=PRIORS), Bank(bank=bank), poisson.Detector(), closed_set=True)
    shape, levels = 1 / np.expm1(LOG_SD**2), np.linspace(1e-3, 6, 6000)
    log_joint = np.log(PRIORS)[:, None] + gamma.logpdf(levels, shape, scale=1 / shape)
    for mask, counts, live_s in [(0, 7, 1.0), (1, 0, 0.2), (2, 21, 1.5), (0, 3, 0.5)]:
        tracker.update(mask, counts, live_s)
        log_joint += poisson_law.logpmf(counts, np.outer(OWN_HZ @ bank[mask] * live_s, levels))
        assert tracker.chances == pytest.approx(softmax(log_joint).sum(1), abs=1e-4)
    order, _, rates_hz = tracker.contenders()
    brightness = softmax(log_joint, axis=1) @ levels
    assert rates_hz == pytest.approx((brightness[:, None] * OWN_HZ @ bank.T)[order], rel=1e-3)
