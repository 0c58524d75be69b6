"""Tables whose spectra run downwards: x and y, one column a spectrum, or long, with one spectrum after another."""

import re
from bisect import bisect
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fewphoton.formats.axes import MANY_POINTS, Tracer, disorder, is_axis, is_counter
from fewphoton.formats.labels import is_anonymous
from fewphoton.formats.spectra import (
    EXPORT_AGAIN,
    MAX_SPECTRA,
    Floats,
    Found,
    Indices,
    Refusal,
    Trace,
    XUnit,
    label_key,
    limit,
)
from fewphoton.formats.tables.extent import Header, find_body, find_header, with_unfinished_rows
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import (
    X_ALONE,
    axis_rank,
    intensity_rank,
    is_auxiliary,
    is_key,
    is_remark,
    is_statistic,
    label_rank,
    unit_in,
)
from fewphoton.formats.tables.vendors import Preamble
from fewphoton.formats.text import SPACES


def read_columns(grid: Grid) -> Found:
    body = find_body(grid)
    header = find_header(grid, body)
    body = with_unfinished_rows(grid, body, header)
    grid.require_whole_ending(body)
    block = grid.block(body, len(header.headings) if header else 0)
    lines, width = grid.lines[body.start : body.stop], block.shape[1]
    headings = [*(header.headings if header else []), *[""] * width][:width]
    n_texts, n_numbers = grid.text_counts(body, width), np.count_nonzero(~np.isnan(block), axis=0)
    label_column = _label_column(headings, n_texts > len(body) / 2, lines[0])
    numeric = [c for c in range(width) if n_numbers[c] and n_numbers[c] >= n_texts[c] and c != label_column]
    if len(numeric) < 2:
        grid.require_numbers(body, set(range(width)) - {label_column or 0})
        raise Refusal("a spectrum needs a column for its axis and one for its intensities. Export both.", lines[0])
    if not header:
        _require_no_split_decimals(grid, block[:, numeric], lines[0])
    if label_column is not None and len(numeric) > 2 + (not header) and not (header and header.names_an_axis):
        raise Refusal("no axis was found. Put the Raman shifts, in order, in a row above the spectra.", lines[0])
    x_columns = _x_columns(block, headings, numeric)
    if label_column is not None and label_rank(headings[label_column]) is None and headings[label_column]:
        label_column = None if is_axis(block[:, x_columns[0]]) else label_column  # Text that tells nothing apart.
    is_long = label_column is not None or (len(x_columns) == 1 and not is_axis(block[:, x_columns[0]]))
    y_columns = _y_columns(block, headings, numeric, x_columns, is_long)
    if not y_columns or any(axis_rank(heading) is not None for heading in headings[max(numeric) + 1 :][1:]):
        raise Refusal("the intensities are missing, or not below their heading. Export the file again.", lines[0])
    if x_columns[-1] > y_columns[-1] > x_columns[0] or not np.all(np.diff(x_columns) > 1):
        raise Refusal("it is unclear which intensities belong to which axis. Put each after its axis.", lines[0])
    grid.require_numbers(body, x_columns + y_columns)
    grid.require_unsplit_labels(body, headings, label_column)
    _require_even_rows(grid, body, block, header, y_columns)

    labels = None if label_column is None else grid.labels(body, label_column)
    if labels and len(y_columns) > 1 and intensity_rank(headings[y_columns[0]]) is None:
        raise Refusal("several columns could hold the intensities. Head one of them 'intensity'.", lines[0])
    unused = sorted({*numeric} - {*x_columns, *y_columns})
    groups = [np.arange(len(body))]
    if is_long:
        # LightField's "Column" is the pixel.
        spare = [c for c in unused if axis_rank(headings[c]) in (None, X_ALONE) and headings[c] != "Column"]
        keys = [block[:, c] for c in spare if c < x_columns[0] or is_key(headings[c])]
        worded = [c for c in range(width) if n_texts[c] == len(body) and c != label_column]
        keys += [_codes(grid.labels(body, c)) for c in worded if not is_remark(headings[c])]
        keys = [key for key in keys if len(np.unique(key)) < len(key)]  # A row number is no key.
        groups = list(_groups(block[:, x_columns[0]], keys + ([_codes(labels)] if labels else []), lines))
    limit(len(groups) * len(y_columns), MAX_SPECTRA, "spectra")
    names = _names(headings, header.titles if header else [], x_columns, y_columns)
    if len(groups) > 1 and len(names) == 1:
        names = [""]
    tracer, traces = Tracer(), list[Trace]()
    for rows in groups:
        xs, group_lines = {c: block[rows, c] for c in x_columns}, lines[rows]
        for column, name in zip(y_columns, names, strict=True):
            x = xs[x_columns[max(bisect(x_columns, column) - 1, 0)]]
            traces.append(tracer.trace(x, block[rows, column], labels[rows[0]] if labels else name, group_lines))

    preamble = Preamble(grid, body)
    notes = _notes(headings, lines, x_columns[0], y_columns, unused)
    notes += [f"The rows hold {len(groups)} spectra, point by point."] * (len(groups) > 1)
    notes += tracer.notes + preamble.require_complete(len(body))
    units = {unit_in(headings[c]) for c in x_columns} - {None}
    if len(units) > 1:
        raise Refusal("its axes are in different units. Save them as separate files.", lines[0])
    x_unit = next(iter(units), None) or preamble.x_unit(traces[0].x) or _unit_in_caption(grid, body)
    return Found(preamble.format, x_unit, traces, notes, labelled=labels is not None)


def _notes(headings: list[str], lines: Indices, x_column: int, y_columns: list[int], unused: list[int]) -> list[str]:
    axis, first = (repr(headings[c]) if headings[c] else f"column {c + 1}" for c in (x_column, y_columns[0]))
    more = f" and {len(y_columns) - 1} more columns" if len(y_columns) > 1 else ""
    notes = [f"Lines {lines[0]} to {lines[-1]} were read: the axis from {axis}, intensities from {first}{more}."]
    if unused:
        notes.append(f"Not taken as spectra: {', '.join(headings[c] or f'column {c + 1}' for c in unused[:12])}.")
    return notes


def _require_no_split_decimals(grid: Grid, values: Floats, line: int) -> None:
    whole = grid.separator == "," and values.shape[1] in (3, 4) and not np.any(np.nan_to_num(values) % 1)
    if whole and len(set(np.diff(values[:, 0]).tolist()) - {0}) > 1 and "." not in grid.text.head:
        raise Refusal("the commas could be separators or decimal commas. Add a header, or use semicolons.", line)


def _require_even_rows(grid: Grid, body: range, block: Floats, header: Header | None, y_columns: list[int]) -> None:
    """A separator too many shifts a row's cells, or splits its number in two."""
    widths = grid.widths[body.start : body.stop]
    width = max(len(header.headings), 2) if header else int(np.median(widths))
    if header and not header.names_an_axis and grid.separator != ",":
        width = max(width, int(np.median(widths)))
    for row in np.flatnonzero(~np.isnan(block[:, width:]).all(axis=1))[:1]:
        cause = f"{widths[row]} cells, in a table of {width} columns."
        raise Refusal(f"{cause} Give each column a heading, and quote numbers that hold commas.", grid.lines[body[row]])
    if grid.separator == SPACES and len(y_columns) > 1 and widths.min() < widths.max():
        raise Refusal("a value is missing, and spaces do not show which. Use tabs.", grid.lines[body[widths.argmin()]])


def _label_column(headings: list[str], has_text: NDArray[np.bool_], line: int) -> int | None:
    ranks = [(label_rank(heading), column) for column, heading in enumerate(headings) if heading]
    has_y = any(intensity_rank(heading) is not None and label_rank(heading) is None for heading in headings)
    may_be_numbers = has_y and not any(map(is_auxiliary, headings))  # Beside "dark", "sample" is an intensity.
    ranked = [(rank, column) for rank, column in ranks if rank is not None and (has_text[column] or may_be_numbers)]
    if ranked:
        return min(ranked)[1]
    unnamed = [c for c in np.flatnonzero(has_text).tolist() if axis_rank(headings[c]) is None]
    unnamed = [c for c in unnamed if intensity_rank(headings[c]) is None and not is_remark(headings[c])]
    if len(unnamed) > 1:
        raise Refusal("several columns could hold the names. Head one of them 'label'.", line)
    return next(iter(unnamed), None)


def _x_columns(block: Floats, headings: list[str], numeric: list[int]) -> list[int]:
    ranks: dict[int, float] = {}
    for column in numeric:
        rank, x = axis_rank(headings[column]), block[:, column]
        if rank is not None and np.nanmin(x) < np.nanmax(x):  # With no laser set, the shifts are all zero.
            ranks[column] = 2.5 if rank == 1 and np.nanmin(x) > 8000 else rank  # Absolute wavenumbers.
    if ranks:
        best = min(ranks.values())
        return [column for column, rank in ranks.items() if rank == best]
    first, second = block[:, numeric[0]], block[:, numeric[1]]
    if len(block) >= MANY_POINTS and len(numeric) > 2:
        if is_counter(first) and is_axis(second):
            return [numeric[1]]
        if len(numeric) % 2 == 0 and all(is_axis(block[:, column]) for column in numeric[::2]):
            return numeric[::2]
    if 2 < len(numeric) < 6 and len(block) > 1 and first[0] == first[1]:  # Time or position, axis, intensity.
        return [numeric[-2]]
    return numeric[:1]


def _y_columns(
    block: Floats, headings: list[str], numeric: list[int], x_columns: list[int], is_long: bool
) -> list[int]:
    others = [c for c in sorted({*numeric} - {*x_columns}) if axis_rank(headings[c]) is None]
    after = [c for c in others if c > x_columns[0]]
    ranks = {
        c: rank for c in others if (rank := intensity_rank(headings[c])) is not None and (c > x_columns[0] or rank < 2)
    }
    if ranks:
        best = min(ranks.values())
        if best < 2 or all(c in ranks or is_auxiliary(headings[c]) or is_statistic(headings[c]) for c in after):
            return [column for column, rank in ranks.items() if rank == best]
    spectra = [c for c in after or others if not (is_long and is_key(headings[c]) and c not in ranks)]
    return [c for c in spectra if not is_statistic(headings[c])] or spectra[:1]


def _names(headings: list[str], titles: list[str], x_columns: list[int], y_columns: list[int]) -> list[str]:
    names, known = [], set(headings)
    titles = titles + [""] * len(headings)
    # Whose a column is may stand above it, or above its own axis.
    owners = [titles[c] or (titles[c - 1] if len(x_columns) > 1 else "") for c in y_columns]
    for column, owner in zip(y_columns, owners, strict=True):
        name = headings[column]
        if not name or intensity_rank(name) is not None:
            name = owner if len(owners) > 1 and all(owners) else ""
        repeated = re.sub(r"\.\d+$", "", name)  # pandas writes acetone, acetone.1, acetone.2.
        names.append(repeated if repeated in known and not repeated.isdigit() else name)
    numbered = all(name.isdecimal() for name in names)
    if numbered and label_rank(headings[x_columns[0]]) is None:
        numbered = not is_counter(np.array(names, float))
    return names if numbered else ["" if is_anonymous(name) else name for name in names]


def _codes(labels: list[str]) -> Floats:
    keys: dict[str, int] = {}
    codes = {label: keys.setdefault(label_key(label), len(keys)) for label in dict.fromkeys(labels)}
    return np.array([codes[label] for label in labels], float)


def _groups(x: Floats, keys: list[Floats], lines: Indices) -> Iterator[Indices]:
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


def _unit_in_caption(grid: Grid, body: range) -> XUnit | None:
    """From a header that is not split like the table, such as "# wavelength (nm), intensity" above tabs."""
    caption = " ".join(grid.words(body.start - 1)) if body.start else ""
    first = re.split(r"[\s,;]+", caption.lstrip("#% "))[0]
    is_header = axis_rank(first) is not None or first.lower() == "raman"
    return unit_in(caption) if is_header and not re.search(r"\d\d", caption) else None
