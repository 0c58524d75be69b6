"""Blends of library chemicals: how common they are, how they vary, and how little of a chemical counts as a trace."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.model.learning import scatters
from fewphoton_designer.poisson.model.misfit import Misfit
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, TAIL_SHARES, TAIL_WEIGHTS, Model, per_candidate
from fewphoton_designer.poisson.model.strangers import relative_difference

# Judgements, on the scale on which the pure chemicals and their strangers sum to one.
BLEND_PRIOR = 0.1
SIZE_WEIGHTS = np.array([0.55, 0.24, 0.11, 0.05, 0.025, 0.015, 0.01])  # from two components up
MOST_COMPONENTS = len(SIZE_WEIGHTS) + 1
# The kinds: a plain sum; components that shift each other's bands; relatives of all of them; and of the lesser ones.
# Set by trial on the measured mixtures and the left-out solvents of `tests.benchmarks.trust`.
BLEND_KIND_WEIGHTS = np.array([*TAIL_WEIGHTS, 0.09, 0.02])
INTERACTION_SD = 0.12  # of a band's height, for a component that is wholly among other molecules
# Up to this share, or to what a spectrometer would miss with this many photons, the rest of a sample is a trace.
TRACE_SHARE = 0.2
TRACE_PHOTONS = 3000
TRACE_SIGMAS = 3.0
SCATTER_SCALE = 4.0  # a few replicates understate how far a sample may stray, and that must not become a component


def log_size_priors(model: Model) -> Floats:
    """By number of components. With the logs of its members' priors, that of a set of them and of its fractions."""
    sums, ending_at = np.ones(MOST_COMPONENTS + 1), model.priors  # over the sets of a size, of their priors' product
    for size in range(2, MOST_COMPONENTS + 1):
        ending_at = model.priors * np.append(0, np.cumsum(ending_at)[:-1])
        sums[size] = ending_at.sum()
    sizes = np.arange(2, min(MOST_COMPONENTS, len(model.priors)) + 1)
    weights = BLEND_PRIOR * SIZE_WEIGHTS[: len(sizes)] / SIZE_WEIGHTS[: len(sizes)].sum()
    # Fractions are uniform, which is a density of (size - 1)!.
    return np.concatenate([[-np.inf, 0], np.log(weights / sums[sizes]) + gammaln(sizes)])


def blend_misfits(model: Model, fractions: Floats) -> list[Misfit]:
    """The usual and the wide one of a plain sum of these (chemicals,). An instrument moves all components alike."""
    there = np.flatnonzero(fractions)
    parts = (model.directions_hz, model.roughness_hz), (model.wide_directions_hz, model.wide_roughness_hz)
    return [
        Misfit(
            np.tensordot(fractions[there], directions_hz[there], 1), fractions[there] @ roughness_hz[there], model.bumps
        )
        for directions_hz, roughness_hz in parts
    ]


def usual_variation(model: Model, fractions: Floats, wide: float) -> Misfit:
    """All that a true sample of these (chemicals,) may do: its misfit, its backgrounds and any brightness.

    `wide` is the chance that it is of the wide kind.
    """
    there, (usual, wider) = np.flatnonzero(fractions), blend_misfits(model, fractions)
    misfit = usual.plus(wider, wide)
    backgrounds_hz = np.tensordot(fractions[there], model.loadings_hz[there, : len(model.backgrounds_hz)], 1)
    directions_hz = np.vstack([fractions @ model.own_hz[:-1], backgrounds_hz, misfit.directions_hz])
    return replace(misfit, directions_hz=directions_hz)


def blend_relatives(model: Model, fractions: Floats) -> Misfit:
    """How the sum differs if each of these is really a relative."""
    squares = [
        (fractions[each] * relative_difference(model, each).roughness_hz) ** 2
        for each in np.flatnonzero(fractions).tolist()
    ]
    return model.rough(np.sqrt(sum(squares, np.zeros(model.channels))))


def blend_kinds(model: Model, fractions: Floats) -> tuple[Floats, list[Misfit]]:
    """Independent parts of the misfit, and how much of each one's variance each kind has: (kinds, parts)."""
    there, main = np.flatnonzero(fractions), np.arange(len(fractions)) == fractions.argmax()
    among_others = fractions[there] * np.sqrt(np.maximum(1 - fractions[there], 0))
    bands_hz = among_others[:, None] * (model.own_hz[there] - model.baseline_hz[there])
    interaction = Misfit(
        (TAIL_SCALES[-1] * among_others[:, None, None] * model.directions_hz[there]).reshape(-1, model.channels),
        INTERACTION_SD * np.linalg.norm(bands_hz, axis=0),
        model.bumps,
    )
    relatives = [blend_relatives(model, fractions * part) for part in (main, ~main)]
    tight, wide = TAIL_SHARES
    shares = np.array([[*tight, 0, 0, 0], [*wide, 1, 0, 0], [1, 1, 0, 1, 1], [1, 0, 0, 0, 1]])
    return shares, [*blend_misfits(model, fractions), interaction, *relatives]


def _least_seen(model: Model, chemical: int, photons: float) -> Floats:
    """(chemicals,): in a sample of this chemical, the least fraction of each other that a spectrometer would see."""
    own_hz = model.own_hz[chemical]
    shot = model.mean_hz[chemical] * own_hz.sum() / photons
    scale = SCATTER_SCALE if scatters(model, chemical) else TAIL_SCALES[-1]
    wide = model.wide_misfit(chemical)
    noise = np.sqrt(shot + scale**2 * model.white(model.roughness_hz[chemical]) + model.white(wide.roughness_hz))
    backgrounds_hz = model.loadings_hz[chemical, : len(model.backgrounds_hz)]
    free = np.vstack([own_hz, backgrounds_hz, scale * model.directions_hz[chemical], wide.directions_hz]) / noise
    others = model.own_hz[:-1] / noise
    along = others @ free.T
    explained = (along * np.linalg.solve(np.eye(len(free)) + free @ free.T, along.T).T).sum(1)
    sigmas = np.sqrt(np.maximum((others**2).sum(1) - explained, 0))  # for an equal amount of the other
    shares: Floats = TRACE_SIGMAS / (TRACE_SIGMAS + sigmas)
    shares[chemical] = np.inf
    return shares


@per_candidate
def soon_seen(model: Model, chemical: int) -> Floats:
    """(chemicals,): those fractions in a usual run's light. Large for a faint chemical or a similar one."""
    return _least_seen(model, chemical, TRACE_PHOTONS)


@per_candidate
def scatter_limits(model: Model, chemical: int) -> Floats:
    """(chemicals,): the fraction of each other chemical that this one's own variation hides in any light."""
    return _least_seen(model, chemical, np.inf)


@per_candidate
def trace_limits(model: Model, chemical: int) -> Floats:
    """(chemicals,): the fraction of each other chemical that is still a trace. Infinite for the chemical itself."""
    return np.maximum(soon_seen(model, chemical), TRACE_SHARE)


def hosts_within(
    limits_of: Callable[[Model, int], Floats], model: Model, members: Ints, fractions: Floats, leader: int
) -> Ints:
    """(subsets, draws): the member whose limits the others keep to, the leader if it is one such, or else -1.

    `members` is (subsets, size), and `fractions` (subsets, draws, size).
    """
    there = np.flatnonzero(np.bincount(members.ravel()))
    place = np.searchsorted(there, members)
    limits = np.array([limits_of(model, chemical)[there] for chemical in there.tolist()])
    loads = fractions @ (1 / limits[place[:, None], place[..., None]])
    loads[(loads <= 1) & (members == leader)[:, None]] = 0
    hosts: Ints = np.where(loads.min(2) <= 1, members[np.arange(len(members))[:, None], loads.argmin(2)], -1)
    return hosts
