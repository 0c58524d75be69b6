"""Interleaved combs of narrow bands: a foreign band falls mostly into one of them."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.model.prior import Model


def combs(model: Model, count: int) -> Bools:
    """At most so many, which between them pass every usable channel."""
    masks = (model.bumps.heights.argmax(1) // 2 % count == np.arange(count)[:, None]) & model.usable
    return np.asarray(masks[masks.any(1)])


def with_comb_shares(model: Model, masks: Bools, shares: Floats, count: int, share: float) -> Floats:
    """The masks' shares of the exposure, where those that are among so many combs get about this one between them."""
    is_comb = (masks[:, None] == combs(model, count)).all(2).any(1)
    shares = np.where(is_comb & ~is_comb.all(), share / count, shares)
    return np.asarray(shares / shares.sum())
