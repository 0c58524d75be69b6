"""The masks that suit the unsure pixels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from fewphoton_designer.arrays import Bools, Floats, Ints, Singles
from fewphoton_designer.poisson.design.bank import Beliefs
from fewphoton_designer.poisson.design.evidence_rate import divergence
from fewphoton_designer.poisson.imaging.names.evidence import summed
from fewphoton_designer.poisson.imaging.names.palette import Palette
from fewphoton_designer.poisson.model.likeness import photons_to_part
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector

LEAD_STEPS = np.array([0.35, 0.6, 0.85])  # of the leader's chance, between groups
MOST_CONTENDERS = 48
LASTING_DOUBT = 0.3
DUEL_SPILL = 0.1
CHOICE_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Groups:
    """Pixels with much the same belief, which are planned for together."""

    of_pixel: Ints
    chances: Floats  # (groups, entries)
    nats_hz: Floats  # (groups, masks): how fast each mask would settle them


def expected_rates_hz(palette: Palette) -> Floats:
    """(masks, entries), with the spill that a pixel gets on average."""
    light_hz = palette.light_hz[:-1]
    rates_hz: Floats = (
        (1 - palette.spill) * light_hz + palette.spill * (light_hz @ palette.shares)[:, None] + palette.dark_hz
    )
    return rates_hz


def nat_s(palette: Palette) -> float:
    """The exposure in which the best mask parts a typical chemical from its nearest rival by one nat."""
    likeliest = np.argsort(-palette.shares[: palette.chemicals])[:MOST_CONTENDERS]
    roots = np.sqrt(expected_rates_hz(palette)[:, [*likeliest, palette.dark]]).T
    nats_hz = 2 * cdist(roots[:-1], roots, "chebyshev") ** 2 + 1e-30
    nearest_hz = np.where(nats_hz > 1e-4 * nats_hz[:, -1:], nats_hz, np.inf).min(1)  # a duplicate is no rival
    return float(1 / np.median(nearest_hz))


def grouped(beliefs: Singles, palette: Palette) -> Groups:
    """By leader, runner-up and how far each is ahead. Entries that give the same answer as the leader are no rivals."""
    rows, entries = np.arange(len(beliefs)), palette.entries
    answer = palette.answers
    leader = beliefs.argmax(1)
    rivals = beliefs * (answer[:, None] != answer).take(leader, 0)
    second, doubt = rivals.argmax(1), rivals @ np.ones(entries, np.float32)
    is_duel = rivals[rows, second] > 0.6 * doubt
    key = ((leader * entries + second) * 2 + is_duel) * (len(LEAD_STEPS) + 1) + np.searchsorted(LEAD_STEPS, 1 - doubt)
    used = np.bincount(key) > 0
    of_pixel = (np.cumsum(used) - 1)[key]
    rivals[rows, leader] = 1 - doubt
    size = np.bincount(of_pixel)
    chances = summed(of_pixel, np.ones(len(rows), np.float32), rivals, len(size)) / size[:, None] + 1e-12
    nats_hz = Beliefs(chances, np.ones_like(chances)).evidence_rates_hz(expected_rates_hz(palette).T)
    return Groups(of_pixel, chances, np.maximum(nats_hz, 1e-12))


def opposite_masks(groups: Groups, palette: Palette, best: Ints) -> Ints:
    """(groups,): brightness soon explains one mask alone, so its partner is the best that leans the other way."""
    rates_hz = expected_rates_hz(palette)
    is_brighter = rates_hz.T[groups.chances.argmax(1)] > groups.chances @ rates_hz.T
    same_way = is_brighter == is_brighter[np.arange(len(best)), best][:, None]
    masks: Ints = (groups.nats_hz * np.where(same_way, 1e-6, 1)).argmax(1)
    return masks


class SharedMasks:
    """Masks for many pixels at once, chosen greedily to part each pair of entries that some are torn between."""

    def __init__(self, chances: Floats, size: Floats, palette: Palette, exposure_s: float, count: int) -> None:
        """For groups of pixels of these sizes. The masks are the best for so much exposure in all."""
        # Neighbours may have talked each other into a wrong answer, so any two that are in the map stay in some doubt.
        roots = np.sqrt(np.vstack([chances, palette.shares]))
        size = np.append(size, LASTING_DOUBT * size.sum())
        contenders = np.argsort(-(size @ roots))[:MOST_CONTENDERS]
        one, other = (contenders[each] for each in np.triu_indices(len(contenders), 1))
        doubt = ((roots.T * size) @ roots)[one, other] * (palette.answers[one] != palette.answers[other]) + 1e-300
        # In the counts' roots two entries lie `apart`, and an unknown brightness moves both `along`.
        signal = np.sqrt(expected_rates_hz(palette)).T
        apart, along = signal[one] - signal[other], (signal[one] + signal[other]) / np.sqrt(4 * palette.shape)
        self._doubt, gains = doubt / doubt.sum(), np.array([apart**2, apart * along, along**2]) / count
        self._totals, self.masks = np.zeros((3, len(doubt), 1)), np.zeros(count, int)
        for step in range(count * CHOICE_ROUNDS):
            if step >= count:  # chosen again, now that the others are known
                self._totals -= gains[..., self.masks[[step % count]]]
            self.masks[step % count] = mask = self._left(exposure_s * (self._totals + gains)).argmin()
            self._totals += gains[..., [mask]]

    def _left(self, totals: Floats) -> Floats:
        squares, cross, free = totals
        left: Floats = self._doubt @ np.exp((cross**2 / (1 + free) - squares) / 2)
        return left

    def doubt_left(self, exposure_s: Floats) -> Floats:
        """The share of it, after each of these exposures."""
        return self._left(self._totals * exposure_s)


def duel_masks(model: Model, detector: Detector, most: int) -> Bools:
    """For the pairs of chemicals that are most alike, the mask that best confirms each against the other."""
    light_hz = (1 - DUEL_SPILL) * model.mean_hz[:-1] + DUEL_SPILL * model.priors @ model.mean_hz[:-1]
    hardness = photons_to_part(light_hz) - np.diag(np.full(len(light_hz), np.inf))
    count = min(most, len(light_hz) * (len(light_hz) - 1))
    one, other = np.unravel_index(np.argsort(-hardness, axis=None)[:count], hardness.shape)
    # The best mask opens the channels whose ratio of the two is beyond some threshold, on one side or the other.
    order = np.argsort(light_hz[one] / light_hz[other], axis=1)
    orders = np.stack([order, order[:, ::-1]], axis=1)
    one_hz, other_hz = (
        np.take_along_axis((light_hz[each] * model.usable)[:, None], orders, 2).cumsum(2)
        + (detector.leakage * light_hz[each].sum(1) + detector.dark_rate_hz + 1e-9)[:, None, None]
        for each in (one, other)
    )
    side, last = np.divmod(divergence(one_hz, other_hz).reshape(count, 2 * model.channels).argmax(1), model.channels)
    masks: Bools = (np.argsort(orders[np.arange(count), side], axis=1) <= last[:, None]) & model.usable
    return masks
