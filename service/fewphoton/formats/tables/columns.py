"""Tables whose spectra run downwards: x and y, one column a spectrum, or long, with one spectrum after another."""

import re
from bisect import bisect
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewphoton.formats.axes import MANY_POINTS, Tracer, is_axis, is_calibration, is_counter
from fewphoton.formats.labels import is_anonymous
from fewphoton.formats.spectra import (
    MAX_SPECTRA,
    Floats,
    Found,
    Indices,
    Refusal,
    XUnit,
    limit,
)
from fewphoton.formats.tables import positions
from fewphoton.formats.tables.extent import Header, find_body, find_header, with_unfinished_rows
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import (
    PIXELS,
    axis_rank,
    companions,
    coordinate_columns,
    intensity_rank,
    is_auxiliary,
    is_key,
    is_remark,
    is_statistic,
    is_technique,
    kind_in,
    label_rank,
    lone_companions,
    spelled_unit_rank,
    unit_of,
    without_mean,
)
from fewphoton.formats.tables.long import groups_of, keys_of
from fewphoton.formats.tables.vendors import Preamble
from fewphoton.formats.text import SPACES

_FEW_COLUMNS = 5


@dataclass(frozen=True)
class _Table:
    """Its rows of data, and what each column is."""

    grid: Grid
    body: range
    block: Floats
    headings: list[str]
    titles: list[str]
    units: list[str]
    x_columns: list[int]
    y_columns: list[int]
    unused: list[int]
    label_column: int | None
    is_long: bool

    @property
    def lines(self) -> Indices:
        return self.grid.lines[self.body.start : self.body.stop]


def read_columns(grid: Grid) -> Found:
    table = _table_in(grid)
    headings, preamble, tracer = table.headings, Preamble(grid, table.body), Tracer()
    found = Found(preamble.format, None, [], _notes(table), table.label_column is not None, laser_nm=preamble.laser_nm)
    groups, labels = _groups(table, found.notes)
    names = _names(headings, table.titles, table.x_columns, table.y_columns)
    if len(groups) > 1:
        unheaded = [c for c in table.unused if c < table.x_columns[0] and not headings[c]]
        firsts = table.block[[rows[0] for rows in groups for _ in names]]
        places, found.position_unit = positions.in_cells(firsts, headings, table.unused, unheaded, preamble.maker)
        names = names if len(names) > 1 else [""]
    else:
        places, found.position_unit = positions.in_names([headings[c] for c in table.y_columns])
        names = [""] * len(names) if places[0] else names
    for rows, label in zip(groups, labels, strict=True):
        xs, lines = {c: table.block[rows, c] for c in table.x_columns}, table.lines[rows]
        says = "".join(word for c, word in grid.texts(table.body[rows[0]]).items() if is_technique(headings[c]))
        for column, name in zip(table.y_columns, names, strict=True):
            x, y = xs[table.x_columns[max(bisect(table.x_columns, column) - 1, 0)]], table.block[rows, column]
            found.traces.append(tracer.trace(x, y, label or name, lines, places[len(found.traces)], says))

    found.notes += [f"The rows hold {len(groups)} spectra, point by point."] * (len(groups) > 1)
    found.notes += tracer.notes + preamble.require_complete(len(table.body))
    units = {unit_of(headings[c], table.block[:, c]) for c in table.x_columns} - {None}
    if len(units) > 1:
        raise Refusal("its axes are in different units. Save them as separate files.", table.lines[0])
    found.x_unit = next(iter(units), None) or preamble.x_unit(found.traces[0].x) or _unit_in_caption(table)
    values = [kind_in(row[c]) for row in (headings, table.units) for c in table.y_columns[:8] if c < len(row)]
    found.says = [*preamble.says, headings[table.x_columns[0]], *values]
    return found


def _table_in(grid: Grid) -> _Table:
    body = find_body(grid)
    header = find_header(grid, body)
    body = with_unfinished_rows(grid, body, header)
    grid.require_whole_ending(body)
    block = grid.block(body, len(header.headings) if header else 0)
    line, width = grid.lines[body.start], block.shape[1]
    headings = [*(header.headings if header else []), *[""] * width][:width]
    n_texts, n_numbers = grid.text_counts(body, width), np.count_nonzero(~np.isnan(block), axis=0)
    label_column = _label_column(headings, n_texts > len(body) / 2, line)
    numeric = [c for c in range(width) if n_numbers[c] and n_numbers[c] >= n_texts[c] and c != label_column]
    if len(numeric) < 2:
        grid.require_numbers(body, set(range(width)) - {label_column or 0})
        raise Refusal("a spectrum needs a column for its axis and one for its intensities. Export both.", line)
    if not header:
        _require_no_split_decimals(grid, block[:, numeric], line)
    if label_column is not None and len(numeric) > 2 + (not header) and not (header and header.names_an_axis):
        raise Refusal("no axis was found. Put the Raman shifts, in order, in a row above the spectra.", line)
    stage = coordinate_columns(headings, numeric) if len(numeric) > 3 else []
    stays = stage and len(np.unique(block[:, stage[0]])) < len(block) / 2  # An axis headed x does not.
    spectral = [c for c in numeric if not (stays and c in stage)]
    x_columns = _x_columns(block, headings, spectral)
    if label_column is not None and label_rank(headings[label_column]) is None and headings[label_column]:
        label_column = None if is_axis(block[:, x_columns[0]]) else label_column  # Text that tells nothing apart.
    is_long = label_column is not None or (len(x_columns) == 1 and not is_axis(block[:, x_columns[0]]))
    y_columns = _y_columns(block, headings, spectral, x_columns, is_long)
    if not y_columns or any(axis_rank(heading) is not None for heading in headings[max(numeric) + 1 :][1:]):
        raise Refusal("the intensities are missing, or not below their heading. Export the file again.", line)
    if x_columns[-1] > y_columns[-1] > x_columns[0] or not np.all(np.diff(x_columns) > 1):
        raise Refusal("it is unclear which intensities belong to which axis. Put each after its axis.", line)
    grid.require_numbers(body, x_columns + y_columns)
    grid.require_unsplit_labels(body, headings, label_column)
    _require_even_rows(grid, body, block, header, y_columns)
    _require_one_axis(block, headings, y_columns, line)
    if label_column is not None and len(y_columns) > 1 and intensity_rank(headings[y_columns[0]]) is None:
        raise Refusal("several columns could hold the intensities. Head one of them 'intensity'.", line)
    unused = sorted({*numeric} - {*x_columns, *y_columns})
    titles, units = (header.titles, header.units) if header else ([], [])
    return _Table(grid, body, block, headings, titles, units, x_columns, y_columns, unused, label_column, is_long)


def _groups(table: _Table, notes: list[str]) -> tuple[list[Indices], list[str]]:
    """The rows that go over the axis once, and the label of each such group, if it has one."""
    grid, x, groups = table.grid, table.block[:, table.x_columns[0]], [np.arange(len(table.body))]
    labels = [] if table.label_column is None else grid.labels(table.body, table.label_column)
    for label in dict.fromkeys(labels):
        if is_statistic(label) and labels.count(label) == 1:
            raise Refusal(f"the row {label!r} is not part of a spectrum. Delete it.", table.lines[labels.index(label)])
    if table.is_long and np.nanmin(x) < np.nanmax(x):
        keys = keys_of(
            grid, table.body, table.block, table.headings, table.unused, table.x_columns[0], table.label_column
        )
        groups = list(groups_of(x, keys, table.lines))
    limit(len(groups) * len(table.y_columns), MAX_SPECTRA, "spectra")
    names = [labels[rows[0]] if labels else "" for rows in groups]
    left_out = lone_companions(names)
    notes += not_taken([names[place] for place in sorted(left_out)])
    kept = [place for place in range(len(groups)) if place not in left_out]
    return [groups[place] for place in kept], [names[place] for place in kept]


def not_taken(names: list[str]) -> list[str]:
    return [f"Not taken as spectra: {', '.join(names[:12])}."] if names else []


def _require_one_axis(block: Floats, headings: list[str], y_columns: list[int], line: int) -> None:
    """Beside real spectra, a column that only rises or falls is the axis in another unit."""
    smooth = [c for c in y_columns[:3] if intensity_rank(headings[c]) is None and is_calibration(block[:, c])]
    if smooth and len(smooth) < len(y_columns):
        cause = (
            f"column {smooth[0] + 1} runs like a second axis. Head the right one 'Raman shift', or delete the other."
        )
        raise Refusal(cause, line)


def _notes(table: _Table) -> list[str]:
    headings, lines, y_columns = table.headings, table.lines, table.y_columns
    axis, first = (repr(headings[c]) if headings[c] else f"column {c + 1}" for c in (table.x_columns[0], y_columns[0]))
    more = f" and {len(y_columns) - 1} more columns" if len(y_columns) > 1 else ""
    read = f"Lines {lines[0]} to {lines[-1]} were read: the axis from {axis}, intensities from {first}{more}."
    return [read, *not_taken([headings[c] or f"column {c + 1}" for c in table.unused])]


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
        if rank is None and column in numeric[:4] and intensity_rank(headings[column]) is None and is_calibration(x):
            rank = spelled_unit_rank(headings[column])
        if rank is not None and np.nanmin(x) < np.nanmax(x):  # With no laser set, the shifts are all zero.
            ranks[column] = 2.5 if rank == 1 and np.nanmin(x) > 8000 else rank  # Absolute wavenumbers.
    if ranks:
        best = min(ranks.values())
        unnamed = [c for c in numeric[:-1][:4] if c not in ranks and not _is_light(headings[c])]
        if best == PIXELS and (calibrated := [c for c in unnamed if is_calibration(block[:, c])]):
            return calibrated[:1]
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


def _is_one_of(y: Floats, others: list[Floats]) -> bool:
    return any(np.allclose(y, other, rtol=0, atol=1e-3 * np.ptp(y)) for other in others)


def _is_light(heading: str) -> bool:
    return intensity_rank(heading) is not None or is_auxiliary(heading)


def _y_columns(
    block: Floats, headings: list[str], numeric: list[int], x_columns: list[int], is_long: bool
) -> list[int]:
    others = [c for c in sorted({*numeric} - {*x_columns}) if axis_rank(headings[c]) is None]
    others = [c for c in others if not (spelled_unit_rank(headings[c]) and is_calibration(block[:, c]))]
    left_out = companions([headings[c] for c in others])
    if left_out and len(others) <= _FEW_COLUMNS:  # What is left once a baseline is taken off needs no heading.
        unders = [block[:, c] for c in others if is_auxiliary(headings[c]) and block[:, c].any()]
        differences = [raw - under for under in unders for raw in block[:, others].T]
        net = [c for c in others if _is_one_of(block[:, c], differences) and not is_auxiliary(headings[c])]
        if len(net) == 1 and any(intensity_rank(headings[c]) is not None for c in others):
            return net
    others = [c for place, c in enumerate(others) if place not in left_out]
    after = [c for c in others if c > x_columns[0]]
    ranks = {
        c: rank for c in others if (rank := intensity_rank(headings[c])) is not None and (c > x_columns[0] or rank < 2)
    }
    if ranks:
        best = min(ranks.values())
        if best < 2 or all(c in ranks or is_statistic(headings[c]) for c in after):
            return [column for column, rank in ranks.items() if rank == best]
    spectra = [c for c in after or others if not (is_long and is_key(headings[c]) and c not in ranks)]
    return [c for c in spectra if not is_statistic(headings[c])] or spectra[:1]


def _names(headings: list[str], titles: list[str], x_columns: list[int], y_columns: list[int]) -> list[str]:
    names, known = [], set(headings)
    titles = titles + [""] * len(headings)
    # Whose a column is may stand above it, or above its own axis.
    owners = [titles[c] or (titles[c - 1] if len(x_columns) > 1 else "") for c in y_columns]
    for column, owner in zip(y_columns, owners, strict=True):
        name = without_mean(headings[column])
        if not name or intensity_rank(name) is not None:
            name = owner if len(owners) > 1 and all(owners) else ""
        repeated = re.sub(r"\.\d+$", "", name)  # pandas writes acetone, acetone.1, acetone.2.
        names.append(repeated if repeated in known and not repeated.isdigit() else name)
    numbered = all(name.isdecimal() for name in names)
    if numbered and label_rank(headings[x_columns[0]]) is None:
        numbered = not is_counter(np.array(names, float))
    return names if numbered else ["" if is_anonymous(name) else name for name in names]


def _unit_in_caption(table: _Table) -> XUnit | None:
    """From a header that is not split like the table, such as "# wavelength (nm), intensity" above tabs."""
    x_column, start = table.x_columns[0], table.body.start
    is_first = all(column > x_column for column in table.unused)
    caption = " ".join(table.grid.words(start - 1)) if start and is_first else ""
    first = re.split(r"[\s,;]+", caption.lstrip("#% "))[0]
    is_header = axis_rank(first) is not None or first.lower() == "raman"
    return unit_of(caption, table.block[:, x_column]) if is_header and not re.search(r"\d\d", caption) else None
