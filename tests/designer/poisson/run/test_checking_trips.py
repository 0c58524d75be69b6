import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.poisson.run.checking_trips import checking_trip, fresh_masks
from fewphoton_designer.poisson.run.recording import Recording
from tests.designer.poisson.made_up import DETECTOR, SPECTRA, TIMING


def test_fresh_masks_are_those_that_remove_most_doubt_by_direct_conditioning():
    rng = np.random.default_rng(0)
    usual, extra = rng.standard_normal((2, 12, 5))
    covariances, offsets = np.cumsum([usual @ usual.T, 4 * extra @ extra.T], axis=0), rng.standard_normal((2, 12))
    noise, played_s, dwell_s = rng.uniform(0.5, 2, 12), np.r_[1.0, 2.0, np.zeros(10)], 0.5

    def nats(mask, seen, seen_s):
        """Against each offset, and then against the wider covariance."""
        known = covariances[:, seen][:, :, seen] + np.diag(noise[seen] / seen_s)
        weights = np.linalg.solve(known, covariances[:, seen, mask, None])[..., 0]
        spreads = covariances[:, mask, mask] - (weights * covariances[:, seen, mask]).sum(1) + noise[mask] / dwell_s
        surprises, ratio = offsets[:, mask] - offsets[:, seen] @ weights[0], spreads[0] / spreads[1]
        return np.append(surprises**2 / spreads[0], ratio - 1 - np.log(ratio)) / 2

    seen, seen_s, chances, total = [0, 1], [1.0, 2.0], np.array([0.3, 0.2, 0.5]), 0
    masks, earned = fresh_masks(covariances, offsets, chances, noise, played_s, dwell_s)
    for mask in masks:
        each = np.array([nats(tried, seen, np.array(seen_s)) for tried in range(12)])
        assert mask == np.argmin(np.exp(-each) @ chances)
        total, chances = total + chances @ each[mask], chances * np.exp(-each[mask])
        seen, seen_s = [*seen, mask], [*seen_s, dwell_s]
    assert earned == pytest.approx(total)


def after_sorting(model, design, light, exposure_s):
    judge = poisson.question_of("identify").judge
    run = Recording(model, design, DETECTOR, TIMING, poisson.Criteria(), 1e4, judge)
    dwell_s = design.sorting_dwell_s / design.sorting_dwell_s.sum() * exposure_s
    counts = np.round(DETECTOR.rates_hz(design.bank[: len(dwell_s)], light) * dwell_s)
    run.add(poisson.Exposures(np.arange(len(dwell_s)), dwell_s), counts)
    return run


def test_a_check_plays_the_leaders_own_masks_and_longer_for_a_dim_sample(model, design):
    for index, light in enumerate(SPECTRA.values()):
        bright = checking_trip(after_sorting(model, design, light, 0.003))
        dim = checking_trip(after_sorting(model, design, light / 5, 0.015))
        assert set(bright.mask) <= set(design.check_masks[index])
        assert dim.dwell_s.sum() > 3 * bright.dwell_s.sum()
