"""Substances that are not in the library, as random distortions of those that are.

Each chemical has three kinds beside it. A *relative* differs as its homologues do, in the heights and places of
some bands; it is the hardest to rule out, so it sets the photons that checking takes. A *cousin* differs several
times as much, or is seen through other optics. An *alien* has bands anywhere.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.model.misfit import Misfit
from fewphoton_designer.poisson.model.prior import (
    LIBRARY_KINDS,
    TAIL_SHARES,
    TAIL_WEIGHTS,
    Model,
    per_candidate,
)

# The numbers here were set by trial on the left-out chemicals of `tests.benchmarks.trust`: few may get a name,
# and library samples should take few photons.
COUSIN_SCALE = 2.5
# Rows: relatives, whose samples vary as much as the chemical's own; cousins; aliens.
# Columns: the variances of the chemical's two misfits, a relative's difference, other optics, and bands anywhere.
STRANGER_SHARES = np.array(
    [
        *([*own, 1, 0, 0] for own in TAIL_SHARES),
        [*TAIL_SHARES[-1], COUSIN_SCALE**2, 1, 0],
        [*TAIL_SHARES[-1], COUSIN_SCALE**2, 1, 1],
    ]
)
STRANGER_WEIGHTS = np.array([*(0.1 * TAIL_WEIGHTS), 0.1, 0.1])  # the library has the rest of the prior
FOREIGN_WEIGHT = 0.05
# An impurity has few bands, so finding none in one part of the spectrum says little of the others. With this
# many, each is likely enough that it must be looked at for the default confidence.
FOREIGN_REGIONS = 6
SILENT_CM1 = (1800.0, 2750.0)  # few substances have bands here, so finding none says nothing
FOREIGN_CONTRAST = 2.0  # a spectrum's standard deviation over its mean, about as in the measured libraries
# Through wide masks a foreign substance also passes for fluorescence. So a sample that has more of that than the
# library's spectrum had must show that it is smooth: somewhat from the first share more light, fully from the second.
SUSPECT_GLOW_SHARES = (0.25, 0.5)
HIDDEN_FOREIGN_SHARE = 0.7
RELATIVE_DISTANCE = 0.46  # root mean square relative change of the bands, weighted by their light
NEW_BANDS_DISTANCE = 0.8  # the same for a chemical that is known by its lack of bands
# Only crowded spectra have close relatives: among 87 measured ones, none whose light spreads over less than 330 cm-1
# has a neighbour within 0.7.
CROWDED_CM1 = 1000.0
SPARSE_POWER = 0.55
MOST_SPARSE = 1.7
CLOSE_FAMILY_POWER = 0.6
NEIGHBOURS = 4
NEAR_DISTANCE = 1.0  # neighbours that are much further off say nothing of where relatives differ
PROFILE_SHARE = 0.6
BEYOND_SCATTER = 5.0  # times the replicates' scatter; a nearer substance passes for one more sample
LEAST_BAND_SHARE = 0.05
VALLEY_SHARE = 0.1  # of the mean band, which is how much a relative may have where the chemical has none
COUSIN_THROUGHPUT_SD = 0.3
ALIEN_SD = 1.5
PROFILE_WIDTH_CM1 = 25.0


def _where_neighbours_differ(model: Model, candidate: int, bands_hz: Floats, floor_hz: Floats) -> tuple[Floats, float]:
    """A distribution over the channels, which sums to less than one if no neighbour is near; and how near one is."""
    others = np.delete(bands_hz[:-1], candidate, axis=0) if candidate < len(model.chemicals) else bands_hz[:-1]
    others = others / (others.sum(1, keepdims=True) + 1e-300) * bands_hz[candidate].sum()
    # Differences of roots, so that a neighbour's band where this chemical is dark does not outweigh all else.
    squares = (
        4
        * (np.sqrt(others + floor_hz) - np.sqrt(bands_hz[candidate] + floor_hz)) ** 2
        / (bands_hz[candidate] + floor_hz).sum()
    )
    # A duplicate's noise is no guide.
    distances = np.sqrt(squares.sum(1)) + np.where(squares.sum(1) < (RELATIVE_DISTANCE / 3) ** 2, 10, 0)
    nearest = np.argsort(distances)[:NEIGHBOURS]
    closeness = (NEAR_DISTANCE / distances[nearest]) ** 4
    profile = closeness / (closeness.sum() + 1) / distances[nearest] ** 2 @ squares[nearest]
    smooth: Floats = gaussian_filter1d(profile, PROFILE_WIDTH_CM1 / np.diff(model.edges_cm1).mean())
    return smooth, float(distances.min(initial=np.inf))


@per_candidate
def relative_difference(model: Model, candidate: int) -> Misfit:
    """How a relative differs from this candidate, at unit brightness."""
    bands_hz = model.bands_hz
    shares = bands_hz.sum(1) / model.own_hz.sum(1)
    # Only bands tell chemicals apart, but one with few has relatives with as many as the library's others.
    share = max(shares[candidate], np.median(shares[:-1]), LEAST_BAND_SHARE)
    distance = RELATIVE_DISTANCE + (NEW_BANDS_DISTANCE - RELATIVE_DISTANCE) * (1 - shares[candidate] / share) ** 2
    floor_hz = (share * model.usable + 1e-9) * model.baseline_hz[candidate]
    floor_hz += VALLEY_SHARE * model.usable * bands_hz[candidate].sum() / model.usable.sum()
    telling_hz = bands_hz[candidate] + floor_hz
    # Relatives differ where the library's own near neighbours do, and somewhat everywhere.
    profile, nearest = _where_neighbours_differ(model, candidate, bands_hz, floor_hz)
    spread_cm1 = np.diff(model.edges_cm1).mean() * telling_hz.sum() ** 2 / (telling_hz**2).sum()
    distance *= np.clip((CROWDED_CM1 / spread_cm1) ** SPARSE_POWER, 1, MOST_SPARSE)
    # A chemical with a close neighbour in the library belongs to a family with more of them.
    distance *= min(nearest / RELATIVE_DISTANCE, 1) ** CLOSE_FAMILY_POWER
    if model.scatter_log_sd:
        # One figure for the library, or a class with wide scatter would be the easiest to name.
        scatter = np.sqrt((model.roughness_hz**2 * bands_hz).sum(1) / ((bands_hz**3).sum(1) + 1e-300))
        distance = np.hypot(distance, BEYOND_SCATTER * np.median(scatter[:-1]))
    profile *= PROFILE_SHARE
    profile += (1 - profile.sum()) * telling_hz / telling_hz.sum()
    return model.rough(distance * np.sqrt(telling_hz * telling_hz.sum() * profile))


@per_candidate
def _misfit_parts(model: Model, candidate: int) -> list[Misfit]:
    """The parts that `STRANGER_SHARES` weighs."""
    own_hz = model.own_hz[candidate]
    throughput = shapes.bernstein(shapes.position(model.edges_cm1, model.usable), 2)
    optics = Misfit(COUSIN_THROUGHPUT_SD * throughput * own_hz, 0 * own_hz, model.bumps)
    anywhere = model.rough(ALIEN_SD * np.hypot(own_hz, 1.5 * own_hz.mean()))
    return [
        model.misfit(candidate),
        model.wide_misfit(candidate),
        relative_difference(model, candidate),
        optics,
        anywhere,
    ]


def foreign_bands(model: Model, light_hz: float) -> Misfit:
    """Those of an unknown substance that adds this much light. Its mean is left to the backgrounds."""
    return model.rough(FOREIGN_CONTRAST * light_hz * model.usable / model.usable.sum())


def foreign_bands_in(model: Model, light_hz: float, region: int, regions: int) -> Misfit:
    """The part of them that lies in one of so many regions."""
    shift_cm1 = centres(model.edges_cm1)
    banded = model.usable & ((shift_cm1 < SILENT_CM1[0]) | (shift_cm1 > SILENT_CM1[1]))
    channels = np.flatnonzero(banded if banded.sum() > model.usable.sum() / 4 else model.usable)
    roughness_hz = np.zeros(model.channels)
    roughness_hz[np.array_split(channels, regions)[region]] = FOREIGN_CONTRAST * light_hz / len(channels)
    return model.rough(roughness_hz)


@cache
def _open_shares(regions: int) -> Floats:
    """(kinds, parts): the library's kinds, those again with each region's foreign bands, and the other strangers."""
    library = np.tile(np.pad(TAIL_SHARES, ((0, 0), (0, 3))), (1 + regions, 1))
    foreign = np.eye(1 + regions)[:, 1:].repeat(LIBRARY_KINDS, axis=0)
    return np.block([[library, foreign], [STRANGER_SHARES, np.zeros((len(STRANGER_SHARES), regions))]])


@dataclass(frozen=True)
class Kinds:
    """The ways in which a sample may be like a candidate: as itself, and as strangers. Aliens come last."""

    closed_set: bool = False
    # With regions, the first strangers are the library kinds with a foreign impurity's bands in each region in turn.
    foreign_regions: int = 0
    foreign_share: float = 0.0  # of the light
    foreign_in: int | None = None  # the one chemical that may have it, or any that seems to glow

    @property
    def foreign(self) -> slice:
        return slice(LIBRARY_KINDS, LIBRARY_KINDS * (1 + self.foreign_regions))

    @cached_property
    def weights(self) -> Floats:
        """(kinds,)."""
        if self.closed_set:
            return TAIL_WEIGHTS
        foreign = np.tile(FOREIGN_WEIGHT * TAIL_WEIGHTS, self.foreign_regions) / max(self.foreign_regions, 1)
        return np.concatenate([TAIL_WEIGHTS * (1 - STRANGER_WEIGHTS.sum()), foreign, STRANGER_WEIGHTS])

    def misfits(self, model: Model, candidate: int) -> tuple[Floats, list[Misfit]]:
        """Independent parts of the misfit, and how much of each one's variance each kind has: (kinds, parts)."""
        if self.closed_set:
            return TAIL_SHARES, [model.misfit(candidate), model.wide_misfit(candidate)]
        light_hz, regions = self.foreign_share * model.own_hz[candidate].sum(), self.foreign_regions
        foreign = (foreign_bands_in(model, light_hz, region, regions) for region in range(regions))
        return _open_shares(regions), [*_misfit_parts(model, candidate), *foreign]


def suspect_glow(model: Model, candidates: Ints, backgrounds: Floats) -> Floats:
    """From 0 to 1 for each candidate, given its backgrounds' amounts at unit brightness."""
    if model.scatter_log_sd:  # dyes and fouling are then expected of the library's own samples
        return np.zeros(len(candidates))
    own_hz, smooth = model.own_hz.sum(1), slice(len(model.backgrounds_hz) - model.blank_count)
    recorded_hz = np.append(model.spectra_hz.sum(1), np.inf)  # with no sample, no glow is suspect
    seen_hz = own_hz[candidates] + backgrounds[:, smooth] @ model.backgrounds_hz[smooth].sum(1)
    suspect: Floats = np.interp(seen_hz / recorded_hz[candidates] - 1, SUSPECT_GLOW_SHARES, (0, 1))
    return suspect
