"""Masks and dwell times that rule out a chemical's relatives, and its blends with the other chemicals.

They maximise the log odds that a true sample is expected to earn against both: each a divergence between two Gaussians
over the masks' rates. The impurity is that mixture of the others which the masks expose least, found along with them.
The masks are found together, since each also pins down brightness and background for the others.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.special import softmax

from fewphoton_designer.arrays import Bools, Floats, Ints, Singles
from fewphoton_designer.ascent import Adam
from fewphoton_designer.poisson.model.blends import soon_seen, trace_limits, usual_variation
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.strangers import relative_difference
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.threads import each_of

# Set by trial for the fewest photons in the default runs of `tests.benchmarks.trust`.
MASKS_A_GROUP = 14
PLAN_MASKS = 28
GOAL_NATS = 3.5  # about what the default confidence asks
IMPURITY_OVER_TRACE = 1.8  # the impurity that the masks are shaped against
MOST_IMPURITIES = 12  # the other chemicals that are hardest to see
IMPURITY_RATE = 0.15
WIDE_SHARE = 0.05  # of the wide kind's variance, which the masks are shaped to withstand
MOST_BINS = 256
MOST_CANDIDATES = 96  # to shape masks on; more only get dwell times
STEPS = 160
STEP_RATE = 0.08
EVEN_SHARE = 0.03  # of the exposure, shared equally so that no mask dies out
DWELL_STEPS = 50
TYPICAL_CANDIDATES = 6
LONGEST_PHOTONS = 3e5  # past this a chemical is limited by its own scatter


@dataclass(frozen=True, eq=False)
class Checks:
    """For each chemical, the masks that check it and their dwell times at unit brightness."""

    masks: Bools  # (masks, channels)
    which: Ints  # (chemicals, masks a chemical)
    dwell_s: Floats


def _impurities_hz(model: Model, chemical: int) -> Floats:
    """(impurities, channels): how each of the hardest would change the chemical's spectrum."""
    limits = trace_limits(model, chemical)
    others = np.argsort(-np.where(np.isinf(limits), -1, soon_seen(model, chemical)))
    others = others[: min(MOST_IMPURITIES, len(limits) - 1)]
    shares = np.minimum(IMPURITY_OVER_TRACE * limits[others], 0.9)[:, None]
    blends_hz = (1 - shares) * model.own_hz[chemical] + shares * model.own_hz[others]
    # Dilution is put down to brightness, so only the light's shape may count.
    own_hz = model.own_hz[chemical]
    changes_hz: Floats = blends_hz * own_hz.sum() / blends_hz.sum(1, keepdims=True) - own_hz
    return changes_hz


class _Contrast:
    """Some chemicals against their relatives and impurities, on bins of channels."""

    def __init__(self, model: Model, detector: Detector, candidates: Ints, wide: float = WIDE_SHARE) -> None:
        self.detector = detector
        self.bin_of = np.arange(model.channels) * min(model.channels, MOST_BINS) // model.channels
        starts = np.unique(self.bin_of, return_index=True)[1]
        self.usable = np.minimum.reduceat(model.usable, starts)
        self.total_hz = model.own_hz[candidates].sum(1)
        # Each candidate is in units of its own total, which keeps single precision enough.
        typical_hz = model.own_hz[candidates] + np.exp(model.background_log_mean[candidates]) @ model.backgrounds_hz
        self.spectra = np.add.reduceat(typical_hz, starts, axis=1) / self.total_hz[:, None]
        self.covariances = np.empty((2, len(candidates), len(starts), len(starts)), np.float32)
        alone = (candidates[:, None] == np.arange(len(model.chemicals))).astype(float)
        for index, candidate in enumerate(candidates):
            for kind, misfit in enumerate(
                [usual_variation(model, alone[index], wide), relative_difference(model, candidate)]
            ):
                features = np.add.reduceat(misfit.on_channels(), starts) / self.total_hz[index]
                self.covariances[kind, index] = features @ features.T
        changes_hz = np.array([_impurities_hz(model, candidate) for candidate in candidates])
        self.impurities = np.add.reduceat(changes_hz, starts, axis=2) / self.total_hz[:, None, None]
        self._impurity_logits, self._impurity_steps = np.zeros(changes_hz.shape[:2]), Adam(IMPURITY_RATE)

    def odds(self, masks: Floats, photons: Floats, adapt: bool = True) -> tuple[Floats, Singles, Floats]:
        """For ([candidates,] masks, bins), shown for (candidates, masks) photons: nats, and their gradient in both.

        With `adapt`, the impurities then move towards what these masks expose least.
        """
        passed, count = self.detector.passed(masks), masks.shape[-2]
        single = passed.astype(np.float32)
        reach = single @ self.covariances
        rates = (passed @ self.spectra[..., None])[..., 0] + (self.detector.dark_rate_hz / self.total_hz)[:, None]
        usual, extra = (reach @ single.mT).astype(float)
        usual = (usual + usual.mT) / 2 + (rates / photons + 1e-6 * rates**2 + 1e-15)[..., None] * np.eye(count)
        against, precision = np.linalg.inv(usual + extra), np.linalg.inv(usual)
        ratio = against @ usual
        relatives = (np.trace(ratio, axis1=1, axis2=2) - count - np.linalg.slogdet(ratio)[1]) / 2

        shares = np.exp(self._impurity_logits)[:, None]
        impurity = shares / shares.sum(2, keepdims=True) @ self.impurities
        exposed = passed @ impurity.mT
        pull = precision @ exposed
        # With one chemical there are no blends to expose.
        blends = (exposed.mT @ pull)[:, 0, 0] / 2 if shares.size else np.full(len(photons), np.inf)
        if adapt:
            by_share = (self.impurities @ (passed.mT @ pull))[..., 0] / (2 * blends[:, None] + 1e-30)
            self._impurity_logits -= self._impurity_steps.step(by_share - 1)

        nats = -np.logaddexp(-relatives, -blends)
        of_relatives, of_blends = np.exp(nats - np.array([relatives, blends]))[..., None, None]
        by_extra = of_relatives * (against - ratio @ against) / 2
        by_usual = by_extra + (of_relatives * (against - precision) - of_blends * pull @ pull.mT) / 2
        by_noise = np.diagonal(by_usual, axis1=1, axis2=2) / photons
        slopes = np.concatenate([2 * by_usual, 2 * by_extra, by_noise[..., None], of_blends * pull], axis=2)
        rows = np.concatenate([*reach, self.spectra[:, None], impurity], axis=1, dtype=np.float32)
        return nats, slopes.astype(np.float32) @ rows, -by_noise * rates / photons


def _towards_goal(photons: Floats, nats: Floats) -> Floats:
    nearer: Floats = np.minimum(photons * np.clip(GOAL_NATS / np.maximum(nats, 1e-9), 0.5, 2) ** 0.3, LONGEST_PHOTONS)
    return nearer


def _first_masks(contrast: _Contrast, groups: int, count: int, rng: np.random.Generator) -> Floats:
    """Grey masks that lean towards a few narrow bands each, so that between them every band is seen."""
    bins = len(contrast.usable)
    owner = rng.integers(count, size=(groups, 1, bins // 3 + 1)).repeat(3, axis=2)[..., :bins]
    masks: Floats = np.where(owner == np.arange(count)[:, None], 0.7, 0.05) * contrast.usable
    return masks


def _stepped(masks: Floats, step: Floats, done: float, usable: Bools) -> Floats:
    to_corners = 0.5 if done > 0.93 else 0.1 * max(done - 0.5, 0)
    return np.clip(masks + step + to_corners * np.sign(masks - 0.5), 0, usable)


def _climb(contrast: _Contrast, masks: Floats, group: Ints, steps: int, mask_rate: float) -> tuple[Floats, Floats]:
    """Masks for each group and dwell times for each candidate, at the exposure that just earns the goal."""
    logits, photons = np.zeros((len(group), masks.shape[1])), np.full(len(group), 1e4)
    mask_steps, dwell_steps, member = Adam(mask_rate), Adam(STEP_RATE), group == np.arange(len(masks))[:, None]
    for done in np.linspace(0, 1, steps):
        shares = (1 - EVEN_SHARE) * softmax(logits, axis=1) + EVEN_SHARE / masks.shape[1]
        nats, by_own_masks, by_photons = contrast.odds(masks[group], shares * photons[:, None])
        # Weighted so as to shorten the mean exposure.
        by_masks = np.tensordot(member * np.sqrt(photons / contrast.total_hz), by_own_masks, 1)
        masks = _stepped(masks, mask_steps.step(by_masks), done, contrast.usable)
        logits += dwell_steps.step(
            shares * photons[:, None] * (by_photons - (shares * by_photons).sum(1, keepdims=True))
        )
        photons = _towards_goal(photons, nats)
    return masks, shares * (photons / contrast.total_hz)[:, None]


def own_checks(model: Model, detector: Detector, most: int, rng: np.random.Generator) -> Checks:
    """At most `most` masks, for adaptive runs. Where they do not go round, similar chemicals share a set."""
    chemicals, count = len(model.chemicals), min(MASKS_A_GROUP, most)
    if count == 0:
        return Checks(np.zeros((0, model.channels), bool), np.zeros((chemicals, 0), int), np.zeros((chemicals, 0)))
    groups = min(chemicals, most // count)
    shapes = np.sqrt(model.own_hz[:-1] / model.own_hz[:-1].sum(1, keepdims=True))
    group = cut_tree(linkage(shapes, "ward"), groups)[:, 0] if groups < chemicals else np.arange(chemicals)
    # Each group's first member comes first, so that every group is among those that shape the masks.
    first = np.isin(np.arange(chemicals), np.unique(group, return_index=True)[1])
    order = np.lexsort((rng.random(chemicals), ~first))
    shaping, *others = np.split(order, range(MOST_CANDIDATES, chemicals, MOST_CANDIDATES))
    contrast, dwell_s = _Contrast(model, detector, shaping), np.zeros((chemicals, count))
    masks = _first_masks(contrast, groups, count, rng)
    masks, dwell_s[shaping] = _climb(contrast, masks, group[shaping], STEPS, STEP_RATE)

    def find_dwells(some: Ints) -> None:
        dwell_s[some] = _climb(_Contrast(model, detector, some), masks, group[some], DWELL_STEPS, 0.0)[1]

    each_of(find_dwells, others)
    binary = (masks > 0.5).reshape(groups * count, -1)[:, contrast.bin_of]
    return Checks(binary, group[:, None] * count + np.arange(count), dwell_s)


def typical_check_photons(model: Model, wide: float) -> float:
    """What a typical chemical sends while its own masks check it, for samples with this chance of the wide kind."""
    candidates = np.unique(np.linspace(0, len(model.chemicals) - 1, TYPICAL_CANDIDATES).astype(int))
    shaped_for, group = _Contrast(model, Detector(), candidates), np.arange(len(candidates))
    masks = _first_masks(shaped_for, len(group), MASKS_A_GROUP, np.random.default_rng(0))
    masks = _climb(shaped_for, masks, group, STEPS // 2, STEP_RATE)[0]
    dwell_s = _climb(_Contrast(model, Detector(), candidates, wide), masks, group, DWELL_STEPS, 0.0)[1]
    return float(np.exp(np.log(dwell_s.sum(1) * model.mean_hz[candidates].sum(1)).mean()))


def shared_checks(model: Model, detector: Detector, count: int, rng: np.random.Generator) -> tuple[Bools, Floats]:
    """One set of masks and dwell times that checks every chemical, for a fixed plan."""
    contrast = _Contrast(model, detector, rng.permutation(len(model.chemicals))[: MOST_CANDIDATES // 2])
    masks, logits = _first_masks(contrast, 1, count, rng)[0], np.zeros(count)
    mask_steps, dwell_steps, typical_hz = Adam(STEP_RATE), Adam(0.05), np.median(contrast.total_hz)
    photons = np.array(3e4)
    for done in np.linspace(0, 1, STEPS):
        shares = (1 - EVEN_SHARE) * softmax(logits) + EVEN_SHARE / count
        brightness = contrast.total_hz / typical_hz
        nats, by_masks, by_photons = contrast.odds(masks, np.outer(brightness * photons, shares))
        behind = softmax(-nats)
        masks = _stepped(masks, mask_steps.step(np.tensordot(behind, by_masks, 1)), done, contrast.usable)
        by_share = behind * brightness * photons @ by_photons
        logits += dwell_steps.step(shares * (by_share - shares @ by_share))
        photons = _towards_goal(photons, behind @ nats)
    return (masks > 0.5)[:, contrast.bin_of], shares * photons / typical_hz
