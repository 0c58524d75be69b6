"""The pixels of a map, which are numbered from 0, row after row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewphoton_designer.arrays import Bools, Ints


@dataclass(frozen=True)
class Grid:
    rows: int
    columns: int

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @cached_property
    def neighbours(self) -> NDArray[np.int32]:
        """(pixels, 4): above, below, left and right. Beyond the edge it is `size`."""
        index = np.pad(np.arange(self.size, dtype=np.int32).reshape(self.rows, -1), 1, constant_values=self.size)
        return np.stack([index[:-2, 1:-1], index[2:, 1:-1], index[1:-1, :-2], index[1:-1, 2:]], axis=-1).reshape(-1, 4)

    @cached_property
    def is_black(self) -> Bools:
        """(pixels,): as on a chessboard."""
        return np.ravel(np.indices((self.rows, self.columns)).sum(0) % 2 == 1)

    def beside(self, pixels: Ints) -> Ints:
        """(pixels, 4): their neighbours, with each pixel itself for those beyond the edge."""
        neighbours = self.neighbours.take(pixels, 0)
        return np.where(neighbours < self.size, neighbours, pixels[:, None])

    def widened(self, pixels: Ints) -> Ints:
        """These and their neighbours, ascending."""
        chosen = np.zeros(self.size + 1, bool)
        chosen[pixels] = chosen[self.neighbours[pixels]] = True
        return np.flatnonzero(chosen[:-1])

    def tiles(self, side: int) -> Ints:
        """(pixels,): the square of this side that each is in."""
        rows, columns = np.arange(self.rows) // side, np.arange(self.columns) // side
        return np.ravel(rows[:, None] * (columns[-1] + 1) + columns)

    def regions(self, labels: Ints) -> Ints:
        """(pixels,): a number for each set of pixels that have one label and touch along their sides."""
        # The graph's nodes are runs along a row, which are far fewer than the pixels.
        image = labels.reshape(self.rows, self.columns)
        starts_run = np.ones(image.shape, bool)
        starts_run[:, 1:] = image[:, 1:] != image[:, :-1]
        run = starts_run.cumsum() - 1
        above = np.flatnonzero((image[1:] == image[:-1]) & (starts_run[1:] | starts_run[:-1]))
        joins = coo_array((np.ones(len(above), bool), (run[above], run[above + self.columns])), (run[-1] + 1,) * 2)
        return np.asarray(connected_components(joins, directed=False)[1][run], np.int64)
