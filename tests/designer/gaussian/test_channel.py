import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fewphoton_designer.errors import InputError
from fewphoton_designer.gaussian import Channel, ida, lda, renyi
from fewphoton_designer.gaussian.rivals import ida_criterion, renyi_criterion

MATRIX = np.array([[0.6, -0.3, 0.5, 0.2], [0.1, 0.8, -0.2, 0.5]])
NOISE = np.array([[0.3, 0.1], [0.1, 0.2]])
AXIS = np.linspace(-9, 9, 91)
GRID = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)
CELL = (AXIS[1] - AXIS[0]) ** 2


def joint_density(mixture, matrix, noise):
    """p(class, ỹ) on the grid."""
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    each = [w * multivariate_normal(matrix @ mean, matrix @ cov @ matrix.T + noise).pdf(GRID) for w, mean, cov in parts]
    return np.reshape(each, (3, 2, -1)).sum(axis=1) + 1e-300


def itm_by_quadrature(mixture, matrix, beta):
    joint = joint_density(mixture, matrix, NOISE)
    marginal = joint.sum(axis=0)
    about_class = CELL * np.sum(joint * np.log(joint / marginal / (CELL * joint.sum(axis=1, keepdims=True))))
    about_signal = -CELL * marginal @ np.log(marginal) - multivariate_normal(cov=NOISE).entropy()
    return about_class - beta * about_signal


@pytest.mark.parametrize("beta", [0, -2, 0.7])
def test_information_and_theorem_1_agree_with_quadrature(mixture, finite_differences, beta):
    channel, rng = Channel(mixture, MATRIX, NOISE), np.random.default_rng(0)
    expected = finite_differences(lambda matrix: itm_by_quadrature(mixture, matrix, beta), MATRIX)
    class_error, signal_error = channel.mmse_matrices(rng, 100_000)
    close = pytest.approx(expected, abs=0.015 * np.abs(expected).max())
    assert channel.gradient(beta, rng, 100_000) == close
    assert np.linalg.inv(NOISE) @ MATRIX @ (class_error - beta * signal_error) == close
    assert channel.information(rng, 50_000).itm(beta) == pytest.approx(
        itm_by_quadrature(mixture, MATRIX, beta), abs=0.01
    )


def test_posterior_agrees_with_weighted_draws_from_the_prior(mixture):
    rng, measured = np.random.default_rng(0), np.array([0.4, -0.2])
    parts = list(zip(mixture.means, mixture.covariances, (400_000 * mixture.weights).astype(int), strict=True))
    signals = np.vstack([rng.multivariate_normal(*part) for part in parts])
    owners = np.repeat(mixture.owners, [part[2] for part in parts])
    weights = multivariate_normal(measured, NOISE).pdf(signals @ MATRIX.T)
    weights /= weights.sum()
    channel = Channel(mixture, MATRIX, NOISE)
    assert channel.class_probabilities([measured])[0] == pytest.approx(np.bincount(owners, weights), abs=0.01)
    assert channel.classify([measured]) == ["abc"[np.bincount(owners, weights).argmax()]]
    assert channel.reconstruct([measured])[0] == pytest.approx(weights @ signals, abs=0.015)
    assert mixture.total_covariance == pytest.approx(np.cov(signals.T), abs=0.02)
    assert mixture.class_covariances[1] == pytest.approx(np.cov(signals[owners == 1].T), abs=0.02)


def test_renyi_criterion_is_equation_18_of_sphered_measurements(mixture):
    sphered = np.linalg.inv(np.linalg.cholesky(MATRIX @ mixture.total_covariance @ MATRIX.T)) @ MATRIX
    joint = joint_density(mixture, sphered, 0)
    integral = CELL * np.sum((joint - np.outer(mixture.priors, joint.sum(axis=0))) ** 2)
    assert np.exp(renyi_criterion(mixture, MATRIX)[0]) == pytest.approx(integral, rel=1e-4)


@pytest.mark.parametrize(("method", "criterion"), [(ida, ida_criterion), (renyi, renyi_criterion)])
def test_rivals_climb_their_own_criterion(mixture, finite_differences, method, criterion):
    expected = finite_differences(lambda matrix: criterion(mixture, matrix)[0], MATRIX)
    assert criterion(mixture, MATRIX)[1] == pytest.approx(expected, abs=1e-6)
    others = [lda(mixture, 2), *np.random.default_rng(0).normal(size=(200, 2, 4))]
    assert criterion(mixture, method(mixture, 2))[0] > max(criterion(mixture, other)[0] for other in others)


@pytest.mark.parametrize("noise", [0, -1, np.nan, [1, 1, 1], [[1, 2], [2, 1]], [[1, 0.5], [0, 1]]])
def test_impossible_noise_is_refused(mixture, noise):
    with pytest.raises(InputError, match="noise"):
        Channel(mixture, MATRIX, noise)
