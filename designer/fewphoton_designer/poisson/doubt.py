"""Further checking, for a sample that its chemical's own masks have left in doubt."""

from functools import lru_cache

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.checking import usual_variation
from fewphoton_designer.poisson.design import Design
from fewphoton_designer.poisson.instrument import Detector
from fewphoton_designer.poisson.model import Model
from fewphoton_designer.poisson.strangers import relative_difference


@lru_cache(maxsize=8)
def _covariances(model: Model, design: Design, detector: Detector, look: int) -> Floats:
    """Of the bank's rates at unit brightness: for the look itself, and for its relatives."""
    passed = detector.passed(design.bank)
    usual, extra = (
        misfit.through(passed) for misfit in (usual_variation(model, look), relative_difference(model, look))
    )
    return np.cumsum([usual @ usual.T, extra @ extra.T], axis=0)


def fresh_checks(
    model: Model,
    design: Design,
    detector: Detector,
    look: int,
    noise_s: Floats,
    played_s: Floats,
    dwell_s: float,
    count: int,
) -> tuple[Ints, float]:
    """Greedily, the masks that would earn most against the look's relatives in `dwell_s` each, and those nats.

    `noise_s` is each mask's shot variance in one second, in the covariances' units, and `played_s` its dwell so far.
    """
    covariances, played = _covariances(model, design, detector, look), np.flatnonzero(played_s)
    seen = covariances[:, played]
    root = np.linalg.cholesky(
        seen[..., played] + np.diag(noise_s[played] / played_s[played] + 1e-9 * seen[0, :, played].diagonal())
    )
    explained, masks, nats = np.linalg.inv(root) @ seen, [], 0.0
    left = np.diagonal(covariances, axis1=1, axis2=2) - (explained**2).sum(1)
    for _ in range(count):
        spread = np.maximum(left, 0) + noise_s / dwell_s
        worth = (spread[0] / spread[1] - 1 - np.log(spread[0] / spread[1])) / 2
        masks.append(mask := int(worth.argmax()))
        nats += worth[mask]
        column = (covariances[:, mask] - (explained[:, None, :, mask] @ explained)[:, 0]) / np.sqrt(
            spread[:, mask, None]
        )
        explained, left = np.concatenate([explained, column[:, None]], axis=1), left - column**2
    return np.array(masks), nats
