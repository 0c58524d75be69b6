"""Every gradient against finite differences; Theorem 2's against those of the information summed exactly."""

import numpy as np
import pytest
from scipy.special import xlogy
from scipy.stats import poisson as poisson_law

from fewphoton_designer.poisson import Detector
from fewphoton_designer.poisson.design.checking import _Contrast
from fewphoton_designer.poisson.design.information import metric
from fewphoton_designer.poisson.design.least_variance import fractions_problem
from fewphoton_designer.poisson.inference.closed_form import Projection
from tests.designer.poisson.made_up import DETECTOR, finite_differences, learn, tiny_model

NOISY = Detector(dark_rate_hz=1.5, leakage=0.1)
MASKS = np.array([[0.9, 0.2, 0.4], [0.1, 0.8, 0.6]])
DWELL_S = np.array([1.2, 0.8])
OWN_HZ = np.array([[9.0, 3.0, 5.0], [4.0, 8.0, 6.0]])
PRIORS = [0.6, 0.4]
LOG_SD = 0.15


def exact_information(masks, dwell_s, direction_hz):
    """I(X;K) and I(Y;K), summed over every pair of counts and a Gauss-Hermite grid of spectra."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(11)
    weights = np.outer(weights, weights).ravel() / (2 * np.pi)
    brightness, misfit = np.exp(LOG_SD * nodes.repeat(11) - LOG_SD**2 / 2), np.tile(nodes, 11)
    spectra_hz = brightness[:, None] * (OWN_HZ[:, None] + misfit[:, None] * direction_hz)
    means = (spectra_hz @ (0.1 + 0.9 * masks).T + 1.5) * dwell_s
    each = poisson_law.pmf(np.arange(70), means[..., None])
    given_spectrum = each[:, :, 0, :, None] * each[:, :, 1, None, :]
    given_chemical = np.einsum("s,csij->cij", weights, given_spectrum)

    def entropy(chances):
        return -xlogy(chances, chances).sum((-2, -1))

    overall = entropy(np.tensordot(PRIORS, given_chemical, 1))
    return np.array([overall - PRIORS @ entropy(given_chemical), overall - PRIORS @ entropy(given_spectrum) @ weights])


@pytest.mark.parametrize("direction_hz", [np.zeros(3), np.array([1.3, -1.0, 0.2])], ids=["brightness", "shape too"])
@pytest.mark.parametrize("beta", [0, -1000, 0.5])
def test_theorem_2_matches_the_exact_information(direction_hz, beta):
    model = tiny_model(OWN_HZ, LOG_SD, directions_hz=direction_hz, priors=PRIORS)
    plan, rng = Projection(model, NOISY, MASKS, DWELL_S), np.random.default_rng(0)
    assert plan.has_spread == direction_hz.any()
    counts = rng.poisson(plan.draw_rates_hz(model.draw_chemicals(300_000, rng), rng) * DWELL_S)
    found = metric(plan, counts.astype(float), beta)

    def exact(masks=MASKS, log_dwell=np.log(DWELL_S)):  # noqa: B008
        return exact_information(masks, np.exp(log_dwell), direction_hz) @ [1, -beta]

    by_masks = finite_differences(exact, MASKS)
    by_log_dwell = finite_differences(lambda log_dwell: exact(log_dwell=log_dwell), np.log(DWELL_S))
    scale = max(1, abs(beta))
    # The gradient's entries are up to 0.3. It is exact but for the closed-form posterior, less so with a shape.
    assert found.nats == pytest.approx(exact(), abs=0.006 * scale)
    assert found.by_masks == pytest.approx(by_masks, abs=(0.012 if plan.has_spread else 0.005) * scale)
    assert found.by_log_dwell == pytest.approx(by_log_dwell, abs=(0.007 if plan.has_spread else 0.003) * scale)


def test_variance_of_fractions():
    rng = np.random.default_rng(0)
    problem = fractions_problem(learn(task="quantify"), DETECTOR, 6)
    masks, dwell_s = rng.random((6, 96)), rng.uniform(0.05, 0.2, 6)
    _, by_masks, by_dwell = problem.variances(masks, dwell_s)
    by_masks_too = finite_differences(lambda masks: problem.variances(masks, dwell_s)[0].sum(), masks)
    assert by_masks == pytest.approx(by_masks_too, abs=1e-4 * abs(by_masks).max())
    assert by_dwell == pytest.approx(
        finite_differences(lambda s: problem.variances(masks, s)[0].sum(), dwell_s, 1e-6), rel=1e-4
    )


def test_odds_against_relatives_and_blends(model):
    rng = np.random.default_rng(0)
    contrast = _Contrast(model, DETECTOR, np.array([0]))
    masks, photons = rng.random((1, 9, 96)) ** 6, rng.uniform(500, 2000, (1, 9))
    _, by_masks, by_photons = contrast.odds(masks, photons, adapt=False)
    along = by_masks / np.linalg.norm(by_masks)
    slope = finite_differences(
        lambda step: contrast.odds(masks + step * along, photons, adapt=False)[0][0], np.zeros(1), 0.01
    )
    assert slope == pytest.approx(np.linalg.norm(by_masks), rel=0.01)
    assert by_photons == pytest.approx(
        finite_differences(lambda p: contrast.odds(masks, p, adapt=False)[0][0], photons, 1), rel=0.01
    )
