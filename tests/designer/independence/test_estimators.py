import numpy as np
import pytest
from scipy import stats

from fewphoton_designer.errors import InputError
from fewphoton_designer.independence import (
    ProjectionEnsemble,
    divergence,
    kcca_dependence,
    label_information,
    mutual_information,
    neighbour_entropy,
    spacing_entropy,
)

COVARIANCE = np.array([[2, 1.1, 0], [1.1, 1, 0], [0, 0, 0.5]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return rng.multivariate_normal(np.zeros(3), COVARIANCE, 6000)


@pytest.mark.parametrize("law", [stats.norm(3, 2), stats.expon(), stats.uniform(0, 5)])
@pytest.mark.parametrize("estimate", [spacing_entropy, neighbour_entropy])
def test_entropy_of_known_laws(rng, law, estimate):
    assert estimate(law.rvs(20_000, random_state=rng)) == pytest.approx(law.entropy(), abs=0.04)


def test_entropy_and_information_of_a_gaussian(normal):
    assert neighbour_entropy(normal) == pytest.approx(stats.multivariate_normal(cov=COVARIANCE).entropy(), abs=0.05)
    expected = -np.log(1 - 1.1**2 / 2) / 2
    assert mutual_information(1e6 * normal[:, 0], normal[:, 1:]) == pytest.approx(expected, abs=0.04)
    assert mutual_information(normal[:, :2], normal[:, 2]) == pytest.approx(0, abs=0.03)


def test_divergence_of_shifted_gaussians(rng):
    samples, reference = rng.normal(size=(5000, 2)), rng.normal(size=(12_000, 2))
    assert divergence(samples, reference + np.array([1, 0])) == pytest.approx(0.5, abs=0.06)
    assert divergence(samples, reference) == pytest.approx(0, abs=0.04)


def test_label_information_of_overlapping_intervals(rng):
    labels = rng.integers(2, size=6000)
    # Half of each class lies where the other cannot.
    assert label_information(labels, rng.random(6000) + labels / 2) == pytest.approx(np.log(2) / 2, abs=0.02)


def test_kcca_agrees_with_full_gram_matrices_and_sees_uncorrelated_dependence(rng):
    first = rng.normal(size=300)
    second = first**2 + rng.normal(size=300)
    centring, smoothers = np.eye(300) - 1 / 300, []
    for values in map(stats.zscore, (first, second)):
        gram = centring @ np.exp(-((values[:, None] - values) ** 2) / 2) @ centring
        smoothers.append(np.linalg.solve(gram + 0.3 * np.eye(300), gram))
    expected = -np.log(1 - np.linalg.norm(smoothers[0] @ smoothers[1], 2) ** 2) / 2
    assert kcca_dependence(first, second) == pytest.approx(expected, rel=0.02)
    assert kcca_dependence(first, rng.permutation(second)) < expected / 10


@pytest.mark.parametrize("dimension", [1, 2])
def test_ensemble_gives_the_projected_entropy_with_any_number_of_workers(rng, dimension):
    samples = 3 * rng.normal(size=(20_000, 6))
    ensembles = [ProjectionEnsemble(samples, dimension=dimension, min_batches=1, workers=count) for count in (1, 3)]
    serial, parallel = (ensemble.cost([0, 2, 3, 5]) for ensemble in ensembles)
    assert serial == pytest.approx(dimension * stats.norm(0, 3).entropy(), abs=0.08)
    assert parallel == pytest.approx(serial)
    assert ensembles[0].cost([5, 3, 2, 0]) == pytest.approx(serial)


@pytest.mark.parametrize("estimate", [spacing_entropy, neighbour_entropy])
def test_repeated_values_are_refused(rng, estimate):
    with pytest.raises(InputError, match="repeat"):
        estimate(rng.poisson(3, 500))
