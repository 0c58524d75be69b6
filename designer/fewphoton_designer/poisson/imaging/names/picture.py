"""The posterior over a map's pixels, kept up to date as counts come in."""

import numpy as np

from fewphoton_designer.arrays import Ints, Singles
from fewphoton_designer.poisson.imaging.mapper import MapProblem
from fewphoton_designer.poisson.imaging.names import choosing, evidence, learning
from fewphoton_designer.poisson.imaging.names.field import Field, put_rows
from fewphoton_designer.poisson.imaging.names.palette import Palette
from fewphoton_designer.poisson.imaging.names.regions import RegionCheck, Regions
from fewphoton_designer.poisson.imaging.pixels import Pixels, states_of
from fewphoton_designer.poisson.imaging.tally import Tally
from fewphoton_designer.poisson.threads import each_of

# Beside the chemicals' priors, which sum to 1.
DARK_PRIOR, GLOW_PRIOR, STRANGER_PRIOR = 0.03, 0.01, 0.03
UNCHECKED = 0.2  # the chance of a stranger, in a picture from before any check
RELEARN_GROWTH = 1.9  # of the counts, after which every pixel is weighed again
FIRST_LESSONS = 4
ROUNDS = 2  # of belief propagation, after each pass
MOST_STRANGERS = 6
MOST_TRIED = 6  # regions at a time
SAME_STRANGER = 0.5  # the distance within which another grain is taken for one that is known
ADOPT_FROM = 0.99  # the chance that a region is a plain stranger
LEAST_DISTANCE = 0.25  # from a chemical, for single pixels to tell a glow or a stranger from it


class Picture:
    def __init__(self, problem: MapProblem, tally: Tally) -> None:
        self._criteria, self._tally, self._grid = problem.criteria, tally, problem.clock.grid
        self.palette = Palette(problem)
        self.field = Field(self._grid, np.append(problem.model.priors, [DARK_PRIOR, GLOW_PRIOR]))
        self._check = RegionCheck(self._grid, tally, self.palette, problem.criteria.confidence)
        self._log_rates, self._expected = np.zeros((2, self._grid.size, self.palette.entries), np.float32)
        self._around_hz = np.zeros(0, np.float32)  # for each exposure that has been weighed
        self._learned_counts, self.nat_s = 0.0, choosing.nat_s(self.palette)
        self._regions: Regions | None = None
        self._stranger = np.full(self._grid.size, 0 if problem.criteria.closed_set else UNCHECKED, np.float32)

    @property
    def belief(self) -> Singles:
        """(pixels, entries)."""
        return self.field.belief[:-1]

    def update(self) -> None:
        """Take in the tally's new exposures."""
        tally, weighed = self._tally, len(self._around_hz)
        if weighed == len(tally.pixel):
            return None
        self._around_hz, counts = np.pad(self._around_hz, (0, len(tally.pixel) - weighed)), tally.pixel_counts.sum()
        if counts <= RELEARN_GROWTH * self._learned_counts:
            return self._weigh(weighed)
        is_new = counts > 10 * self._learned_counts and not (weighed and tally.pixel_s.all())
        if is_new:
            learning.first_guess(tally, self.palette, self.field)
        for _ in range(FIRST_LESSONS if is_new else 1):
            if is_new:
                self._weigh()
            self._learn()
        self._learned_counts = counts
        return self._weigh()

    def _learn(self) -> None:
        palette, field = self.palette, self.field
        if learning.light_counts(self._tally, palette):
            learning.learn(self._tally, palette, field)
        for entry in range(palette.glow, palette.entries):
            distances = palette.distances(palette.light_hz[:, entry])[: palette.chemicals]
            if distances.min() < LEAST_DISTANCE:  # such as water, which is all glow
                field.priors[entry] = 0

    def _weigh(self, since: int = 0) -> None:
        """The tally's exposures from this one on. The spill into earlier ones stays as it seemed then."""
        field, batches = self.field, evidence.Batches(self._tally, since, self.palette.entries)
        if not since:  # as after every change to the palette
            self.nat_s = choosing.nat_s(self.palette)
            self._log_rates, self._expected = np.zeros((2, self._grid.size, self.palette.entries), np.float32)
        each_of(lambda part: self._add_to_sums(batches.exposed(*part)), batches.parts)
        # Only now may beliefs change, since the spill was worked out from them.
        moved = each_of(self._take_in, field.in_parts(batches.pixels))
        field.spread(self._grid.widened(np.concatenate(moved) if since else batches.pixels), ROUNDS)
        self._regions = None

    def _add_to_sums(self, exposed: evidence.Exposed) -> None:
        tally, palette, pixels = self._tally, self.palette, exposed.pixels
        around_hz = evidence.spilled_hz(tally, palette, exposed, self.field.around(pixels))
        sums = evidence.sums_of(tally, palette, exposed, around_hz, palette.spill)
        put_rows(self._log_rates, pixels, self._log_rates.take(pixels, 0) + sums.log_rates)
        put_rows(self._expected, pixels, self._expected.take(pixels, 0) + sums.expected)
        self._around_hz[exposed.exposures] = around_hz

    def _take_in(self, pixels: Ints) -> Ints:
        log_rates, expected = self._log_rates.take(pixels, 0), self._expected.take(pixels, 0)
        sums = evidence.Sums(self._tally.pixel_counts[pixels], log_rates, expected)
        return self.field.take_in(pixels, evidence.likelihoods(sums, self.palette))

    def _brightness(self, entries: Ints) -> Singles:
        """(pixels,): of each as this entry, against the entry's mean."""
        shape = self.palette.shapes[entries]
        expected = self._expected[np.arange(len(entries)), entries]
        return np.asarray((self._tally.pixel_counts + shape) / (expected + shape), np.float32)

    def regions(self) -> Regions:
        """A plain stranger joins the palette, so that its pixels, here and elsewhere, are found one by one."""
        while self._regions is None:
            labels = self.belief.argmax(1)
            self._regions = found = self._check(labels, self._brightness(labels), self._around_hz)
            plain = np.flatnonzero(found.is_plain > ADOPT_FROM)
            tried = plain[np.argsort(-found.exposure_s[plain])][:MOST_TRIED]
            if any([self._adopt(np.flatnonzero(found.of_pixel == each), found.entry[each]) for each in tried]):  # noqa: C419
                self._weigh()
        self._stranger = self._regions.stranger[self._regions.of_pixel].astype(np.float32)
        return self._regions

    def _adopt(self, pixels: Ints, taken_for: int) -> bool:
        tally, palette, field = self._tally, self.palette, self.field
        if palette.entries - palette.first_stranger >= MOST_STRANGERS:
            return False
        exposed, entry = evidence.exposures_of(tally, pixels), palette.entries
        around_hz = self._around_hz[exposed.exposures]
        sums = evidence.sums_of(tally, palette, exposed, around_hz, palette.spill)
        chances = np.tile(np.arange(entry) == taken_for, (len(pixels), 1)).astype(np.float32)
        seen_hz, weights = learning.seen_rates(tally, palette, exposed, sums, around_hz, chances)
        stranger_hz = palette.stranger_hz(seen_hz[:, taken_for], weights[:, taken_for])
        distances = palette.distances(stranger_hz)
        if (
            distances[: palette.first_stranger].min() < LEAST_DISTANCE
            or (distances[palette.first_stranger :] < SAME_STRANGER).any()
        ):
            return False
        palette.add(stranger_hz)
        field.add_entry(STRANGER_PRIOR)
        field.belief[pixels] = np.arange(entry + 1) == entry
        return True

    def chances(self) -> tuple[Ints, Singles, Singles, Singles]:
        """Each pixel's best match, and its chances of that, of being empty and of being a known stranger."""
        belief, palette = self.belief, self.palette
        best = belief[:, : palette.chemicals].argmax(1)
        empty, unknown = belief[:, palette.dark] + belief[:, palette.glow], belief[:, palette.first_stranger :].sum(1)
        return best, belief[np.arange(len(best)), best], empty, unknown

    def pixels(self) -> Pixels:
        """As of the last update, and of the last check of the regions."""
        best, named, empty, unknown = self.chances()
        labels, believed = self.belief.argmax(1), ~self._tally.saturated
        stranger = self._stranger * (labels != self.palette.dark) * (labels < self.palette.first_stranger)
        named, empty, unknown = named * (1 - stranger), empty * (1 - stranger), unknown + (1 - unknown) * stranger
        state, confidence = states_of(named * believed, empty * believed, unknown * believed, self._criteria.confidence)
        brightness_hz = self._brightness(labels) * self.palette.light_hz[-1, labels].astype(np.float32)
        return Pixels(state, best.astype(np.int16), confidence, brightness_hz)
