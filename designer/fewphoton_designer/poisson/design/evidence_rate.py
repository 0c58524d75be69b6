"""How quickly a mask would settle which chemical it is, in nats a second.

The measure is the extrinsic Jensen-Shannon divergence: the expected drift of the true chemical's log odds, which is
what a run has to climb. For all but the leading chemical it is close to the mutual information rate, which is used.
"""

import numpy as np

from fewphoton_designer.arrays import Floats


def divergence(rate_hz: Floats, other_hz: Floats) -> Floats:
    nats_hz: Floats = rate_hz * np.log(rate_hz / other_hz) - rate_hz + other_hz
    return nats_hz


def leader_bonus(chance: Floats, leader_hz: Floats, rivals_hz: Floats) -> Floats:
    """What the leader's divergence from its rivals adds to the mutual information rate."""
    mean_hz = chance * leader_hz + (1 - chance) * rivals_hz
    return chance * (divergence(leader_hz, rivals_hz) - divergence(leader_hz, mean_hz))


def evidence_rate_hz(chances: Floats, rates_hz: Floats) -> Floats:
    """For each mask, from chances in descending order and (chemicals, masks) of predicted rates."""
    rivals_hz = chances[1:] @ rates_hz[1:] / chances[1:].sum()
    mean_hz = chances @ rates_hz
    information: Floats = chances @ (rates_hz * np.log(rates_hz)) - mean_hz * np.log(mean_hz)
    return information + leader_bonus(chances[:1], rates_hz[0], rivals_hz)
