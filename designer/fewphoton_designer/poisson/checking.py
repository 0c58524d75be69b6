"""Masks and dwell times that rule out a look's relatives, the strangers that are hardest to tell from it."""

from copy import copy
from functools import lru_cache

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.instrument import Detector, Timing
from fewphoton_designer.poisson.model import TAIL_SCALES, Model
from fewphoton_designer.poisson.strangers import relative_difference

MOST_MASKS_A_LOOK = 20
OPEN_ABOVE = 0.25  # of a direction's largest relative change
# A relative's variance over the shot noise of one exposure. About 2 tells most for its photons.
CONTRASTS = np.array([[1.0], [2.5], [6.0], [15.0]])
BRIGHTNESS_SD = 1.0
PLAN_NATS = 6.0
LEAST_STEP_NATS = 0.02
MOST_LOOKS_A_PLAN = 48


def _features(model: Model, look: int, passed: Floats) -> tuple[Floats, Floats]:
    """Through the masks: how the look itself varies, and how a relative differs on top of that."""
    free = np.vstack([BRIGHTNESS_SD * model.own_hz[look], model.loadings_hz[look, : len(model.backgrounds_hz)]])
    usual = np.hstack([passed @ free.T, model.misfit(look).scaled(TAIL_SCALES[0] + 0.3).through(passed)])
    return usual, relative_difference(model, look).through(passed)


def checking_masks(model: Model, count: int, rng: np.random.Generator) -> Bools:
    """For each chemical, both sides of the directions in which its relatives stand out most from its shot noise."""
    if count == 0:
        return np.zeros((0, model.channels), bool)
    looks = rng.permutation(len(model.chemicals))[: max(count // 2, 1)]
    each, masks = min(max(count // len(looks) // 2, 1), MOST_MASKS_A_LOOK // 2), []
    for look in looks:
        noise = np.sqrt(
            model.mean_hz[look]
            + 0.05 * model.mean_hz[look].mean()
            + 1e4 * model.white_variance[look] / model.mean_hz[look].sum()
        )
        free = np.vstack([model.own_hz[look], model.loadings_hz[look]]) / noise
        free = np.linalg.qr(free.T)[0][:, : model.usable.sum() // 2]
        differences = relative_difference(model, look).on_channels() / noise[:, None]
        differences -= free @ (free.T @ differences)
        if each < 4:  # so few masks should each reach into many directions
            directions = differences @ (differences.T @ differences @ rng.standard_normal((differences.shape[1], each)))
        else:
            directions = differences @ np.linalg.eigh(differences.T @ differences)[1][:, -each:]
        relative_change = (directions / noise[:, None]).T * model.usable
        for side in (relative_change, -relative_change):
            # The threshold is set by the bright channels, as the others say little.
            level = np.sqrt((np.maximum(side, 0) ** 4 @ noise**2) / (np.maximum(side, 0) ** 2 @ noise**2 + 1e-300))
            masks.extend(side > 2 * OPEN_ABOVE * level[:, None])
    return np.array(masks)[:count]


@lru_cache(maxsize=32)
def _through(model: Model, look: int, detector: Detector, packed: bytes) -> tuple[Floats, Floats, Floats]:
    passed = detector.passed(np.frombuffer(packed, bool).reshape(-1, model.channels))
    usual, relative = _features(model, look, passed)
    return passed @ model.mean_hz[look], usual.astype(np.float32), np.hstack([usual, relative]).astype(np.float32)


class _Uncertainty:
    """The variance left in each mask's rate under one hypothesis, as exposures are added."""

    def __init__(self, features: Floats) -> None:
        self._features = features
        self._explained = np.zeros((len(features), 0))
        self.variance: Floats = (features**2).sum(1).astype(float)

    def observe(self, mask: int, noise: float) -> None:
        column = self._features @ self._features[mask] - self._explained @ self._explained[mask]
        column /= np.sqrt(max(column[mask], 0) + noise)
        self._explained = np.column_stack([self._explained, column])
        self.variance = np.maximum(self.variance - column**2, 0)


class Check:
    """One look against its relatives, through a bank of masks. Time is counted at unit brightness."""

    def __init__(self, model: Model, look: int, detector: Detector, bank: Bools) -> None:
        signal_hz, usual, relative = _through(model, look, detector, bank.tobytes())
        self.rate_hz = signal_hz + detector.dark_rate_hz + 1e-9
        self._usual, self._relative = _Uncertainty(usual), _Uncertainty(relative)
        self.nats = 0.0

    def worth(self, dwell_s: Floats) -> Floats:
        """The log odds against relatives that the look itself would earn from each mask."""
        noise = self.rate_hz / dwell_s
        ratio = (self._usual.variance + noise) / (self._relative.variance + noise)
        nats: Floats = (ratio - 1 - np.log(ratio)) / 2
        return nats

    def observe(self, mask: int, dwell_s: float) -> None:
        self.nats += self.worth(np.array(dwell_s))[mask]
        for uncertainty in (self._usual, self._relative):
            uncertainty.observe(mask, self.rate_hz[mask] / dwell_s)

    def best(self, timing: Timing, brightness: float) -> tuple[int, float]:
        """The mask and dwell that earn most for their time on the clock."""
        gap = np.maximum(self._relative.variance - self._usual.variance, 1e-30)
        dwell_s = np.maximum(CONTRASTS * self.rate_hz / gap, timing.min_dwell_s * brightness)
        per_s = self.worth(dwell_s) / (dwell_s + timing.entry_cost_s * brightness)
        contrast, mask = np.unravel_index(per_s.argmax(), per_s.shape)
        return int(mask), float(dwell_s[contrast, mask])

    def fork(self) -> "Check":
        """A copy to plan with."""
        fork = copy(self)
        fork._usual, fork._relative = copy(self._usual), copy(self._relative)
        return fork


def checking_plan(
    model: Model, detector: Detector, timing: Timing, pool: Bools, dwell_s: Floats, most: int, rng: np.random.Generator
) -> Floats:
    """Dwell times for the pool that check every chemical, on top of `dwell_s`, with at most `most` masks in all."""
    looks = rng.permutation(len(model.chemicals))[:MOST_LOOKS_A_PLAN]
    checks, dwell_s = [Check(model, look, detector, pool) for look in looks], dwell_s.copy()
    for mask in np.flatnonzero(dwell_s):
        for check in checks:
            check.observe(mask, dwell_s[mask])
    for _ in range(3 * most):
        behind = np.array([PLAN_NATS - check.nats for check in checks])
        if behind.max() <= 0:
            break
        step_s = checks[behind.argmax()].best(timing, 1.0)[1]
        urgency = np.exp(behind - behind.max()) * (behind > 0)
        worth = np.sum(
            [weight * check.worth(np.array(step_s)) for weight, check in zip(urgency, checks, strict=True)], 0
        )
        mask = np.argmax(worth * (dwell_s > 0) if np.count_nonzero(dwell_s) >= most else worth)
        if worth[mask] < LEAST_STEP_NATS and len(np.flatnonzero(dwell_s)) > 24:
            # This chemical's own samples vary too much for more masks to help; the others go on.
            checks.pop(behind.argmax())
            if not checks:
                break
            continue
        dwell_s[mask] += step_s
        for check in checks:
            check.observe(mask, step_s)
    return dwell_s
