import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from scipy.optimize import minimize

from fewphoton_designer.gaussian import (
    Channel,
    ClassMixture,
    design_projection,
    jointly_gaussian_projection,
    water_filling,
    water_levels,
)

TURN = np.linalg.qr(np.random.default_rng(3).normal(size=(4, 4)))[0]
WITHIN = TURN * [6, 2, 0.7, 0.2] @ TURN.T
BETWEEN = np.diag([1.5, 0.4, 0.1, 0])
TOTAL = WITHIN + BETWEEN


def largest_angle(first, second):
    return subspace_angles(first.T, second.T).max()


def test_gradient_search_fills_water_and_leaves_a_mode_dry():
    source = ClassMixture(np.array(["a"]), np.array([0]), np.ones(1), np.zeros((1, 4)), WITHIN[None])
    noise = np.array([1.0, 4.0, 0.5])
    found = design_projection(source, 3, -1, noise=noise).matrix
    solved = water_filling(WITHIN, 3, noise)
    # The steps are 0.5/6, 1/2 and 4/0.7, and three units of energy cover the first two.
    level = (3 + 0.5 / 6 + 0.5) / 2
    assert np.sum(solved**2, axis=1) == pytest.approx([level - 0.5, 0, level - 0.5 / 6])
    assert np.abs(found) == pytest.approx(np.abs(solved), abs=0.02)


def test_gradient_search_on_a_mixture_meets_theorem_3(mixture):
    rng, noise = np.random.default_rng(0), np.array([0.5, 1, 30])
    found = design_projection(mixture, 3, -0.2, noise=noise).matrix
    levels = water_levels(Channel(mixture, found, noise), -0.2, rng)
    assert levels.misalignment < 0.06
    assert levels.steps[:2] == pytest.approx(levels.level, rel=0.05)
    assert levels.powers[2] < 1e-3
    assert levels.steps[2] > 2 * levels.level
    assert water_levels(Channel(mixture, np.eye(3, 4), noise), -0.2, rng).misalignment > 0.3


@pytest.mark.parametrize("beta", [0, -0.3, -np.inf])
def test_theorem_4_agrees_with_the_gradient_search(beta):
    # Classes on a Gauss-Hermite grid stand in for a Gaussian X′.
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    cells = np.indices((3, 3, 3)).reshape(3, -1).T
    means = np.pad(nodes[cells], ((0, 0), (0, 1))) @ np.sqrt(BETWEEN)
    shares = (weights / weights.sum())[cells].prod(axis=1)
    source = ClassMixture(np.arange(27), np.arange(27), shares, means, np.tile(WITHIN, (27, 1, 1)))
    found = design_projection(source, 2, max(beta, -1000), "orthonormal", noise=1.0).matrix
    assert largest_angle(found, jointly_gaussian_projection(TOTAL, WITHIN, 2, beta, 1.0)) < 0.06


@pytest.mark.parametrize("beta", [-0.01, -0.3, -5])
def test_the_fixed_point_is_the_optimum_and_beats_equation_13(beta):
    def loss(flat):
        basis = np.linalg.qr(flat.reshape(2, 4).T)[0]
        total, within = (np.linalg.slogdet(basis.T @ each @ basis)[1] for each in (TOTAL, WITHIN))
        return within - (1 - beta) * total

    best = min(minimize(loss, start).fun for start in np.random.default_rng(0).normal(size=(3, 8)))
    assert loss(jointly_gaussian_projection(TOTAL, WITHIN, 2, beta)) == pytest.approx(best, abs=1e-6)
    vectors = eigh(WITHIN, TOTAL)[1].T
    assert min(loss(vectors[[i, j]]) for i in range(4) for j in range(i)) > best + 1e-5
