"""A value from synthetic calibration samples: a strong scatterer among two others."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import poisson as poisson_counts

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson import imaging
from tests.benchmarks.libraries import fixed_results, measure
from tests.designer.poisson.imaging.test_mapping import SIDE, mapped
from tests.designer.poisson.made_up import ALIEN, DETECTOR, EDGES, GLOW, SHIFT, SPECTRA, TIMING

OPTIONS = poisson.ModelOptions("predict", property="a", unit="%")
CHANNELS = poisson.Channels(EDGES)


def mixtures(percent, rng):
    share, rest = np.asarray(percent)[:, None] / 100, rng.uniform(0.3, 0.7, (len(percent), 1))
    return 4 * share * SPECTRA["a"] + (1 - share) * (rest * SPECTRA["b"] + (1 - rest) * SPECTRA["c"])


def calibration(count=40, reference_sd=0.0, replicates=1):
    rng = np.random.default_rng(0)
    percent = np.linspace(10, 30, count)
    known = rng.normal(percent, reference_sd).repeat(replicates)
    light = mixtures(percent, rng).repeat(replicates, 0) * rng.lognormal(0, 0.3, (len(known), 1))
    rows = enumerate(zip(rng.poisson(100 * light) / 100, known.tolist(), strict=True))
    return [poisson.Spectrum(f"s{n // replicates}", SHIFT, row, value=value) for n, (row, value) in rows]


def designed(model, **goal):
    return poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal(**goal))


def validation(spectra):
    return poisson.report_library(spectra, CHANNELS, OPTIONS).value_validation


def values_of(results):
    return np.array([(result.value, result.value_sd) for result in results], float).T


@pytest.fixture(scope="module")
def model():
    return poisson.learn_model(calibration(), CHANNELS, OPTIONS)


@pytest.fixture(scope="module")
def design(model):
    return designed(model, precision=0.3)


def test_the_posterior_agrees_with_sampling_from_the_true_mixtures(model):
    rng, plan = np.random.default_rng(1), designed(model, n_masks=6, exposure_s=0.1)
    percent = rng.uniform(10, 30, 400_000)
    means = (
        DETECTOR.rates_hz(plan.masks, np.array([4 * SPECTRA["a"], SPECTRA["b"], SPECTRA["c"]])) - DETECTOR.dark_rate_hz
    )
    rest, share = rng.uniform(0.3, 0.7, len(percent)), percent / 100
    parts = np.column_stack([share, (1 - share) * rest, (1 - share) * (1 - rest)]) * rng.uniform(
        0.8, 1.2, (len(rest), 1)
    )
    expected = (parts @ means + DETECTOR.dark_rate_hz) * plan.dwell_s
    counts = rng.poisson(expected[np.argmin(abs(percent - 22) + abs(parts.sum(1) - 1) + abs(rest - 0.5))])
    weights = np.exp(poisson_counts.logpmf(counts, expected).sum(1))
    mean = np.average(percent, weights=weights)
    sd = np.sqrt(np.average((percent - mean) ** 2, weights=weights))
    exposures = poisson.Exposures(np.arange(len(counts)), plan.dwell_s)
    (result,) = poisson.infer(model, DETECTOR, plan.masks, exposures, counts, poisson.Criteria(closed_set=True))
    assert result.value == pytest.approx(mean, abs=0.4 * sd)
    assert result.value_sd == pytest.approx(1.15 * sd, rel=0.2)  # the model also allows for drift


@pytest.mark.parametrize("brightness", [0.3, 10])
def test_a_run_reaches_its_precision_at_any_brightness_and_its_error_bars_hold(model, design, brightness):
    rng = np.random.default_rng(2)
    percent = rng.uniform(10, 30, 30)
    runs = measure(model, design, brightness * mixtures(percent, rng), max_exposure_s=60, precision=0.3)
    value, sd = values_of(runs.results)
    assert sd.max() <= 0.3
    assert 0.3 < np.sqrt(np.mean(((value - percent) / sd) ** 2)) < 1.3


def test_the_design_says_how_long_it_takes_or_what_the_calibration_allows(model, design):
    rng = np.random.default_rng(3)
    sd = values_of(fixed_results(model, design, mixtures(rng.uniform(10, 30, 50), rng), rng))[1]
    assert design.target_met
    assert np.median(sd) * np.sqrt(design.dwell_s.sum() / design.outlook.needed_exposure_s) == pytest.approx(
        0.3, rel=0.2
    )

    rough = poisson.learn_model(calibration(reference_sd=1.0), CHANNELS, OPTIONS)
    short = designed(rough, precision=0.3)
    assert (short.target_met, short.outlook.needed_exposure_s) == (False, None)
    assert short.outlook.best_value_sd == pytest.approx(1.0, rel=0.3)
    (result,) = measure(rough, short, mixtures([20], rng), max_exposure_s=1000, precision=0.3).results
    assert (result.verdict, result.reason, result.value) == ("inconclusive", "library_scatter", None)


def test_designed_masks_beat_random_ones(model):
    ours, theirs = (
        designed(model, n_masks=8, exposure_s=0.2, method=each).score.value_sd for each in ("itm", "random")
    )
    assert ours < theirs / 1.5


def test_a_sample_unlike_the_calibration_gets_no_value_and_one_beyond_it_is_marked(model, design):
    own = mixtures([20, 50, 0, 29], np.random.default_rng(4))
    light = [ALIEN, own[0] + 0.2 * SPECTRA["d"], 1e5 * GLOW, 0 * ALIEN, *own[1:], own[0] + 1e5 * GLOW]
    results = measure(model, design, np.array(light), max_exposure_s=20).results
    assert [result.reason for result in results] == [*["no_match"] * 3, "no_light", *[""] * 4]
    assert [result.value for result in results[:4]] == [None] * 4
    assert [result.out_of_range for result in results[4:]] == [True, True, False, False]
    assert values_of(results[4:])[0] == pytest.approx([50, 0, 29, 20], abs=1.5)


def test_a_few_photons_give_no_value(model):
    rng = np.random.default_rng(5)
    results = fixed_results(model, designed(model, n_masks=6, exposure_s=0.1), mixtures([28] * 20, rng) / 3000, rng)
    assert {result.verdict for result in results} == {"inconclusive"}


def test_replicates_are_held_out_together():
    """The values are noise, which only a sample's own replicates could give away."""
    rng = np.random.default_rng(6)
    marks, noise = rng.lognormal(0, 0.05, (15, len(SHIFT))).repeat(4, 0), rng.normal(0, 1, 15).repeat(4)
    spectra = [
        replace(each, intensity=each.intensity * mark, value=value)
        for each, mark, value in zip(calibration(15, replicates=4), marks, noise, strict=True)
    ]
    together, apart = validation(spectra), validation([replace(one, label=str(n)) for n, one in enumerate(spectra)])
    assert (together.samples, apart.samples) == (15, 60)
    assert together.error > 0.8 * together.spread > 4 * apart.error


def test_a_mistyped_value_and_an_odd_spectrum_are_pointed_out():
    spectra = calibration(reference_sd=0.2)
    assert not any(point.outlier for point in validation(spectra).points)
    spectra[7] = replace(spectra[7], value=spectra[7].value + 8)
    spectra[20] = replace(spectra[20], intensity=spectra[20].intensity + 0.3 * ALIEN)
    suspects = poisson.report_library(spectra, CHANNELS, OPTIONS).suspects
    assert {each.index: "unlike" in each.detail for each in suspects if each.problem == "outlier"}.items() >= {
        (20, True)
    }
    assert 7 in [each.index for each in suspects]
    assert len(suspects) <= 3


def test_the_unit_changes_nothing_but_the_numbers():
    found = validation(calibration(reference_sd=0.2))
    tiny = validation([replace(each, value=-1e-9 * each.value) for each in calibration(reference_sd=0.2)])
    assert tiny.error == pytest.approx(1e-9 * found.error, rel=0.15)


@pytest.mark.parametrize(
    ("values", "cause"),
    [([5.0] * 12, "constant"), ([*range(9), None, None, None], "too few samples"), ([0, 1] * 6, "too few different")],
)
def test_what_cannot_make_a_calibration_is_refused(values, cause):
    spectra = [replace(each, value=value) for each, value in zip(calibration(12), values, strict=True)]
    with pytest.raises(InputError, match=cause):
        poisson.check_library(spectra, CHANNELS, OPTIONS)


def test_a_map_has_values_where_the_sample_is_like_the_calibration(model, design):
    percent = np.tile(np.linspace(12, 28, SIDE), (SIDE, 1))
    percent[20:26, 10:16], percent[30, 4] = 50, 28
    light = mixtures(percent.ravel(), np.random.default_rng(7)).reshape(SIDE, SIDE, -1)
    light[:5, :5], light[-6:, -6:], light[14, 27] = ALIEN, 0, ALIEN
    pixels = mapped(model, design, light.reshape(SIDE**2, -1))[0]
    state = np.array(imaging.STATES)[pixels.state].reshape(SIDE, SIDE)
    assert {*state[:5, :5].ravel(), state[14, 27]} <= {"unknown", "unsure"}
    assert set(state[-6:, -6:].ravel()) == {"empty"}
    assert {*state[5, :6], *state[:6, 5]} == {"predicted"}
    assert np.mean(state[20:26, 10:16] == "out_of_range") > 0.9
    assert (np.isnan(pixels.value) == ~np.isin(state, ["predicted", "out_of_range"]).ravel()).all()
    errors, given = pixels.value - percent.ravel(), ~np.isnan(pixels.value)
    assert given.mean() > 0.93
    assert np.sqrt(np.mean(errors[given] ** 2)) < 1.5
    assert np.mean(abs(errors[given]) < 2 * pixels.value_sd[given]) > 0.9
    assert pixels.value[30 * SIDE + 4] > 22
