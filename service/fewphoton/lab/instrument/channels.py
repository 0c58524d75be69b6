"""Comparing axes, and checking a client's tables against the channels."""

from collections.abc import Sequence

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton_designer.arrays import Bools, Floats, Ints


def same_axis(one_cm1: Floats, other_cm1: Floats) -> bool:
    """To within the rounding of a file: a hundredth of a channel."""
    return len(one_cm1) == len(other_cm1) and bool(np.abs(one_cm1 - other_cm1).max() <= np.diff(other_cm1).min() / 100)


def in_words(edges_cm1: Floats) -> str:
    return f"{len(edges_cm1) - 1} channels from {edges_cm1[0]:g} to {edges_cm1[-1]:g} cm-1"


def own_masks(rows: Sequence[Sequence[int]], channels: int) -> Bools:
    return as_table(rows, channels, "masks", "one for each channel").astype(bool)


def as_table(rows: Sequence[Sequence[int]], width: int, name: str, meaning: str) -> Ints:
    for index, row in enumerate(rows):
        if len(row) != width:
            raise RefusedError(f"{name}[{index}] has {len(row)} values, and needs {width}: {meaning}.")
    return np.array(rows, dtype=np.int64)
