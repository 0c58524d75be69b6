"""Which rows of a long table, with one point a row, belong to which spectrum."""

from collections.abc import Iterator

import numpy as np

from fewphoton.formats.axes import disorder
from fewphoton.formats.spectra import EXPORT_AGAIN, MAX_SPECTRA, Floats, Indices, Refusal, label_key, limit
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import X_ALONE, axis_rank, coordinate_columns, is_key, is_remark


def keys_of(
    grid: Grid,
    body: range,
    block: Floats,
    headings: list[str],
    unused: list[int],
    x_column: int,
    label_column: int | None,
) -> list[Floats]:
    """The columns that tell its spectra apart, with a number for each text."""
    # LightField's "Column" is the pixel.
    spare = [c for c in unused if axis_rank(headings[c]) in (None, X_ALONE) and headings[c] != "Column"]
    stage = coordinate_columns(headings, unused)
    keys = [block[:, c] for c in spare if c < x_column or is_key(headings[c]) or c in stage]
    worded = np.flatnonzero(grid.text_counts(body, len(headings)) == len(body)).tolist()
    keys += [_codes(grid.labels(body, c)) for c in worded if c != label_column and not is_remark(headings[c])]
    keys = [key for key in keys if len(np.unique(key)) < len(key)]  # A row number is no key.
    return keys if label_column is None else [*keys, _codes(grid.labels(body, label_column))]


def _codes(labels: list[str]) -> Floats:
    keys: dict[str, int] = {}
    codes = {label: keys.setdefault(label_key(label), len(keys)) for label in dict.fromkeys(labels)}
    return np.array([codes[label] for label in labels], float)


def groups_of(x: Floats, keys: list[Floats], lines: Indices) -> Iterator[Indices]:
    """The rows of each spectrum of a long table, in the order in which the spectra begin."""
    keys = [np.nan_to_num(key) for key in keys]
    order = np.lexsort(keys) if keys else np.arange(len(x))
    changes = np.flatnonzero(np.any([np.diff(key[order]) != 0 for key in keys], axis=0)) + 1 if keys else np.arange(0)
    limit(len(changes), MAX_SPECTRA, "spectra")
    groups: list[Indices] = []
    for rows in np.split(order, changes):
        groups += _replicates(x, rows)
        limit(len(groups), MAX_SPECTRA, "spectra")
    groups.sort(key=lambda rows: rows[0])
    *others, last = groups
    if others and len(last) < len(others[0]) and last[-1] == len(x) - 1:
        shared = all(np.array_equal(x[rows], x[others[0]]) for rows in others)
        if shared and np.array_equal(x[last], x[others[0]][: len(last)]):
            cause = f"the last spectrum ends after {len(last)} of {len(others[0])} points."
            raise Refusal(f"{cause} {EXPORT_AGAIN}", lines[-1])
    yield from groups


def _replicates(x: Floats, rows: Indices) -> list[Indices]:
    """Split rows that go over one axis several times. Other disorder is left for the axis check to refuse."""
    own = x[rows]
    starts = np.flatnonzero(own == own[0])
    if disorder(own) is None or len(starts) < 2:
        return [rows]
    if starts[1] > 1 and np.array_equal(own, np.resize(own[: starts[1]], len(own))):
        return np.split(rows, starts[1:])
    copies = len(starts)  # Sorted by x, as a melted table is.
    return [rows[i::copies] for i in range(copies)] if np.array_equal(own, own[::copies].repeat(copies)) else [rows]
