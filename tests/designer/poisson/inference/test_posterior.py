"""Evidence and moments against quadrature and MCMC of the plain Poisson model, from no counts to a million."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax, xlogy
from scipy.stats import multivariate_normal, norm

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.inference.counts import sum_by_mask
from fewphoton_designer.poisson.inference.masked import MaskedModel
from fewphoton_designer.poisson.inference.posterior import posterior
from fewphoton_designer.poisson.inference.unmixing import propagate
from fewphoton_designer.poisson.inference.whitening import FullWhitening, LowRankWhitening
from fewphoton_designer.poisson.model.strangers import Kinds
from tests.benchmarks import libraries
from tests.designer.poisson.made_up import DETECTOR, SPECTRA, finite_differences, tiny_model

CLOSED = poisson.Criteria(closed_set=True)
LEAKY = poisson.Detector(leakage=0.02)
MASKS = np.array([[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 0], [1, 1, 0, 0]], bool)
PASSED = 0.02 + 0.98 * MASKS
LOG_SD = 0.4


def log_brightness_prior(score):
    centre = -(LOG_SD**2) / 2
    return np.logaddexp(
        np.log(0.99) + norm.logpdf(score, centre, LOG_SD), np.log(0.01) + norm.logpdf(score, centre, 2.5)
    )


def log_likelihood(counts, means):
    """Against a model that expects exactly these counts."""
    return (xlogy(counts, means) - means - xlogy(counts, counts) + counts).sum(-1)


def measured(spectrum, photons, seed=1):
    exposures = poisson.Exposures(np.arange(4), np.full(4, max(photons, 3) / 2))
    return exposures, np.random.default_rng(seed).poisson(PASSED @ spectrum * photons / 2).astype(float)


@pytest.mark.parametrize("photons", [0, 5, 50, 1e3, 1e4, 1e6])
def test_against_quadrature(photons):
    # The chemicals are as alike as this many photons can just tell, so that the posterior is never all or nothing.
    first, gap = np.array([0.4, 0.1, 0.3, 0.2]), min(0.1, 2 / np.sqrt(photons + 1)) * np.array([-1, 1, 0.5, -0.5])
    own, glow = np.array([first, first + gap]), np.array([0.1, 0.4, 0.1, 0.4])
    model = tiny_model(own, LOG_SD, glow, np.log(0.2), [0.8**2], priors=[0.7, 0.3])
    exposures, counts = measured(first + 0.3 * gap + 0.3 * glow, photons)

    reach = min(1, 60 / np.sqrt(photons + 1))
    scores, levels = np.linspace(-9, 5, 1000) * reach, np.log(0.3) + np.linspace(-6, 6, 500) * reach
    spectra = np.exp(scores)[:, None, None] * (own[:, None, None] + np.exp(levels)[:, None] * glow)
    log_joint = log_likelihood(counts, spectra @ PASSED.T * exposures.dwell_s) + log_brightness_prior(scores)[:, None]
    log_joint += norm.logpdf(levels, np.log(0.2), 0.8) + np.log(np.diff(scores)[0] * np.diff(levels)[0])
    log_evidence = logsumexp(log_joint, axis=(1, 2))
    weights = softmax(log_joint + np.log([0.7, 0.3])[:, None, None])
    mean = np.tensordot(weights, spectra, 3)
    sd = np.sqrt(np.tensordot(weights, (spectra - mean) ** 2, 3))

    summed = sum_by_mask(LEAKY, MASKS, exposures, counts[None])
    ours = posterior(MaskedModel(model, summed.passed), summed, Kinds(closed_set=True)).fits.draws.log_evidence[::2]
    assert ours == pytest.approx(log_evidence, abs=0.1)
    (result,) = poisson.infer(model, LEAKY, MASKS, exposures, counts, CLOSED)
    assert result.posterior == pytest.approx(weights.sum((1, 2)), abs=0.01)
    assert np.all(abs(result.spectrum_hz - mean) < 0.12 * sd)
    assert result.spectrum_sd_hz == pytest.approx(sd, rel=0.12)
    assert result.amount == pytest.approx(weights.sum(2) @ np.exp(scores), rel=0.05)


def metropolis(log_density, start, rng, steps=1500):
    """Many chains at once, which propose along differences between each other."""
    chains, kept = start, []
    density = log_density(chains)
    for step in range(steps):
        differences = chains[rng.permutation(len(chains))] - chains[rng.permutation(len(chains))]
        tried = chains + differences * rng.choice([0.1, 0.6], (len(chains), 1))
        tried_density = log_density(tried)
        take = np.log(rng.random(len(chains))) < tried_density - density
        chains, density = np.where(take[:, None], tried, chains), np.where(take, tried_density, density)
        if step > steps // 2 and step % 10 == 0:
            kept.append(chains)
    return np.vstack(kept)


@pytest.mark.parametrize("photons", [0, 30, 3e3, 1e6])
def test_against_mcmc_with_backgrounds_and_misfit(photons):
    own, direction = np.array([0.4, 0.1, 0.3, 0.2]), np.array([0.02, -0.005, -0.02, 0.01])
    glows, log_cov = np.array([[0.5, 0.3, 0.15, 0.05], [0.05, 0.15, 0.3, 0.5]]), 0.4 + 0.3 * np.eye(2)
    model = tiny_model([own, own], LOG_SD, glows, np.log(0.1), log_cov, direction)
    exposures, counts = measured(1.2 * (own + [0.2, 0.1] @ glows + direction), photons)

    def spectra(points):
        return np.exp(points[:, :1]) * (own + np.exp(points[:, 1:3]) @ glows + points[:, 3:] * direction)

    def log_density(points):
        misfit = np.log(0.85 * norm.pdf(points[:, 3], 0, 0.7) + 0.15 * norm.pdf(points[:, 3], 0, 1.9) + 1e-300)
        prior = log_brightness_prior(points[:, 0]) + multivariate_normal.logpdf(
            points[:, 1:3], np.log([0.1, 0.1]), log_cov
        )
        return prior + misfit + log_likelihood(counts, np.maximum(spectra(points), 1e-9) @ PASSED.T * exposures.dwell_s)

    rng = np.random.default_rng(0)
    draws = spectra(metropolis(log_density, rng.normal([0.2, -1.6, -2.3, 1], 0.1, (400, 4)), rng))
    (result,) = poisson.infer(model, LEAKY, MASKS, exposures, counts, CLOSED)
    # The misfit is taken as Gaussian in the root of the rate, which at 5% is 0.1% off.
    assert np.all(abs(result.spectrum_hz - draws.mean(0)) < 0.2 * draws.std(0) + 1.5e-3 * draws.mean(0))
    assert result.spectrum_sd_hz == pytest.approx(draws.std(0), rel=0.2)


@pytest.mark.parametrize("sd", [1.0, 0.2, 0.02])
def test_mixture_posterior_against_quadrature(sd):
    present, best = np.array([0.8, 0.5]), np.array([0.7, 0.5 * sd])
    precision = np.linalg.inv(sd**2 * np.array([[1, -0.6], [-0.6, 1]]))
    grid = np.linspace(0, 0.7 + 8 * sd, 1500)
    step = grid[1]
    grid = np.append(0, grid + step / 2)
    prior = [np.append(1 - chance, chance * np.exp(-grid[1:]) * step) for chance in present]
    points = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=-1)
    log_joint = points @ (precision @ best) - ((points @ precision) * points).sum(-1) / 2 + np.log(np.outer(*prior))
    mean = np.tensordot(softmax(log_joint), points, 2)
    spread = np.sqrt(np.tensordot(softmax(log_joint), (points - mean) ** 2, 2))

    amounts, covariance, log_evidence = propagate(precision[None], (precision @ best)[None], present)
    assert np.all(abs(amounts[0] - mean) < 0.1 * spread)
    assert np.sqrt(np.diag(covariance[0])) == pytest.approx(spread, rel=0.15)
    assert log_evidence[0] == pytest.approx(logsumexp(log_joint), abs=0.1)


def draw_counts(design, spectra_hz, seed=0, detector=DETECTOR, stretch=1.0):
    exposures = poisson.Exposures(np.arange(len(design.masks)), design.dwell_s * stretch)
    rates_hz = spectra_hz @ detector.passed(design.masks).T + detector.dark_rate_hz
    return exposures, detector.draw_counts(rates_hz, exposures.dwell_s, np.random.default_rng(seed))


def test_confidence_is_calibrated_and_the_closed_form_posterior_agrees(model, design):
    rng = np.random.default_rng(0)
    chemicals = model.draw_chemicals(300, rng)
    exposures, counts = draw_counts(design, model.draw_spectra(chemicals, rng), stretch=2e-3 / design.dwell_s.sum())
    results = poisson.infer(model, DETECTOR, design.masks, exposures, counts, CLOSED)
    chances = np.array([result.posterior for result in results])
    assert 0.5 < chances.max(1).mean() < 0.95
    assert chances.max(1).mean() == pytest.approx(np.mean(chances.argmax(1) == chemicals), abs=0.06)
    assert abs(poisson.classify(model, DETECTOR, design.masks, exposures.dwell_s, counts) - chances).mean() < 0.03


def test_a_row_does_not_depend_on_its_batch(model, design):
    spectra_hz = np.array([*SPECTRA.values(), (SPECTRA["a"] + SPECTRA["b"]) / 2])
    exposures, counts = draw_counts(design, spectra_hz, stretch=0.01)
    together = poisson.infer(model, DETECTOR, design.masks, exposures, counts)
    for row, result in zip(counts, together, strict=True):
        (alone,) = poisson.infer(model, DETECTOR, design.masks, exposures, row)
        assert alone.posterior == pytest.approx(result.posterior)
        assert alone.fraction_sd == pytest.approx(result.fraction_sd)
        assert alone.spectrum_hz == pytest.approx(result.spectrum_hz)
        assert alone.posterior.sum() + alone.mixture_probability + alone.stranger_probability == pytest.approx(1)


def test_the_detector_is_corrected_for(model, design):
    flawed = poisson.Detector(200, 0.003, dead_time_s=2e-6, afterpulsing=0.05)
    exposures, counts = draw_counts(design, np.tile(4 * SPECTRA["c"], (16, 1)), detector=flawed)  # one errs by 2.5%
    corrected = poisson.infer(model, flawed, design.masks, exposures, counts)
    uncorrected = poisson.infer(model, DETECTOR, design.masks, exposures, counts)
    assert {result.best_match for result in corrected} == {"c"}
    assert np.mean([result.amount[2] for result in corrected]) == pytest.approx(4, rel=0.03)
    assert np.mean([result.amount[2] for result in uncorrected]) != pytest.approx(4, rel=0.1)


def test_live_time_gives_the_dead_time_likelihood():
    """A non-paralysable detector that counts k times in t was ready for t − kτ."""
    counts, live_s = poisson.Detector(dead_time_s=1e-3).corrected(np.array(300.0), np.array(1.0))
    slope = finite_differences(lambda rate: (counts * np.log(rate) - rate * live_s).sum(), np.array([300 / 0.7]))
    assert slope == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("counts", "cause"),
    [([1, 2, 3], "needs 4 values"), ([[1, 2, 3, 4], [1]], "4 numbers"), ([1, -2, 3, 4], "Count 2 of row 1 is -2"),
     ([1, 2, np.nan, 4], "is nan"), ([1, 2, 3, 4.5], "whole numbers"), ([1, 2, 3, np.inf], "is inf")],
)  # fmt: skip
def test_bad_counts_are_refused(counts, cause):
    with pytest.raises(InputError, match=cause):
        poisson.infer(tiny_model(np.eye(4)[:2] + 1, LOG_SD), LEAKY, MASKS, measured(np.ones(4), 1)[0], counts)


@pytest.mark.parametrize("level", [0, 1, 1e6, 1e13])
def test_any_counts_give_finite_answers(model, design, level):
    exposures = poisson.Exposures(np.arange(len(design.masks)), design.dwell_s)
    counts = np.round(
        level * np.vstack([np.random.default_rng(0).random((2, len(exposures))), np.eye(len(exposures))[:2]])
    )
    for detector in (DETECTOR, poisson.Detector()):
        for result in poisson.infer(model, detector, design.masks, exposures, counts):
            assert result.verdict != "identified"
            assert np.isfinite(
                [*result.posterior, *result.spectrum_hz, *result.spectrum_sd_hz, *result.amount_sd]
            ).all()


def test_low_rank_whitening_is_the_full_one_turned():
    rng = np.random.default_rng(0)
    variances, directions, residuals = (
        rng.random((2, 7)),
        3 * rng.standard_normal((2, 3, 7)),
        rng.standard_normal((2, 4, 7)),
    )
    low_rank = LowRankWhitening(variances, directions)
    full = FullWhitening(variances[..., None] * np.eye(7) + directions.mT @ directions)
    assert low_rank(residuals) @ low_rank(residuals).mT == pytest.approx(full(residuals) @ full(residuals).mT)
    assert low_rank.log_determinant == pytest.approx(full.log_determinant)


def test_the_shortlist_keeps_a_heavily_fouled_particles_own_polymer(data_dir):
    library = libraries.polymers()
    model, results, names = library.model(), [], np.tile(library.test.labels, 4)
    for masks in np.random.default_rng(0).random((4, 48, 256)) < 0.1:
        counts = np.round(libraries.rates_hz(masks, library.test.spectra_hz) * 0.2)
        results += poisson.infer(model, DETECTOR, masks, poisson.Exposures(np.arange(48), np.full(48, 0.2)), counts)
    own = [result.posterior[model.chemicals.index(name)] for result, name in zip(results, names, strict=True)]
    assert np.mean(np.array(own) > 0) > 0.95
    wrong = [result.chemical not in ("", name) for result, name in zip(results, names, strict=True)]
    assert np.mean(wrong) < 1 - poisson.Criteria().confidence
