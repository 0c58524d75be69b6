"""The information-theoretic metric I(X;K) − β I(Y;K), in nats, and its gradient by Theorem 2.

X is the chemical, Y the spectrum and K the counts. As I(Y;K) = I(X;K) + I(Y;K|X), there are two terms. In both,
the gradient in a mask is a sum over the chemicals' mean spectra and over their covariances with the masks' counts.
"""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.closed_form import Projection


@dataclass(frozen=True, eq=False)
class Metric:
    nats: float
    error_rate: float  # of the Bayes classifier, by its own posterior
    by_masks: Floats  # (masks, channels)
    by_log_dwell: Floats  # (masks,)


@dataclass(frozen=True, eq=False)
class _Term:
    nats: float
    on_means: Floats  # (chemicals, masks)
    on_covariances: Floats | None  # (chemicals, masks, masks)
    by_log_dwell: Floats


def _about_chemical(plan: Projection, counts: Floats) -> tuple[_Term, float]:
    """I(X;K), whose gradient is E[ E[y|K,X] log( E[r|K,X] / E[r|K] ) ], summed over X rather than sampled."""
    belief, priors = plan.belief(counts), plan.model.priors
    chance = belief.probabilities
    log_ratio = np.log(belief.expected / (chance[:, None] * belief.expected).sum(0)) * (chance / len(counts))[:, None]
    by_log_dwell = (log_ratio * belief.expected).sum((0, 2)).astype(float)
    log_ratio *= belief.brightness[:, None]
    on_means, on_covariances = log_ratio.sum(2).astype(float), None
    if belief.shape_pull is not None:
        on_covariances = (log_ratio @ belief.shape_pull.mT).astype(float) @ plan.keep_total
        on_means -= (on_covariances @ plan.covariance).sum(2) / plan.total[:, None]
    nats = float((chance * np.log(chance)).sum(0).mean() - priors @ np.log(priors))
    return _Term(nats, on_means, on_covariances, by_log_dwell), float(1 - chance.max(0).mean())


def _about_spectrum_given_chemical(plan: Projection) -> _Term:
    """I(Y;K|X), whose gradient E[ y log( r / E[r|K,X] ) ] is taken under the Laplace posterior."""
    shot, identity = plan.mean + plan.dark, np.eye(len(plan.dark))
    brightness = plan.model.brightness_log_sd[:-1, None] ** 2 * plan.mean
    spread = shot[..., None] * identity + plan.covariance + brightness[..., None] * plan.mean[:, None]
    inverse, priors = np.linalg.inv(spread), plan.model.priors
    unresolved = 1 - shot * np.diagonal(inverse, axis1=1, axis2=2)  # posterior variance of a rate over its shot noise
    on_means = (inverse @ brightness[..., None])[..., 0] - unresolved / shot / 2
    nats = float(priors @ (np.linalg.slogdet(spread)[1] - np.log(shot).sum(1)) / 2)
    return _Term(nats, priors[:, None] * on_means, priors[:, None, None] * inverse, priors @ unresolved / 2)


def metric(plan: Projection, counts: Floats, beta: float) -> Metric:
    """From (samples, masks) of counts that were drawn from the model through this plan."""
    about_chemical, error_rate = _about_chemical(plan, counts)
    terms = [(1 - beta, about_chemical), *([(-beta, _about_spectrum_given_chemical(plan))] if beta else [])]
    model, masks = plan.model, len(plan.dark)
    by_sensing = np.sum([weight * term.on_means for weight, term in terms], axis=0).T @ model.mean_hz[:-1]
    if parts := [weight * term.on_covariances for weight, term in terms if term.on_covariances is not None]:
        on_covariances = np.sum(parts, axis=0)
        on_loadings = (on_covariances @ plan.loadings).swapaxes(0, 1).reshape(masks, -1)
        by_sensing += on_loadings @ model.loadings_hz[:-1].reshape(-1, model.channels)
        if plan.has_spread:
            rough = on_covariances.reshape(-1, masks**2).T @ model.white_variance[:-1]
            by_sensing += np.einsum("ijn,jn->in", rough.reshape(masks, masks, -1), plan.sensing_s)
    return Metric(
        nats=sum(weight * term.nats for weight, term in terms),
        error_rate=error_rate,
        by_masks=by_sensing * ((1 - plan.detector.leakage) * plan.dwell_s)[:, None],
        by_log_dwell=np.sum([weight * term.by_log_dwell for weight, term in terms], axis=0),
    )
