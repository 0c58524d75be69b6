"""The blends' evidence, fractions and limits, against quadrature of the plain Poisson model."""

from itertools import combinations
from math import factorial

import numpy as np
import pytest
from scipy.special import logsumexp, softmax, xlogy
from scipy.stats import norm

from fewphoton_designer import poisson
from fewphoton_designer.poisson.inference.blends.impurity import Impurity
from fewphoton_designer.poisson.inference.counts import sum_by_mask
from fewphoton_designer.poisson.inference.masked import MaskedModel
from fewphoton_designer.poisson.inference.posterior import posterior
from fewphoton_designer.poisson.model import blends
from fewphoton_designer.poisson.model.strangers import Kinds
from tests.designer.poisson.made_up import tiny_model

OWN_HZ = np.array([[5, 1, 2, 1, 1], [1, 5, 1, 2, 1], [2, 1, 1, 1, 5]]) / 10
PRIORS = np.array([0.5, 0.3, 0.2])
LOG_SD = 0.8


@pytest.fixture(autouse=True)
def plain_sums(monkeypatch):
    """The quadrature has no misfit."""
    monkeypatch.setattr(blends, "INTERACTION_SD", 0.0)


def found_for(fractions, photons, seed=0):
    counts = np.random.default_rng(seed).poisson(np.array(fractions) @ OWN_HZ * photons).astype(float)
    exposures = poisson.Exposures(np.arange(5), np.full(5, float(photons)))
    summed = sum_by_mask(poisson.Detector(), np.eye(5, dtype=bool), exposures, counts[None])
    model = tiny_model(OWN_HZ, LOG_SD, priors=PRIORS.tolist())
    return counts, posterior(MaskedModel(model, summed.passed), summed, Kinds())


def simplex(members, steps):
    """Evenly spread fractions of these chemicals."""
    grid = np.stack(np.meshgrid(*[(np.arange(steps) + 0.5) / steps] * (len(members) - 1)), -1).reshape(
        -1, len(members) - 1
    )
    grid = grid[grid.sum(1) < 1]
    fractions = np.zeros((len(grid), 3))
    fractions[:, members] = np.column_stack([grid, 1 - grid.sum(1)])
    return fractions


def log_likelihood(counts, fractions):
    """All three give as much light, so the brightness is the same factor for every blend."""
    return xlogy(counts, fractions @ OWN_HZ).sum(-1)


@pytest.mark.parametrize("photons", [150, 3000])
@pytest.mark.parametrize("truth", [(1, 0, 0), (0.92, 0, 0.08), (0.35, 0.65, 0), (0.5, 0.3, 0.2)])
def test_evidence_and_fractions(truth, photons):
    counts, found = found_for(truth, photons)
    points, log_joint = [], []
    for size, weight in zip((2, 3), blends.SIZE_WEIGHTS / blends.SIZE_WEIGHTS[:2].sum(), strict=False):
        subsets = [list(each) for each in combinations(range(3), size)]
        for members in subsets:
            prior = blends.BLEND_PRIOR * weight * PRIORS[members].prod() / sum(PRIORS[each].prod() for each in subsets)
            points.append(fractions := simplex(members, 400))
            log_joint.append(
                log_likelihood(counts, fractions) + np.log(prior * factorial(size - 1) / 400 ** (size - 1))
            )
    points, log_joint = np.vstack(points), np.concatenate(log_joint)
    odds = logsumexp(log_joint) - logsumexp(log_likelihood(counts, np.eye(3)) + np.log(0.7 * PRIORS))
    ours = np.log(found.blended[0]) - logsumexp(found.log_pure[0, :-1])
    assert ours == pytest.approx(odds, abs=0.7 if photons < 1000 else 0.35, rel=0.01)

    mean = softmax(log_joint) @ points
    sd = np.sqrt(softmax(log_joint) @ (points - mean) ** 2)
    (drawn,) = found.blends
    first, second = (
        drawn.spread_out((drawn.weights[..., None] * drawn.drawn_fractions**power).sum(1)).sum(0) for power in (1, 2)
    )
    assert np.all(abs(first - mean) < 0.3 * sd)
    assert np.sqrt(second - first**2) == pytest.approx(sd, rel=0.3 if photons < 1000 else 0.25, abs=0.003)


@pytest.mark.parametrize("photons", [100, 1000, 100_000])
@pytest.mark.parametrize("truth", [(1, 0, 0), (0.94, 0.03, 0.03)])
def test_the_limit_on_impurity_is_that_of_the_profile_likelihood(truth, photons):
    counts, found = found_for(truth, photons)
    shares, splits = np.linspace(0, 0.6, 2401)[:, None], np.linspace(0, 1, 201)
    fractions = np.stack(np.broadcast_arrays(1 - shares, shares * splits, shares * (1 - splits)), -1)
    profile = log_likelihood(counts, fractions).max(1)
    exact = shares[profile >= profile.max() - norm.ppf(0.99) ** 2 / 2].max()
    assert Impurity(found.blends[0], 0).limit(0.99) == pytest.approx(exact, rel=0.1, abs=1e-3)
