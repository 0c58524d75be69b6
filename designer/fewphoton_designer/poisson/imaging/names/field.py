"""Evidence shared among neighbours, by belief propagation.

Each pixel lies in a *grain*, and neighbouring pixels tend to lie in grains of one entry: a Potts prior. But any pixel
may be a speck of anything, so however sure its neighbours are, it takes its own counts to name it.

No entry's grains are favoured, however common. A prior of that kind counts again at every pixel, and smothers the
rarer chemicals.
"""

from functools import partial

import numpy as np

from fewphoton_designer.arrays import Floats, Ints, Singles
from fewphoton_designer.poisson.imaging.grid import Grid
from fewphoton_designer.poisson.threads import each_of

# Far more than real samples have, which makes the passes look for them. Set by trial on `tests.benchmarks.maps`.
SPECK_SHARE = 0.08
GRAIN_SPECKS = 0.02  # the same where a pixel speaks for its grain; more would let a wrong grain explain its counts away
UNCHANGED = 0.97  # the chance that two beliefs agree
FIRST_COUPLING = 15.0
VALUES_AT_A_TIME = 2**16  # pixels times entries; stays in the processor's cache
_FROM_THE_OTHER_SIDE = np.array([1, 0, 3, 2])


def normalised(values: Singles) -> Singles:
    """In place, along the last axis. A product with ones is several times quicker than a sum along a short axis."""
    sums = values.reshape(-1, values.shape[-1]) @ np.ones(values.shape[-1], np.float32)
    values *= (1 / sums).reshape(*values.shape[:-1], 1)
    return values


def put_rows(table: Singles, rows: Ints, values: Singles) -> None:
    """`table[rows] = values`. With each row as one item, that is three times quicker for short rows."""
    row = np.dtype((np.void, table.strides[0]))
    table.view(row).put(rows, np.ascontiguousarray(values, table.dtype).view(row))


class Field:
    """Its arrays have a row for each pixel, and one more that stands for beyond the edge."""

    def __init__(self, grid: Grid, priors: Floats) -> None:
        self.grid, self.coupling = grid, FIRST_COUPLING  # the odds that one neighbour's grain gives to the same entry
        self.priors = normalised(priors.astype(np.float32))  # of a speck; an entry at zero is ruled out
        self.likelihood = np.ones((grid.size + 1, len(priors)), np.float32)
        self.belief = self.likelihood * self.priors
        self._heard = np.zeros((grid.size + 1, 4, len(priors)), np.float32)  # each neighbour's grain, without us

    def add_entry(self, prior: float) -> None:
        self.priors = normalised(np.append(self.priors, np.float32(prior)))
        self.likelihood = np.pad(self.likelihood, ((0, 0), (0, 1)), constant_values=1)
        self.belief, self._heard = np.pad(self.belief, ((0, 0), (0, 1))), np.pad(self._heard, ((0, 0), (0, 0), (0, 1)))

    def in_parts(self, pixels: Ints) -> list[Ints]:
        return np.array_split(pixels, 1 + len(pixels) * len(self.priors) // VALUES_AT_A_TIME)

    def take_in(self, pixels: Ints, likelihood: Singles) -> Ints:
        """Their new likelihoods. Gives those of them that were or are in doubt, whose neighbours should hear of it."""
        before = self.belief.take(pixels, 0)
        after = normalised(before / self.likelihood.take(pixels, 0) * likelihood + np.float32(1e-30))
        put_rows(self.belief, pixels, after)
        put_rows(self.likelihood, pixels, likelihood)
        return pixels.compress(np.einsum("pc,pc->p", before, after) < UNCHANGED)

    def around(self, pixels: Ints) -> Singles:
        """(pixels, entries): the mean of their neighbours' beliefs."""
        above, below, left, right = (self.belief.take(side, 0) for side in self.grid.beside(pixels).T)
        mean: Singles = (above + below + left + right) / 4
        return mean

    def _grains(self, pixels: Ints, coupling: float) -> tuple[Singles, Singles]:
        """Each neighbour's message, (4, pixels, entries), and the prior that they give to the pixel's grain."""
        messages = self._heard.reshape(-1, len(self.priors)).take(4 * pixels + np.arange(4)[:, None], 0)
        messages *= coupling - 1
        messages += 1
        grain = messages[0] * messages[1] * messages[2] * messages[3]
        grain[:, self.priors == 0] = 0
        return messages, normalised(grain)

    def _with_specks(self, grain: Singles) -> Singles:
        prior: Singles = (1 - SPECK_SHARE) * grain + SPECK_SHARE * self.priors
        return prior

    def priors_at(self, pixels: Ints, coupling: float) -> Singles:
        """(pixels, entries): what the rest of the map says of each, at this coupling."""
        return self._with_specks(self._grains(pixels, coupling)[1])

    def spread(self, pixels: Ints, rounds: int) -> None:
        """Bring these pixels' messages and beliefs up to date, as on a chessboard: the white ones, then the black."""
        is_black = self.grid.is_black[pixels]
        halves = [self.in_parts(pixels[~is_black]), self.in_parts(pixels[is_black])]
        for turn, parts in enumerate([*halves * rounds, halves[0]]):
            each_of(partial(self._visit, believe=turn >= 2 * rounds - 1, tell=turn < 2 * rounds), parts)

    def _visit(self, pixels: Ints, believe: bool, tell: bool) -> None:
        (messages, grain), likelihood = self._grains(pixels, self.coupling), self.likelihood.take(pixels, 0)
        if believe:
            put_rows(self.belief, pixels, normalised(self._with_specks(grain) * likelihood))
        if tell:
            grain *= likelihood + GRAIN_SPECKS * (likelihood @ self.priors)[:, None]
            told = normalised(np.divide(grain, messages, out=messages))
            heard = self._heard.reshape(-1, len(self.priors))
            put_rows(heard, (4 * self.grid.neighbours.take(pixels, 0) + _FROM_THE_OTHER_SIDE).T, told)
