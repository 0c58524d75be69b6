"""Named columns of numbers, such as concentrations."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fewphoton import limits
from fewphoton.formats.labels import is_anonymous, tidy
from fewphoton.formats.spectra import Floats, Known, Refusal, label_key, limit
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import axis_rank, label_rank
from fewphoton.formats.text import number

_MOST_QUOTED = 3
_BRACKETS = str.maketrans("（）［］％", "()[]%")


def is_property(heading: str) -> bool:
    """Whether a column of numbers with this heading says something of its samples, and does not just count them."""
    counts = re.fullmatch(r"(?:index|idx|id|no|nr|number|row)\W*", heading, re.I) or is_anonymous(heading)
    return not counts and axis_rank(heading) is None and label_rank(heading) is None


def _name_and_unit(heading: str) -> tuple[str, str]:
    """From "API (% w/w)", "glucose [mg/mL]", "water / ppm" or "Fat %"."""
    match = re.fullmatch(
        r"(.+?)(?: ?\(([^()]+)\)| ?\[(.+)\]| / (.+)|[ ,_]*(%.*))", heading := tidy(heading.translate(_BRACKETS))
    )
    return (match[1], match[match.lastindex or 0].strip()) if match else (heading, "")


def _column(grid: Grid, body: range, block: Floats, column: int) -> tuple[Floats, bool, list[str]]:
    """Its numbers, whether they had per cent signs, and the texts that are no number."""
    values, texts, signed = block[:, column].copy(), [], np.zeros(len(body), bool)
    for place in np.flatnonzero(np.isnan(values)).tolist():
        text = grid.texts(body[place]).get(column, "")
        if (value := number(text.removesuffix("%").strip(), grid.decimal_mark)) is None:
            texts.append(text)
        elif not math.isnan(value):
            values[place], signed[place] = value, True
    if signed.any() and (bare := np.flatnonzero(np.nan_to_num(values * ~signed))).size:
        cause = f"in column {column + 1}, this number lacks the per cent sign that others have."
        raise Refusal(f"{cause} Write them all alike.", grid.lines[body[bare[0]]])
    return np.where(np.isfinite(values), values, np.nan), bool(signed.any()), texts


def read_properties(
    grid: Grid, body: range, block: Floats, headings: Sequence[str], columns: Sequence[int]
) -> tuple[list[tuple[Known, ...]], list[int], list[str]]:
    """Each row's, the columns that they came from, and notes. A column that is mostly text is none."""
    found: list[list[Known]] = [[] for _ in body]
    taken, notes = dict[str, int](), []
    for column in (each for each in columns if is_property(headings[each])):
        values, is_percent, texts = _column(grid, body, block, column)
        if len(texts) >= np.count_nonzero(~np.isnan(values)):
            continue
        name, unit = _name_and_unit(headings[column])
        if label_key(name) in taken:  # the same in another unit
            name = tidy(headings[column])
        if label_key(name) in taken:
            raise Refusal(f"two columns are headed {name!r}. Rename one.", grid.lines[body.start - 1])
        taken[label_key(name)] = column
        limit(len(taken), limits.PROPERTIES, "named columns of numbers")
        for place in np.flatnonzero(~np.isnan(values)).tolist():
            found[place].append(Known(name, unit or "%" * is_percent, float(values[place])))
        notes.append(f"Column {column + 1} is kept as the property {name!r}.")
        if texts:
            quoted = ", ".join(repr(text[:20]) for text in list(dict.fromkeys(texts))[:_MOST_QUOTED])
            notes.append(f"{name} has no value where its cell is not a number, as in {quoted}.")
    return list(map(tuple, found)), list(taken.values()), notes
