"""Comparing axes, and checking a client's tables against the channels."""

from collections.abc import Sequence

import numpy as np

from fewphoton.errors import ConflictError, RefusedError
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import Channels


def same_axis(one_cm1: Floats, other_cm1: Floats) -> bool:
    """To within the rounding of a file: a hundredth of a channel."""
    return len(one_cm1) == len(other_cm1) and bool(np.abs(one_cm1 - other_cm1).max() <= np.diff(other_cm1).min() / 100)


def in_words(edges_cm1: Floats) -> str:
    return f"{len(edges_cm1) - 1} channels from {edges_cm1[0]:g} to {edges_cm1[-1]:g} cm-1"


def require_same_channels(measured_on: Channels, of_model: Channels, kind: str) -> None:
    """Refuse to infer a run or a map again under a model that is on other channels."""
    if not same_axis(of_model.edges_cm1, measured_on.edges_cm1):
        raise ConflictError(
            f"The {kind} was measured on {in_words(measured_on.edges_cm1)}, and the model has "
            f"{in_words(of_model.edges_cm1)}. Choose a model on the {kind}'s channels."
        )
    if of_model.excluded != measured_on.excluded:
        raise ConflictError(f"The model excludes other channels than the {kind} did. Choose one with the same.")


def own_masks(rows: Sequence[Sequence[int]], channels: int) -> Bools:
    return as_table(rows, channels, "masks", "one for each channel").astype(bool)


def as_table(rows: Sequence[Sequence[int]], width: int, name: str, meaning: str) -> Ints:
    for index, row in enumerate(rows):
        if len(row) != width:
            raise RefusedError(f"{name}[{index}] has {len(row)} values, and needs {width}: {meaning}.")
    return np.array(rows, dtype=np.int64)
