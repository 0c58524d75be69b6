import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.questions.identify.scoring import Identifying
from fewphoton_designer.poisson.scans import scan_masks, solve_scan
from tests.designer.poisson.made_up import DETECTOR, SPECTRA, learn

SMALL = poisson.Timing(mask_capacity=24)


@pytest.fixture(scope="module")
def steady():
    return learn(brightness_spread=0.25, allow_for=())


def designed(model, timing=SMALL, **goal):
    return poisson.design_masks(model, DETECTOR, timing, poisson.DesignGoal(**goal))


def plain_accuracy(design):
    """By a decoder of the test's own: the likeliest spectrum on a grid of brightness."""
    rng, levels = np.random.default_rng(0), np.exp(np.linspace(-1, 1, 41) - 0.03)
    signal = np.array(list(SPECTRA.values())) @ (0.003 + 0.997 * design.masks).T * design.dwell_s
    truth, dark = rng.integers(4, size=20_000), 200 * design.dwell_s
    counts = rng.poisson(rng.lognormal(-0.03, 0.246, (len(truth), 1)) * signal[truth] + dark)
    means = (levels[:, None, None] * signal + dark).reshape(-1, len(dark))
    log_joint = counts @ np.log(means).T - means.sum(1) - ((np.log(levels) + 0.03) ** 2 / 0.121).repeat(4)
    weights = np.exp(log_joint - log_joint.max(1, keepdims=True)).reshape(len(truth), -1, 4).sum(1)
    return np.mean(weights.argmax(1) == truth)


def test_designed_masks_beat_every_baseline_and_do_as_predicted(steady):
    accuracy = {}
    for method in ("itm", "paper", "ob", "random", "raster", "hadamard"):
        design = designed(steady, n_masks=4, exposure_s=2e-4, method=method)
        assert len(design.masks) <= 4
        assert design.dwell_s.sum() <= 2e-4
        accuracy[method] = plain_accuracy(design)
        assert design.score.accuracy == pytest.approx(accuracy[method], abs=0.025)
    assert accuracy["itm"] > max(accuracy["paper"], accuracy["ob"]) - 0.005
    assert min(accuracy["paper"], accuracy["ob"]) > max(accuracy["random"], accuracy["hadamard"]) + 0.1


def test_a_seed_repeats_a_design(steady):
    one, again, other = (designed(steady, n_masks=3, exposure_s=3e-4, seed=seed) for seed in (5, 5, 6))
    np.testing.assert_equal(one.to_arrays(), again.to_arrays())
    assert not np.array_equal(one.bank, other.bank)


def test_beta_trades_naming_for_the_spectrum_or_for_fewer_masks():
    wide = learn(allow_for=())
    names, spectrum = (designed(wide, n_masks=3, exposure_s=4e-4, beta=beta) for beta in (0, -1000))
    assert spectrum.masks.sum() > 1.15 * names.masks.sum()
    assert spectrum.score.accuracy < names.score.accuracy
    ranks = [designed(wide, n_masks=8, exposure_s=4e-4, beta=beta).reduced.rank for beta in (0.05, 0.95)]
    assert ranks[0] >= 3 > ranks[1]
    assert names.reduced is None


def test_a_goal_gets_about_the_shortest_exposure(steady):
    design = designed(steady, target_accuracy=0.95, closed_set=True)
    assert design.target_met
    assert plain_accuracy(design) == pytest.approx(0.955, abs=0.015)
    assert np.sum(design.score.confusion, axis=1) == pytest.approx(1, abs=1e-3)


def test_a_goal_out_of_reach_names_the_pair():
    design = designed(learn({**SPECTRA, "a again": SPECTRA["a"]}, allow_for=()), closed_set=True)
    assert not design.target_met
    assert [(pair.chemical, pair.other) for pair in design.score.confused_pairs] == [("a", "a again")]
    assert design.dwell_s.sum() < 0.1


def test_a_plan_fits_the_instrument(steady):
    timing = poisson.Timing(min_dwell_s=105e-6, time_step_s=1e-6, mask_capacity=5)
    design = designed(steady, timing, exposure_s=4e-4)
    assert len(design.bank) <= 5
    assert design.dwell_s.min() >= 105e-6
    assert design.dwell_s.sum() <= 4e-4
    assert design.dwell_s / 1e-6 == pytest.approx(np.round(design.dwell_s / 1e-6))


def test_scoring_on_another_library(steady):
    design = designed(steady, n_masks=4, exposure_s=0.01)
    swapped = learn({"b": SPECTRA["a"], "c": SPECTRA["c"]}, brightness_spread=0.25, allow_for=())
    score = poisson.score_masks(steady, DETECTOR, design.masks, design.dwell_s, truth=swapped)
    assert score.accuracy == pytest.approx(0.5, abs=0.01)
    assert score.confusion[1] == pytest.approx([1, 0, 0, 0], abs=0.01)


@pytest.mark.parametrize(
    ("goal", "cause"),
    [({"n_masks": 25}, "from 1 to 24"), ({"exposure_s": 1e-9}, "shortest dwell"), ({"beta": np.nan}, "finite"),
     ({"method": "ob", "n_masks": 3}, "each of the 4 chemicals"), ({"target_accuracy": 1}, "between 0 and 1")],
)  # fmt: skip
def test_impossible_goals_are_refused(steady, goal, cause):
    with pytest.raises(InputError, match=cause):
        designed(steady, **goal)


@pytest.mark.parametrize("method", ["raster", "hadamard"])
def test_a_scan_recovers_the_spectrum_within_its_stated_noise(method):
    detector, truth = poisson.Detector(500, 0.01, dead_time_s=1e-6, afterpulsing=0.01), SPECTRA["a"]
    masks = scan_masks(len(truth), method)
    dwell_s = np.full(len(masks), 0.5)
    counts = detector.draw_counts(detector.passed(masks) @ truth + 500, dwell_s, np.random.default_rng(0))
    spectrum_hz, sd_hz = solve_scan(masks, dwell_s, counts, detector)
    assert np.sqrt(np.mean(((spectrum_hz - truth) / sd_hz) ** 2)) == pytest.approx(1, abs=0.25)


def test_one_dwell_a_list_is_planned_for_while_repeats_cost_more_than_they_save():
    timing, shares = poisson.Timing(shared_dwell=True, readout_time_s=0.01), np.array([3.0, 1.0])
    assert timing.shared_out(shares, 0.04) == pytest.approx([0.02, 0.02])
    assert timing.shared_out(shares, 4.0) == pytest.approx([3, 1])


def test_a_search_over_exposures_finds_the_rates_that_fresh_counts_give(model, design):
    samples = Identifying(model, DETECTOR, design.masks, 0)
    for stretch in (0.3, 1, 0.1, 0.2):
        dwell_s = design.dwell_s * stretch
        fresh = poisson.score_masks(model, DETECTOR, design.masks, dwell_s, seed=5).identified_rate
        assert samples.rate(dwell_s) == pytest.approx(fresh, abs=0.1)
