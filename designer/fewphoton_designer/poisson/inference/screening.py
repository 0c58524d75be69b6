"""Which candidates are worth fitting at all."""

import numpy as np

from fewphoton_designer.arrays import Bools
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.masked import MaskedModel

# With these the shortlist is all but always that of fitting every candidate, which a test holds.
LEAST_KEPT = 24
LEAST_KEPT_OF_FEW = 6  # and a third of a small library, if that is more
KEPT_NATS = 16.0
MISFIT_MARGIN = 4.0  # times the nats by which the best fit misses
BACKGROUND_SD = 2.0  # of each one's light, as a share of all the counts


def worth_fitting(masked: MaskedModel, summed: MaskCounts, candidates: int) -> Bools:
    """(rows, candidates), by least squares with free backgrounds and the wide kind's roughness."""
    if masked.model.scatter_log_sd:  # a dyed or fouled sample would fit none
        return np.ones((len(summed.counts), candidates), bool)
    live_s = summed.live_s[:, None]
    light = summed.counts[:, None] - summed.dark_rate_hz * live_s
    total = np.maximum(light.sum(2, keepdims=True), 0) + 1
    own = masked.own_hz[:candidates] * live_s
    brightness = total / own.sum(2, keepdims=True)
    own *= brightness
    backgrounds = masked.backgrounds_hz * live_s
    backgrounds *= BACKGROUND_SD * total / (backgrounds.sum(2, keepdims=True) + 1e-300)
    spread = masked.white_variance[:candidates]
    weights = 1 / ((summed.counts[:, None] + own) / 2 + 1 + spread * (brightness * live_s) ** 2)

    # The backgrounds are shared, so every candidate's normal equations come from one product.
    rows, count, masks = backgrounds.shape
    gram = (weights @ (backgrounds[:, :, None] * backgrounds[:, None]).reshape(rows, -1, masks).mT).reshape(
        rows, candidates, count, count
    )
    both = np.stack([own, np.broadcast_to(light, own.shape)], axis=2)
    weighted = both * weights[:, :, None]
    along = weighted @ backgrounds.mT[:, None]
    left = weighted @ both.mT - along @ np.linalg.solve(gram + np.eye(count), along.mT)
    nats = (left[..., 1, 1] - np.maximum(left[..., 0, 1], 0) ** 2 / (left[..., 0, 0] + 1e-300)) / 2
    nats[:, : len(masked.model.priors)] -= np.log(masked.model.priors / masked.model.priors.max())
    nats[:, len(masked.model.priors) :] = np.inf
    least = min(max(LEAST_KEPT_OF_FEW, candidates // 3), LEAST_KEPT, candidates) - 1
    # Where nothing fits, this ranks poorly.
    margin = KEPT_NATS + MISFIT_MARGIN * np.maximum(nats.min(1) - masks / 2, 0)
    kept: Bools = nats <= np.maximum(nats.min(1) + margin, np.sort(nats)[:, least])[:, None]
    kept[:, len(masked.model.priors) :] = True
    return kept
