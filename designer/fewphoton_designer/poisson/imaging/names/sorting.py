"""The passes that settle which entry each pixel is: visits to single pixels, or sweeps of whole lines."""

import numpy as np
from scipy.special import logit

from fewphoton_designer.arrays import Bools, Floats, Ints, Singles
from fewphoton_designer.poisson.imaging.names import choosing
from fewphoton_designer.poisson.imaging.names.picture import Picture
from fewphoton_designer.poisson.imaging.passes import Budget, Clock, Pass, joined
from fewphoton_designer.poisson.imaging.tally import Tally

# Set by trial for the fewest photons and the shortest clock times in `tests.benchmarks.maps`.
SCOUT_NATS = 15.0
STEP_NATS = 0.3
STEP_SHARE = 0.35  # of the evidence that a pixel still needs
LEAST_GROWTH = 0.03  # of a pixel's exposure so far
GROWTH_A_PASS = 0.006  # more with each, so that the hardest pixels end in time
PATIENCE_NATS = 300.0  # a pixel is given up once a typical one would have earned this
SHARED_MASKS = 5
ANSWER_NATS = 100.0
SWEEP_NATS = 5.0
SWEEP_GROWTH = 0.8
FRAME_GROWTH = 0.5
SWEEP_OVERHEADS = 3.3
VISITS_A_PIXEL = 1.5
SETTLING_POWER = 0.5  # of the doubt that a sweep leaves, which is about the share of pixels still unsure


def scouting(picture: Picture, pixels: Ints, exposure_s: float) -> Pass:
    """Each of these pixels, through masks that would sort the whole library."""
    priors, dwell_s = picture.field.priors[None].astype(float), exposure_s / SHARED_MASKS
    masks = choosing.SharedMasks(priors, np.ones(1), picture.palette, exposure_s, SHARED_MASKS).masks
    return Pass(pixels.repeat(len(masks)), np.tile(masks, len(pixels)), np.full(len(masks) * len(pixels), dwell_s))


class Sorting:
    """Of the pixels that are `unsure`, whose `doubt` is to fall to what is `allowed`."""

    def __init__(
        self, picture: Picture, tally: Tally, clock: Clock, unsure: Ints, doubt: Singles, allowed: float
    ) -> None:
        self._picture, self._tally, self._clock, self._unsure = picture, tally, clock, unsure
        self._groups = groups = choosing.grouped(picture.belief.take(unsure, 0), picture.palette)
        self._nats_hz = groups.nats_hz.max(1)[groups.of_pixel]
        self._to_go = logit(np.minimum(doubt, 0.9)) - logit(allowed) + 0.5
        self._is_open = (groups.chances.max(1) < 0.5)[groups.of_pixel]  # it has no leader to confirm

    def _shared_masks(self, exposure_s: float, among: Bools | slice = slice(None)) -> choosing.SharedMasks:
        """Shaped for a whole answer at least. For less light the easy pairs would get all of the masks."""
        groups, exposure_s = self._groups, max(exposure_s, ANSWER_NATS * self._picture.nat_s)
        size = np.bincount(groups.of_pixel[among], minlength=len(groups.chances)).astype(float)
        return choosing.SharedMasks(groups.chances, size, self._picture.palette, exposure_s, SHARED_MASKS)

    def _dwell_s(self, passes: int) -> Floats:
        clock, needed_s = self._clock, self._to_go / self._nats_hz
        step_s = np.maximum(STEP_NATS / self._nats_hz, STEP_SHARE * needed_s * ~self._is_open)
        growth_s = (LEAST_GROWTH + GROWTH_A_PASS * passes) * self._tally.pixel_s[self._unsure]
        # A longer visit makes another less likely, which is worth more the more a visit costs.
        overhead_s = clock.stop_s + clock.timing.round_trip_s / len(self._unsure)
        paying_s = np.minimum(np.sqrt(overhead_s * needed_s), 8 * needed_s)
        return np.asarray(np.max([step_s, growth_s, paying_s], axis=0).clip(min=clock.timing.min_dwell_s))

    def visits(self, passes: int) -> Pass:
        """Each pixel with the mask that suits it, or with several where the visit is a long one."""
        clock, groups, unsure, is_open = self._clock, self._groups, self._unsure, self._is_open
        palette, dwell_s, best = self._picture.palette, self._dwell_s(passes), groups.nats_hz.argmax(1)
        hopeful = self._to_go / self._nats_hz < PATIENCE_NATS * self._picture.nat_s
        many = hopeful & is_open & (dwell_s * self._nats_hz > 4 * STEP_NATS) & clock.moves_slowly
        rates_hz = (groups.chances * choosing.expected_rates_hz(palette)[best]).sum(1)[groups.of_pixel]
        two = hopeful & ~many & (dwell_s * rates_hz + self._tally.pixel_counts[unsure] / 4 > palette.shape)
        mask, other = best[groups.of_pixel], choosing.opposite_masks(groups, palette, best)[groups.of_pixel]
        if is_open.mean() > 0.5:  # neighbours take different masks, so that between them they see every difference
            shared = self._shared_masks(0, is_open).masks
            row, column = np.divmod(unsure, clock.grid.columns)
            mask = np.where(is_open, shared[(2 * row + column + 2 * passes) % SHARED_MASKS], mask)
        parts = [Pass(unsure, mask, dwell_s / (1 + two))[hopeful & ~many], Pass(unsure, other, dwell_s / 2)[two]]
        if many.any():
            for each in self._shared_masks(float(np.median(dwell_s[many])), many).masks:
                parts.append(Pass(unsure, np.full(len(unsure), each), dwell_s / SHARED_MASKS)[many])
        return joined(parts)

    def frames(self, left: Budget) -> Pass | None:
        """For a scanner that gives nothing less. Every pixel gets what the unsure ones need."""
        masks, repeats = np.unique(self._shared_masks(0).masks, return_counts=True)
        exposure_s = max(SWEEP_NATS * self._picture.nat_s, FRAME_GROWTH * self._tally.pixel_s.mean())
        return self._clock.frames_within(masks, repeats * exposure_s / SHARED_MASKS, left)

    def sweeps(self, passes: int, left: Budget) -> Pass | None:
        """Their lines with a few masks, if that settles them sooner than visits would."""
        clock, shortest_s = self._clock, self._clock.scanner.min_sweep_dwell_s
        if shortest_s is None:
            return None
        lines = np.flatnonzero(np.bincount(self._unsure // clock.grid.columns))
        pixels, needed_s, nat = len(lines) * clock.grid.columns, self._to_go / self._nats_hz, self._picture.nat_s
        visit_s = np.maximum(np.minimum(needed_s, 20 * np.median(needed_s)), clock.timing.min_dwell_s)
        by_visits_s = (visit_s + VISITS_A_PIXEL * (clock.stop_s + clock.timing.entry_cost_s)).sum()
        shared = self._shared_masks(0)
        masks, repeats = np.unique(shared.masks, return_counts=True)
        overhead_s = clock.timing.round_trip_s + len(masks) * (
            pixels * clock.sweep_s
            + clock.timing.switch_time_s * len(lines) * (clock.scanner.flyback_s < clock.timing.switch_time_s)
        )
        room_s = min(left.exposure_s, left.clock_s - overhead_s) / pixels * (1 - 1e-6)
        # No longer than is sure to be needed: the next pass can judge the rest from what this one shows.
        longest_s = max(
            SWEEP_NATS * nat, SWEEP_GROWTH * np.median(self._tally.pixel_s), SWEEP_OVERHEADS * overhead_s / pixels
        )
        least_s = SHARED_MASKS * shortest_s
        if room_s < least_s:
            return None
        exposures_s = np.geomspace(least_s, max(room_s if room_s < 2 * longest_s else longest_s, least_s), 24)
        savings_s = (
            by_visits_s * (1 - shared.doubt_left(exposures_s) ** SETTLING_POWER) - overhead_s - pixels * exposures_s
        )
        if savings_s.max() <= 0:
            return None
        turns = slice(None, None, -1 if passes % 2 else 1)
        return clock.sweeps(lines, masks[turns], repeats[turns] * exposures_s[savings_s.argmax()] / SHARED_MASKS)
