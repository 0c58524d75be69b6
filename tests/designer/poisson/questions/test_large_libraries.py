"""The short cuts that a large library takes give what the long way does."""

import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.poisson.design import neighbours
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.design.trials import drawn_counts
from fewphoton_designer.poisson.inference import screening, shortlist
from fewphoton_designer.poisson.inference.blends.impurity import Impurity
from fewphoton_designer.poisson.inference.counts import sum_by_mask
from fewphoton_designer.poisson.inference.masked import MaskedModel
from fewphoton_designer.poisson.inference.posterior import posterior
from fewphoton_designer.poisson.model.strangers import Kinds
from fewphoton_designer.poisson.questions.identify.planning import information_masks
from tests.designer.poisson.made_up import ALIEN, DETECTOR, GLOW, TIMING, learn, spectrum

RNG = np.random.default_rng(0)
SPECTRA = np.array(
    [spectrum(dict(zip(RNG.uniform(450, 1750, 5), RNG.uniform(0.2, 1, 5), strict=True))) for _ in range(70)]
)


@pytest.fixture(scope="module")
def large():
    return learn({f"c{index}": light for index, light in enumerate(SPECTRA)})


@pytest.mark.parametrize("dwell_s", [3e-3, 3e-2])
def test_screening_changes_no_answer(large, monkeypatch, dwell_s):
    masks, rng = np.eye(32, dtype=bool).repeat(3, axis=1), np.random.default_rng(1)
    light = np.vstack([SPECTRA[:4], SPECTRA[4:8] + 2e5 * GLOW, 0.6 * SPECTRA[8:12] + 0.4 * SPECTRA[12:16], ALIEN])
    exposures = poisson.Exposures(np.arange(32), np.full(32, dwell_s))
    counts = rng.poisson(DETECTOR.rates_hz(masks, light) * dwell_s)
    summed = sum_by_mask(DETECTOR, masks, exposures, counts.astype(float))
    assert not screening.worth_fitting(MaskedModel(large, summed.passed), summed, 71).all()
    screened = poisson.infer(large, DETECTOR, masks, exposures, counts)
    monkeypatch.setattr(screening, "LEAST_KEPT", 100)
    for short, whole in zip(screened, poisson.infer(large, DETECTOR, masks, exposures, counts), strict=True):
        assert (short.verdict, short.best_match) == (whole.verdict, whole.best_match)
        assert short.posterior == pytest.approx(whole.posterior, abs=2e-3)


def test_a_search_among_neighbours_finds_masks_as_good(large, monkeypatch):
    def accuracy():
        masks, dwell_s = information_masks(DesignProblem(large, DETECTOR, TIMING, poisson.DesignGoal(n_masks=8)))
        return poisson.accuracy_curve(large, DETECTOR, masks, dwell_s, np.array([0.03]))[0]

    among_neighbours = accuracy()
    monkeypatch.setattr(neighbours, "WHOLE_UP_TO", 100)
    assert among_neighbours > accuracy() - 0.02


def test_an_impuritys_limit_is_the_least_step_that_is_ruled_out(large):
    masks, dwell_s = np.eye(32, dtype=bool).repeat(3, axis=1), np.full(32, 0.03)
    light = np.vstack([SPECTRA[:3], 0.9 * SPECTRA[3] + 0.1 * SPECTRA[4]])
    counts = drawn_counts(DETECTOR, masks, dwell_s, light, np.random.default_rng(4))
    for chemical, blends in enumerate(posterior(MaskedModel(large, counts.passed), counts, Kinds()).blends):
        limits = [Impurity(blends, chemical).limit(confidence) for confidence in (0.9, 0.99)]
        impurity = Impurity(blends, chemical)
        chances = np.array([impurity.chance_within(step / 1000) for step in range(1, 1001)])
        assert limits == [(np.argmax(chances >= confidence) + 1) / 1000 for confidence in (0.9, 0.99)]


def test_a_misfits_covariances_are_those_of_its_features(large):
    misfit, passed = large.wide_misfit(3), np.random.default_rng(2).random((5, large.channels))
    covariance = misfit.on_channels() @ misfit.on_channels().T
    assert misfit.variance() == pytest.approx(np.diag(covariance))
    assert misfit.covariance(passed) == pytest.approx(passed @ covariance @ passed.T)
    assert misfit.across(passed) == pytest.approx(passed @ covariance)


@pytest.mark.parametrize("dwell_s", [1e-5, 3e-4])
def test_stand_ins_give_what_fitting_the_whole_shortlist_does(large, monkeypatch, dwell_s):
    masks, exposures = np.eye(16, dtype=bool).repeat(6, axis=1), poisson.Exposures(np.arange(16), np.full(16, dwell_s))
    counts = np.random.default_rng(3).poisson(DETECTOR.rates_hz(masks, np.vstack([SPECTRA[:4], 1e5 * GLOW])) * dwell_s)
    summed = sum_by_mask(DETECTOR, masks, exposures, counts.astype(float))
    short = shortlist.shortlist(MaskedModel(large, summed.passed), summed, np.log(large.priors))
    assert len(short.row) < 0.7 * short.listed.sum()
    quick = poisson.infer(large, DETECTOR, masks, exposures, counts)
    monkeypatch.setattr(shortlist, "MOST_IN_FULL", 100)
    for some, whole in zip(quick, poisson.infer(large, DETECTOR, masks, exposures, counts), strict=True):
        assert (some.verdict, some.best_match) == (whole.verdict, whole.best_match)
        assert some.posterior == pytest.approx(whole.posterior, abs=0.01)
        assert some.stranger_probability == pytest.approx(whole.stranger_probability, abs=0.03)
        assert some.spectrum_hz.sum() == pytest.approx(whole.spectrum_hz.sum(), rel=0.1)
        assert some.amount.sum() == pytest.approx(whole.amount.sum(), rel=0.1)
