"""Strangers, which are too costly to rule out at each pixel. Touching pixels of one name pool their counts instead.

Each region is checked against substances that are plainly different. Near relatives take far more light, so they are
ruled out for all of a chemical's regions together, and region by region only if that fails.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from fewphoton_designer.arrays import Bools, Floats, Ints, Singles
from fewphoton_designer.poisson.imaging.gaussians import log_densities
from fewphoton_designer.poisson.imaging.grid import Grid
from fewphoton_designer.poisson.imaging.names.palette import Palette
from fewphoton_designer.poisson.imaging.tally import Tally
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, TAIL_WEIGHTS
from fewphoton_designer.poisson.model.strangers import relative_difference
from fewphoton_designer.poisson.threads import THREADS, each_of

# Set by trial on the foreign grains of `tests.benchmarks.maps`.
WHOLE_UP_TO = 100  # pixels; a larger region is cut into tiles, or a foreign grain could hide in it
TILE_SIDE = 12
MOST_MASKS = 18
STRANGER_PRIOR = 0.05
LONE_RELATIVE_PRIOR = 0.001  # where the chemical's other regions are true
NEGLIGIBLE_SHARE = 0.2  # of the doubt that is allowed; a lesser prior is not worth weighing against the counts
RELATIVE_PRIOR = 0.1  # that much of what the map calls a chemical is a relative of it
# A stranger has less light on the chemical's bands, and more elsewhere: this share of it, give or take, is anywhere.
FLAT_SHARE, FLAT_SHARE_SD = 0.35, 0.2
FOREIGN_SHARE = 0.3
BRIGHTNESS_SD = 0.5
BACKGROUND_SDS = (0.01, 0.12)  # of the chemical's light, in most regions and in the wide kind
SPILL_SD = 0.3
EXPOSURES_AT_A_TIME = 2**18  # keeps memory flat
FAINTEST_GLOW = 0.03  # of a typical chemical's light; one that is fainter is as good as dark


@dataclass(frozen=True, eq=False)
class Regions:
    """All but `of_pixel` have one entry a region."""

    of_pixel: Ints
    entry: Ints
    stranger: Floats  # the chance that it is not that entry
    is_plain: Floats  # the chance that it is plainly different
    exposure_s: Floats

    def is_open(self, allowed: float) -> Bools:
        """Whether each one's chance of being a stranger is further than this from 0 and from 1."""
        return (self.stranger > allowed) & (self.stranger < 1 - allowed)


@dataclass(frozen=True, eq=False)
class _Pooled:
    """Each is (regions, masks)."""

    counts: Floats
    exposure_s: Floats  # times the pixels' brightness
    spilled: Floats  # the counts that the neighbours would have sent in that time
    unsure: Floats  # the variance of that exposure, from what is not known of the brightness

    def of(self, regions: Ints) -> "_Pooled":
        return _Pooled(*(values[regions] for values in vars(self).values()))

    def together(self) -> "_Pooled":
        return _Pooled(*(values.sum(0, keepdims=True) for values in vars(self).values()))


def _cut(grid: Grid, labels: Ints) -> Ints:
    whole = grid.regions(labels)
    is_large = np.bincount(whole)[whole] > WHOLE_UP_TO
    return grid.regions(np.where(is_large, labels + (labels.max() + 1) * (1 + grid.tiles(TILE_SIDE)), labels))


class RegionCheck:
    def __init__(self, grid: Grid, tally: Tally, palette: Palette, confidence: float) -> None:
        self._grid, self._tally, self._palette = grid, tally, palette
        self._negligible = NEGLIGIBLE_SHARE * (1 - confidence)
        self._relative_hz = cache(lambda chemical: relative_difference(palette.model, chemical).through(palette.passed))
        self._usual_hz = cache(lambda chemical: palette.model.misfit(chemical).through(palette.passed))

    def __call__(self, labels: Ints, brightness: Singles, around_hz: Singles) -> Regions:
        """For each pixel's entry and brightness, and each exposure's light from the neighbours."""
        palette, of_pixel = self._palette, _cut(self._grid, labels)
        entry = np.zeros(of_pixel.max() + 1, np.int64)
        entry[of_pixel] = labels
        chosen, pooled = self._pooled(of_pixel, labels, brightness, around_hz)
        stranger, is_plain = np.zeros((2, len(entry)))

        def judge(each: int) -> None:
            members = np.flatnonzero(entry == each)
            if each < palette.chemicals:
                stranger[members], is_plain[members] = self._chemical(each, chosen[each], pooled.of(members))
            elif each == palette.glow:
                stranger[members] = is_plain[members] = self._glow(chosen[each], pooled.of(members))

        each_of(judge, np.unique(entry).tolist())
        exposure_s = np.asarray(np.bincount(of_pixel, self._tally.pixel_s), float)
        return Regions(of_pixel, entry, stranger, is_plain, exposure_s)

    def _pooled(self, of_pixel: Ints, labels: Ints, brightness: Singles, around_hz: Singles) -> tuple[Ints, _Pooled]:
        """The masks that each entry has had longest, (entries, masks), and each region's sums through its entry's."""
        tally, palette, regions, masks = self._tally, self._palette, of_pixel.max() + 1, len(self._palette.passed)
        pair = (labels * masks).astype(np.int32).take(tally.pixel) + tally.mask
        lit_s = tally.live_s * brightness.take(tally.pixel)
        used_s = np.bincount(pair, lit_s, palette.entries * masks).reshape(-1, masks)
        chosen = np.argsort(-used_s, axis=1, kind="stable")[:, :MOST_MASKS]
        slots, width = np.full(used_s.shape, chosen.shape[1]), chosen.shape[1] + 1  # the last is for the other masks
        np.put_along_axis(slots, chosen, np.arange(chosen.shape[1]), 1)
        vagueness = (1 / (palette.shape + tally.pixel_counts)).astype(np.float32)

        def sums_of(parts: range) -> Floats:
            sums = np.zeros((4, regions * width))
            for part in (slice(start, start + EXPOSURES_AT_A_TIME) for start in parts):
                pixel, each_s = tally.pixel[part], lit_s[part]
                cell = of_pixel.take(pixel) * width + slots.take(pair[part])
                values = tally.counts[part], each_s, each_s * around_hz[part], vagueness.take(pixel) * each_s**2
                for row, weights in zip(sums, values, strict=True):
                    row += np.bincount(cell, weights, len(row))
            return sums

        starts = range(0, len(pair), EXPOSURES_AT_A_TIME)
        sums = np.sum(each_of(sums_of, [starts[turn::THREADS] for turn in range(THREADS)]), axis=0)
        return chosen, _Pooled(*sums.reshape(4, regions, width)[..., :-1])

    def _log_evidence(self, pooled: _Pooled, light_hz: Floats, *features_hz: Floats) -> Floats:
        """If the regions send this light through their masks, varying by these (masks, features) and in brightness."""
        palette, features = self._palette, np.column_stack([BRIGHTNESS_SD * light_hz, *features_hz])
        own_s, spilled = (1 - palette.spill) * pooled.exposure_s, palette.spill * pooled.spilled
        expected = own_s * light_hz + spilled + pooled.exposure_s * palette.dark_hz
        unlike = palette.spill * (pooled.spilled - pooled.exposure_s * light_hz)
        extra = pooled.unsure * light_hz**2 + (SPILL_SD * unlike) ** 2
        return log_densities(pooled.counts, expected, pooled.exposure_s, features @ features.T, extra)

    def _chemical(self, chemical: int, masks: Ints, pooled: _Pooled) -> tuple[Floats, Floats]:
        palette = self._palette
        light_hz, brightness = palette.light_hz[masks, chemical], palette.brightness[chemical]
        usual_hz, relative_hz = (brightness * each(chemical)[masks] for each in (self._usual_hz, self._relative_hz))
        tight, wide = (
            np.hstack([scale * usual_hz, palette.free_backgrounds_hz(chemical, share)[masks] * size])
            for scale, share, size in zip(TAIL_SCALES, BACKGROUND_SDS, (0.3, 1), strict=True)
        )
        true = np.logaddexp(
            *(
                np.log(weight) + self._log_evidence(pooled, light_hz, kind)
                for weight, kind in zip(TAIL_WEIGHTS, (tight, wide), strict=True)
            )
        )
        total_hz = palette.light_hz[-1, chemical]
        flattened_hz, foreign_hz = (
            total_hz * palette.flat[masks] - light_hz,
            FOREIGN_SHARE * total_hz * palette.foreign[masks],
        )
        plain = self._log_evidence(
            pooled, light_hz + FLAT_SHARE * flattened_hz, FLAT_SHARE_SD * flattened_hz, tight, relative_hz, foreign_hz
        )
        plain_odds = plain - true + np.log(STRANGER_PRIOR)

        # Against the library itself, since what was learned of the chemical came from these very pixels.
        all_of_it, library_hz = (
            pooled.of(np.flatnonzero(plain_odds < 0)).together(),
            palette.as_in_library_hz()[masks, chemical],
        )
        free_hz = palette.free_backgrounds_hz(chemical, BACKGROUND_SDS[1])[masks]
        kinds = [
            (TAIL_SCALES[0] * usual_hz, free_hz),
            (TAIL_SCALES[1] * brightness * palette.misfit_hz(chemical)[masks], free_hz),
        ]
        itself, relative = (
            np.logaddexp(
                *(
                    np.log(weight) + self._log_evidence(all_of_it, library_hz, *kind, *more)
                    for weight, kind in zip(TAIL_WEIGHTS, kinds, strict=True)
                )
            )
            for more in ([], [relative_hz])
        )
        prior = LONE_RELATIVE_PRIOR + expit(relative - itself + np.log(RELATIVE_PRIOR)) / 2
        relative_odds = np.log(prior / (1 - prior))
        if prior[0] > self._negligible:
            relative_odds = relative_odds + self._log_evidence(pooled, light_hz, tight, relative_hz) - true
        return expit(np.logaddexp(plain_odds, relative_odds)), expit(plain_odds - np.logaddexp(0, relative_odds))

    def _glow(self, masks: Ints, pooled: _Pooled) -> Floats:
        """A glow may hide bands."""
        palette = self._palette
        light_hz, total_hz = palette.light_hz[masks, palette.glow], palette.light_hz[-1, palette.glow]
        if total_hz < FAINTEST_GLOW * np.median(palette.light_hz[-1, : palette.chemicals]):
            return np.zeros(len(pooled.counts))
        smooth_hz = np.column_stack(
            [BACKGROUND_SDS[1] * total_hz * palette.backgrounds[masks], 0.02 * total_hz * palette.foreign[masks]]
        )
        banded = self._log_evidence(pooled, light_hz, smooth_hz, FOREIGN_SHARE * total_hz * palette.foreign[masks])
        chance: Floats = expit(banded - self._log_evidence(pooled, light_hz, smooth_hz) + np.log(STRANGER_PRIOR))
        return chance
