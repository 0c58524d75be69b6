"""Masks for adaptive runs to choose from.

Rehearsed runs, free to use any mask, show which beliefs occur. The bank is the set that serves those beliefs best.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.design import evidence_rate
from fewphoton_designer.poisson.inference.posterior import NO_SAMPLE_PRIOR
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector

# Set by trial on the adaptive rows of `tests.benchmarks.photons`, where a larger bank saves nothing measurable.
REHEARSED_RUNS = 160
BELIEFS_AT_A_TIME = 128
MOST_BELIEFS = 4000
MASKS_TRIED = 900
STEP_NATS = 0.5
MOST_STEPS = 40
SETTLED = 0.998
LONGEST_STEP_PHOTONS = 1e5
SLOWEST_BELIEF = 4  # times the median's time, at which a belief's weight stops growing


@dataclass(frozen=True, eq=False)
class Beliefs:
    chances: Floats  # (beliefs, candidates)
    brightness: Floats  # (beliefs, candidates): what each candidate would need to explain the counts so far

    def __getitem__(self, which: slice | Ints) -> "Beliefs":
        return Beliefs(self.chances[which], self.brightness[which])

    def split(self) -> tuple[Floats, Floats, Floats]:
        """The leader's chance (beliefs, 1), and weights on the candidates that give its rate and its rivals' mean."""
        top = self.chances.argmax(1)[:, None] == np.arange(self.chances.shape[1])
        rivals = self.chances * ~top + 1e-30
        return (
            self.chances[top][:, None],
            top * self.brightness,
            rivals / rivals.sum(1, keepdims=True) * self.brightness,
        )

    def evidence_rates_hz(self, rates_hz: Floats) -> Floats:
        """(beliefs, masks) for (candidates, masks)."""
        if len(self.chances) > BELIEFS_AT_A_TIME:
            starts = range(0, len(self.chances), BELIEFS_AT_A_TIME)
            return np.vstack([self[start : start + BELIEFS_AT_A_TIME].evidence_rates_hz(rates_hz) for start in starts])
        chance, leader, rivals = self.split()
        weights = self.chances * self.brightness
        mean_hz = weights @ rates_hz
        own = weights @ (rates_hz * np.log(rates_hz)) + (weights * np.log(self.brightness)) @ rates_hz
        nats_hz: Floats = (
            own - mean_hz * np.log(mean_hz) + evidence_rate.leader_bonus(chance, leader @ rates_hz, rivals @ rates_hz)
        )
        return nats_hz

    def slopes(self, rates_hz: Floats) -> tuple[Floats, Floats]:
        """For one mask a belief, (beliefs, candidates): the evidence rate's slope in each one's rate, and itself."""
        chance, leader, rivals = self.split()
        weights = self.chances * self.brightness
        mean_hz, leader_hz, rivals_hz = ((each * rates_hz).sum(1, keepdims=True) for each in (weights, leader, rivals))
        bonus = (
            leader * np.log(mean_hz / rivals_hz)
            + rivals * (1 - leader_hz / rivals_hz)
            - weights * (1 - leader_hz / mean_hz)
        )
        slopes = weights * np.log(self.brightness * rates_hz / mean_hz) + chance * bonus
        # The evidence rate is homogeneous in the rates.
        return slopes, np.maximum((slopes * rates_hz).sum(1), 1e-12)


class _Candidates:
    """The candidates' mean spectra, in single precision for speed."""

    def __init__(self, model: Model, detector: Detector) -> None:
        self._detector, self._usable = detector, model.usable
        self.spectra_hz: NDArray[Any] = model.mean_hz.astype(np.float32)

    def masks(self, slopes: Floats) -> Bools:
        """The evidence rate is convex in a mask, so opening the channels that raise it can only improve it."""
        scaled = slopes / (abs(slopes).max(1, keepdims=True) + 1e-300)
        masks: Bools = np.where(abs(scaled) > 1e-9, scaled, 0).astype(np.float32) @ self.spectra_hz > 0
        return masks & self._usable

    def rates_hz(self, masks: Bools) -> Floats:
        """(masks, candidates), never zero."""
        single: NDArray[Any] = masks.astype(np.float32)
        rates_hz: Floats = self._detector.rates_hz(single, self.spectra_hz).T.astype(float) + 1e-6
        return rates_hz


def _best_masks(light: _Candidates, beliefs: Beliefs, rng: np.random.Generator) -> tuple[Bools, Floats]:
    """For each belief, the best of three local optima, and its evidence rate."""
    _, leader, rivals = beliefs.split()
    anyone = np.sqrt(beliefs.chances) * rng.standard_normal(leader.shape)
    anyone = (anyone - beliefs.chances * anyone.sum(1, keepdims=True)) * beliefs.brightness
    found = []
    for slopes in (leader - rivals, rivals - leader, anyone):
        for _ in range(3):
            masks = light.masks(slopes)
            slopes, nats_hz = beliefs.slopes(light.rates_hz(masks))
        found.append((masks, nats_hz))
    all_masks, all_nats_hz = map(np.array, zip(*found, strict=True))
    return all_masks[all_nats_hz.argmax(0), np.arange(len(leader))], all_nats_hz.max(0)


def _rehearse(
    model: Model, light: _Candidates, priors: Floats, rng: np.random.Generator
) -> tuple[Beliefs, Bools, Floats]:
    """The beliefs that runs pass through, with the best mask for each and its evidence rate."""
    runs = max(REHEARSED_RUNS, min(4 * len(priors), 2 * REHEARSED_RUNS))
    truth = np.searchsorted(np.cumsum(priors[:-1]), (np.arange(runs) + 0.5) / runs)
    brightness = model.draw_scores(truth, rng)[0]
    # Gamma beliefs about the brightness, which scales the dark counts too: near enough for a rehearsal.
    shape = np.tile(1 / np.expm1(model.brightness_log_sd**2), (runs, 1))
    rate, log_weights, seen = shape.copy(), np.tile(np.log(priors), (runs, 1)), []
    for _ in range(MOST_STEPS):
        beliefs = Beliefs(softmax(log_weights, axis=1), shape / rate)
        masks, nats_hz = _best_masks(light, beliefs, rng)
        seen.append((beliefs.chances, beliefs.brightness, masks, nats_hz))
        means = (
            light.rates_hz(masks)
            * np.minimum(STEP_NATS / nats_hz, LONGEST_STEP_PHOTONS / light.spectra_hz.sum(1).min())[:, None]
        )
        counts = rng.poisson(brightness * means[np.arange(len(truth)), truth])[:, None]
        log_weights = log_weights + counts * np.log(means * shape / (rate + means)) - shape * np.log1p(means / rate)
        going = softmax(log_weights, axis=1).max(1) < SETTLED
        shape, rate = (shape + counts)[going], (rate + means)[going]
        log_weights, truth, brightness = log_weights[going], truth[going], brightness[going]
        if not going.any():
            break
    chances, levels, all_masks, all_nats_hz = map(np.concatenate, zip(*seen, strict=True))
    return Beliefs(chances, levels), all_masks, all_nats_hz


def _cover(worth: Floats, count: int) -> list[int]:
    """Greedily, the columns whose best entry in each row sums highest."""
    chosen: list[int] = []
    served = np.zeros((len(worth), 1))
    adds = worth.sum(0)
    while len(chosen) < count and adds.max() > 1e-3:
        chosen.append(best := int(adds.argmax()))
        better = np.flatnonzero(worth[:, best] > served[:, 0])
        for rows in np.array_split(better, 1 + len(better) // BELIEFS_AT_A_TIME):
            adds -= (np.clip(worth[rows], served[rows], worth[rows, best, None]) - served[rows]).sum(0)
        served[better, 0] = worth[better, best]
    return chosen


def sorting_masks(model: Model, detector: Detector, count: int, rng: np.random.Generator) -> Bools:
    """At most `count` masks that tell the candidates apart."""
    light = _Candidates(model, detector)
    priors = np.append((1 - NO_SAMPLE_PRIOR) * model.priors, NO_SAMPLE_PRIOR)
    beliefs, masks, best_hz = _rehearse(model, light, priors, rng)
    masks = masks[rng.permutation(len(masks))[:MASKS_TRIED]]
    visited = rng.permutation(len(best_hz))[:MOST_BELIEFS]
    beliefs, best_hz = beliefs[visited], best_hz[visited]
    # A belief that is slow to settle takes more of a run's time, but a hopeless one must not take the bank.
    weight = np.minimum(1 / best_hz, SLOWEST_BELIEF * np.median(1 / best_hz)) ** 0.5
    weight /= weight.mean() * best_hz
    worth = beliefs.evidence_rates_hz(light.rates_hz(masks).T)
    worth *= weight[:, None]
    masks = masks[_cover(worth, count)]
    for _ in range(3 if len(masks) else 0):  # each mask moves to suit the beliefs that use it
        rates_hz = light.rates_hz(masks)
        user = beliefs.evidence_rates_hz(rates_hz.T).argmax(1)
        slopes = np.zeros_like(rates_hz)
        np.add.at(slopes, user, beliefs.slopes(rates_hz[user])[0] * weight[:, None])
        masks = np.where(slopes.any(1, keepdims=True), light.masks(slopes), masks)
    return masks
