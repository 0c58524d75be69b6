"""The posterior of the factor scores under many hypotheses at once: Laplace's fit, then importance sampling.

The scores are the log brightness, then each background's log amount relative to it. The Gaussian misfit is
integrated out in the masks' dimension, as covariance of the counts' deviance residuals. Where it is zero the
likelihood is exactly Poisson.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ndtri

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference.counts import deviance_residuals, residual_slopes
from fewphoton_designer.poisson.inference.whitening import Whitening, inverse_root, log_diagonal
from fewphoton_designer.poisson.model.prior import ODD_BRIGHTNESS_LOG_SD, ODD_BRIGHTNESS_SHARE

# Set so that the evidence and the moments agree with quadrature and MCMC in the tests.
MOST_STEPS = 30
LONGEST_STEP = 1.5
SETTLED_NATS = 0.01
STRAIGHT_FROM = 30.0  # curvature, which is about the counts that a factor accounts for
FITS_AT_A_TIME = 128
DROP_SETTLED_BELOW = 0.6  # the share still moving, at which copying them out is quicker than going on with all
PROPOSAL_TAIL = 0.06  # cubic stretch of the Laplace Gaussian, whose tails are thinner than the posterior's


@dataclass(frozen=True, eq=False)
class Problems:
    """A stack of independent fits."""

    counts: Floats  # (fits, masks)
    response: Floats  # (fits, factors, masks): counts from a unit amount of each factor
    dark: Floats  # (fits, masks), in counts
    whitening: Whitening
    brightness_log_sd: Floats  # (fits,)
    background_log_mean: Floats  # (fits, backgrounds)
    background_precision: Floats  # (backgrounds, backgrounds)

    def __getitem__(self, which: Ints) -> "Problems":
        each = ("counts", "response", "dark", "whitening", "brightness_log_sd", "background_log_mean")
        return replace(self, **{name: getattr(self, name)[which] for name in each})

    def log_volume(self) -> Floats:
        """The normalising terms of the likelihood and the prior."""
        volume: Floats = self.whitening.log_determinant + np.linalg.slogdet(self.background_precision)[1] / 2
        return volume


@dataclass(frozen=True, eq=False)
class Fit:
    scores: Floats  # (fits, factors), at the mode
    curvature: Floats  # (fits, factors, factors)
    chi_square: Floats  # (fits,)
    log_evidence: Floats  # against a model that expects exactly the counts seen


@dataclass(frozen=True, eq=False)
class Draws:
    amounts: Floats  # (fits, draws, factors)
    residuals: Floats  # (fits, draws, masks), whitened
    weights: Floats  # (fits, draws), summing to one
    log_evidence: Floats


def amounts_of(scores: Floats) -> Floats:
    amounts = np.exp(np.minimum(np.maximum(scores, -40), 40))
    amounts[..., 1:] *= amounts[..., :1]
    return amounts


def _log_prior(problems: Problems, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """For (fits, draws, factors): the log density less its 2π terms, its gradient, and the brightness's precision."""
    log_sd = problems.brightness_log_sd[:, None]
    offset = scores[..., 0] + log_sd**2 / 2
    usual = np.log((1 - ODD_BRIGHTNESS_SHARE) / log_sd) - (offset / log_sd) ** 2 / 2
    odd = np.log(ODD_BRIGHTNESS_SHARE / ODD_BRIGHTNESS_LOG_SD) - (offset / ODD_BRIGHTNESS_LOG_SD) ** 2 / 2
    either = np.logaddexp(usual, odd)
    precision = np.exp(usual - either) / log_sd**2 + np.exp(odd - either) / ODD_BRIGHTNESS_LOG_SD**2
    away = scores[..., 1:] - problems.background_log_mean[:, None]
    pull = away @ problems.background_precision
    gradient = -np.concatenate([(precision * offset)[..., None], pull], axis=-1)
    return either - (pull * away).sum(-1) / 2, gradient, precision


def _local(problems: Problems, scores: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The log posterior at (fits, factors), its gradient and Fisher curvature, and the chi-square."""
    slopes = amounts_of(scores)[..., None] * problems.response
    slopes[:, 0] = slopes.sum(1)
    expected = slopes[:, 0] + problems.dark
    residuals = deviance_residuals(problems.counts, expected)
    fisher = expected**-0.5
    exact = residual_slopes(problems.counts, expected, residuals)
    factors = slopes.shape[1]
    stack = [residuals[:, None], slopes * exact[:, None], slopes * np.maximum(exact, fisher)[:, None]]
    white = problems.whitening(np.concatenate(stack, axis=1))
    push = (white[:, 1 : 1 + factors] @ white[:, :1].mT)[..., 0]
    curvature = white[:, 1 + factors :] @ white[:, 1 + factors :].mT

    log_prior, pull, precision = _log_prior(problems, scores[:, None])
    curvature[:, 1:, 1:] += problems.background_precision
    curvature[:, 0, 0] += precision[:, 0]
    # exp() bends the likelihood too. Only the part that steadies the step is kept.
    backgrounds = np.arange(1, factors)
    curvature[:, backgrounds, backgrounds] += np.maximum(-push[:, 1:], 0)
    chi_square = (white[:, 0] ** 2).sum(1)
    return log_prior[:, 0] - chi_square / 2, push + pull[:, 0], curvature, chi_square


def fit(problems: Problems, scores: Floats) -> Fit:
    """Damped Fisher scoring. A fit that has settled stops, so none depends on the others in its stack."""
    state = (scores, *_local(problems, scores))
    active, damping, stack = np.arange(len(scores)), np.ones(len(scores)), problems
    for _ in range(MOST_STEPS):
        scores, log_density, gradient, curvature = (values[active] for values in state[:4])
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        moving = damping * (step * gradient).sum(1) > 2 * SETTLED_NATS
        if not moving.any():
            break
        if moving.mean() < DROP_SETTLED_BELOW:
            active, damping, scores, log_density, step = (
                values[moving] for values in (active, damping, scores, log_density, step)
            )
            stack, moving = problems[active], moving[moving]
        trial = scores + step * (damping * LONGEST_STEP / np.maximum(abs(step).max(1), LONGEST_STEP))[:, None]
        tried = (trial, *_local(stack, trial))
        better = moving & (tried[1] > log_density)
        for kept, new in zip(state, tried, strict=True):
            kept[active[better]] = new[better]
        damping = np.where(better, np.minimum(2 * damping, 1), damping / 3)
    scores, log_density, _, curvature, chi_square = state
    log_evidence = log_density + problems.log_volume() - np.linalg.slogdet(curvature)[1] / 2
    return Fit(scores, curvature, chi_square, log_evidence)


@cache
def _proposal(factors: int) -> tuple[Floats, Floats]:
    """Fixed, evenly spread draws, so that equal counts give equal answers, and their log density less its 2π terms."""
    pairs = 10 if factors == 1 else 64
    rng = np.random.default_rng(0)
    quantiles = ndtri(0.5 + (np.arange(pairs) + 0.5) / pairs / 2)
    quantiles /= np.sqrt(np.mean(quantiles**2))
    tries = rng.permuted(np.tile(quantiles, (200, factors, 1)), axis=2) * rng.choice([-1, 1], (200, factors, pairs))
    half = tries[np.argmin(((tries @ tries.mT) ** 2).sum((1, 2)))].T
    normal = np.vstack([half, -half])
    draws = normal + PROPOSAL_TAIL * normal**3
    log_density = (-(normal**2) / 2 - np.log1p(3 * PROPOSAL_TAIL * normal**2)).sum(1)
    # Makes the estimate exact where the posterior is the Laplace Gaussian.
    return draws, log_density + np.log(np.exp(-(draws**2).sum(1) / 2 - log_density).sum())


def _straightened(steps: Floats, curvature: Floats) -> tuple[Floats, Floats]:
    """Steps from the mode, bent to follow the posterior's ridges, and the log Jacobian of that.

    Counts fix sums of amounts, so where they outweigh the prior a ridge is straight in the amounts, not their logs.
    """
    sharpness = np.diagonal(curvature, axis1=1, axis2=2)[:, None]
    power = sharpness / (sharpness + STRAIGHT_FROM)
    steps[..., 1:] += steps[..., :1]
    linear = np.maximum(1 + power * steps, 0.3)  # below this the bend runs on straight, as no amount is negative
    bent = (np.log(linear) + (1 + power * steps - linear) / linear) / power
    bent[..., 1:] -= bent[..., :1]
    return bent, -np.log(linear).sum(-1)


def sample(problems: Problems, mode: Fit, wanted: Ints) -> Draws:
    """Importance sampling of the wanted fits, which mends Laplace's where few counts leave the posterior skewed.

    The others' draws all lie at the mode, with no residuals.
    """
    found = _sampled(problems[wanted], Fit(*(values[wanted] for values in vars(mode).values())))
    fits, draws = len(mode.scores), found.weights.shape[1]
    every = Draws(
        amounts_of(mode.scores)[:, None].repeat(draws, axis=1),
        np.zeros((fits, *found.residuals.shape[1:])),
        np.full((fits, draws), 1 / draws),
        mode.log_evidence.copy(),
    )
    for whole, part in zip(vars(every).values(), vars(found).values(), strict=True):
        whole[wanted] = part
    return every


def _sampled(problems: Problems, mode: Fit) -> Draws:
    draws, log_proposal = _proposal(mode.scores.shape[1])
    spread = inverse_root(mode.curvature)
    steps, log_stretch = _straightened(draws @ spread, mode.curvature)
    scores = mode.scores[:, None] + steps
    amounts = amounts_of(scores)
    residuals = amounts @ problems.response
    for start in range(0, len(residuals), FITS_AT_A_TIME):  # a large library's would take gigabytes at once
        part = slice(start, start + FITS_AT_A_TIME)
        residuals[part] = deviance_residuals(problems.counts[part, None], residuals[part] + problems.dark[part, None])
    residuals = problems.whitening(residuals)
    log_weights = _log_prior(problems, scores)[0] - np.vecdot(residuals, residuals) / 2 - log_proposal + log_stretch
    top = log_weights.max(1)
    weights = np.exp(log_weights - top[:, None])
    total = weights.sum(1)
    log_evidence = top + np.log(total) + log_diagonal(spread) + problems.log_volume()
    return Draws(amounts, residuals, weights / total[:, None], log_evidence)
