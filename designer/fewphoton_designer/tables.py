"""What the Gaussian design and the independence analysis both ask of their input and their installation."""

from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Floats
from fewphoton_designer.errors import InputError


def as_table(values: ArrayLike, name: str) -> Floats:
    """A finite matrix with one observation a row. A vector becomes one column."""
    try:
        table = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be numbers, in rows of equal length.") from error
    if table.ndim not in (1, 2) or not table.size:
        raise InputError(f"The {name} must be a table with at least one row and column, not of shape {table.shape}.")
    table = table.reshape(len(table), -1)
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0] + 1
        raise InputError(f"Row {row}, column {column} of the {name} is missing or not finite. Fill or drop that row.")
    return table


def scikit_learn(module: str) -> ModuleType:
    try:
        return import_module(f"sklearn.{module}")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError('This needs scikit-learn. Install it with: pip install ".[analysis]"') from error
