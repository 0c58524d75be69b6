"""The exposures that check regions for strangers: each chemical's own checking masks, dealt out among the pixels."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.imaging.mapper import MapProblem
from fewphoton_designer.poisson.imaging.names.picture import Picture
from fewphoton_designer.poisson.imaging.passes import Budget, Pass, joined

# Set by trial on the foreign grains of `tests.benchmarks.maps`.
STEP = 0.08  # of the chemical's checking plan
GROWTH = 0.9  # of what a region has had
PATIENCE = 4.0  # plans
LEAST_OPEN = 1e-3  # of the pixels; for fewer, whole frames are not worth their time
LEAST_DWELL = 0.3  # of the mean, for a mask to be played


def _counted_up(lengths: Ints) -> Ints:
    """0, 1, … for each length in turn."""
    return np.asarray(np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths))


class Checking:
    def __init__(self, problem: MapProblem, picture: Picture) -> None:
        self._masks, self._clock, self._picture = len(problem.masks), problem.clock, picture
        self._spent_s = np.zeros(problem.clock.grid.size)

    def _plan(self, design: Design, entry: int) -> tuple[Ints, Floats]:
        """Masks, and their dwells on this map. A glow borrows the commonest chemical's."""
        palette = self._picture.palette
        chemical = entry if entry < palette.chemicals else int(palette.shares[: palette.chemicals].argmax())
        masks, dwell_s = design.check_masks[chemical], design.check_dwell_s[chemical]
        if not len(masks) or masks.max() >= self._masks:
            masks, dwell_s = np.arange(len(design.dwell_s))[: self._masks], design.dwell_s[: self._masks]
        useful = dwell_s > LEAST_DWELL * dwell_s.mean()
        # The evidence comes from the bands, and the noise from all of the light.
        noise = palette.light_hz[-1, chemical] / palette.model.mean_hz[chemical].sum()
        return masks[useful], dwell_s[useful] * noise / palette.brightness[chemical] ** 2

    def frames(self, design: Design, allowed: float, left: Budget) -> Pass | None:
        """For a scanner that gives nothing less: the plans of the chemicals with open regions, for a typical one."""
        found, wanted_s = self._picture.regions(), np.zeros(self._masks)
        is_open = found.is_open(allowed)
        size, spent_s = np.bincount(found.of_pixel), np.bincount(found.of_pixel, self._spent_s)
        for entry in np.unique(found.entry[is_open]).tolist():
            masks, plan_s = self._plan(design, entry)
            regions = np.flatnonzero((found.entry == entry) & is_open & (spent_s < PATIENCE * plan_s.sum()))
            if size[regions].sum() > LEAST_OPEN * size.sum():
                length_s = np.maximum(STEP * plan_s.sum(), GROWTH * spent_s[regions])
                pixel_s = length_s.sum() / size[regions].sum()
                np.add.at(wanted_s, masks, plan_s / plan_s.sum() * pixel_s)
                self._spent_s[found.entry[found.of_pixel] == entry] += pixel_s
        masks = np.flatnonzero(wanted_s)
        return self._clock.frames_within(masks, wanted_s[masks], left) if len(masks) else None

    def visits(self, design: Design, is_sure: Bools, allowed: float, passes: int) -> Pass:
        """For the sure pixels of each open region."""
        found, clock = self._picture.regions(), self._clock
        is_open = found.is_open(allowed)
        pixels = np.flatnonzero(is_open[found.of_pixel] & is_sure)
        pixels = pixels[np.argsort(found.of_pixel[pixels] + np.random.default_rng(passes).random(len(pixels)))]
        size, spent_s = (
            np.bincount(found.of_pixel[pixels], minlength=len(is_open)),
            np.bincount(found.of_pixel, self._spent_s),
        )
        first, parts = np.cumsum(size) - size, []
        for entry in np.unique(found.entry[size > 0]).tolist():
            masks, plan_s = self._plan(design, entry)
            patience_s = PATIENCE * max(plan_s.sum(), len(masks) * clock.timing.min_dwell_s)
            regions = np.flatnonzero((found.entry == entry) & (size > 0) & (spent_s < patience_s))
            paying_s = np.sqrt(len(masks) * clock.stop_s * 4 * STEP * plan_s.sum())
            length_s = np.maximum(max(STEP * plan_s.sum(), paying_s), GROWTH * spent_s[regions])
            visits = np.minimum(size[regions], length_s / max(clock.timing.min_dwell_s, 4 * clock.stop_s))
            rounds = np.maximum(visits // len(masks), 1).astype(int)
            region, turn = regions.repeat(rounds * len(masks)), _counted_up(rounds * len(masks))
            place = turn // len(masks) if clock.moves_slowly else turn
            dwell_s = (length_s / rounds).repeat(rounds * len(masks)) * (plan_s / plan_s.sum())[turn % len(masks)]
            parts.append(Pass(pixels[first[region] + place % size[region]], masks[turn % len(masks)], dwell_s))
        checks = joined(parts)
        np.add.at(self._spent_s, checks.pixel, np.maximum(checks.dwell_s, clock.timing.min_dwell_s))
        return checks
