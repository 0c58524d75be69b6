import numpy as np
import pytest

from fewphoton_designer.gaussian import ClassMixture


@pytest.fixture(scope="session")
def mixture():
    """Three overlapping classes of two components each, in four dimensions."""
    rng = np.random.default_rng(1)
    roots = rng.normal(size=(6, 4, 4)) * 0.4
    weights = np.array([0.1, 0.2, 0.15, 0.15, 0.3, 0.1])
    covariances = roots @ roots.mT + 0.2 * np.eye(4)
    return ClassMixture(np.array(list("abc")), np.repeat([0, 1, 2], 2), weights, rng.normal(size=(6, 4)), covariances)


@pytest.fixture(scope="session")
def finite_differences():
    def slope(function, matrix):
        nudges = 1e-5 * np.eye(matrix.size).reshape(-1, *matrix.shape)
        return np.reshape([function(matrix + each) - function(matrix - each) for each in nudges], matrix.shape) / 2e-5

    return slope
