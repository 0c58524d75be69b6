"""The one reader of text exports and spreadsheets. It finds which way the spectra run, and reads them in rows."""

import re

import numpy as np

from fewphoton.formats.axes import MANY_POINTS, Tracer, is_axis, is_counter
from fewphoton.formats.labels import is_anonymous
from fewphoton.formats.spectra import EXPORT_AGAIN, MAX_SPECTRA, Floats, Found, Refusal, XUnit, limit
from fewphoton.formats.tables import positions
from fewphoton.formats.tables.columns import not_taken, read_columns
from fewphoton.formats.tables.extent import find_body, find_header
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import (
    axis_rank,
    coordinate_columns,
    intensity_rank,
    is_key,
    is_remark,
    is_statistic,
    is_technique,
    label_rank,
    lone_companions,
    position_in,
    unit_of,
)
from fewphoton.formats.tables.properties import read_properties
from fewphoton.formats.tables.vendors import Preamble, read_dash
from fewphoton.formats.text import why_not_a_number


def read_spectra(grid: Grid) -> Found:
    if grid.texts(0).get(0, "").startswith("Dash Output"):
        return read_dash(grid)
    full = np.flatnonzero(grid.n_numbers > 1)
    if not len(full):
        raise Refusal("no line has two numbers. A spectrum needs an axis and intensities: export both in one table.")
    top = int(full[np.argmax(grid.n_numbers[full] >= np.median(grid.n_numbers[full]) / 2)])
    if top and (spelled := _spelled_axis(grid, top - 1)):
        return _read_rows(grid, top - 1, *spelled)
    is_across = _description_rows(grid, top) or _is_axis_row(grid, top)
    return _read_rows(grid, top, grid.numbers(top), None) if is_across else read_columns(grid)


def _rows_below(grid: Grid, top: int) -> range:
    """Down to the last row with two numbers."""
    return range(top + 1 + _description_rows(grid, top), int(np.flatnonzero(grid.n_numbers > 1)[-1]) + 1)


def _description_rows(grid: Grid, top: int) -> int:
    """Orange writes a row of types below the axis, and one of roles if any column has one."""
    types = list(grid.texts(top + 1).values()) if top + 2 < len(grid) else []
    if sum(each.lower() in ("c", "continuous") for each in types) < max(grid.n_numbers[top], 2):
        return 0
    return 1 if grid.n_numbers[top + 2] else 2


def _spelled_axis(grid: Grid, row: int) -> tuple[Floats, XUnit | None] | None:
    """An axis in headings such as "400 cm-1"."""
    positions = [position_in(word) for word in grid.words(row)]
    x = np.array([position[0] if position else np.nan for position in positions])
    units = [position[1] for position in positions if position]
    if len(units) < max(3, len(x) / 2) or not is_axis(x):
        return None
    if not positions[0] and label_rank(grid.words(row)[0]) is None and _has_axis_column(grid, row, 0):
        return None  # Such as one spectrum a column, each headed by its laser's wavelength.
    return x, units[0]


def _has_axis_column(grid: Grid, header_row: int, column: int) -> bool:
    if header_row + 1 == len(grid) or not grid.numeric_in(column)[header_row + 1]:
        return False
    down = grid.block(range(header_row + 1, len(grid)))[:, column]
    return is_axis(down) and not is_counter(down)


def _is_axis_row(grid: Grid, top: int) -> bool:
    """Whether the first row of numbers is the axis, and not the first point of spectra that run downwards."""
    x, texts = grid.numbers(top), grid.texts(top)
    across = x[~np.isnan(x)]
    n_points = len(across)
    below = _rows_below(grid, top)
    body = find_body(grid)
    header = find_header(grid, body)
    if header and header.names_an_axis and header.row != top:
        return False
    if n_points >= MANY_POINTS and coordinate_columns(grid.words(top), list(texts)) and is_axis(x):
        return True
    if any(label_rank(text) is not None for text in texts.values()):
        # A table with numbers for labels keeps its corner when it is transposed.
        could_be_labels = len(below) >= MANY_POINTS and (not is_axis(x) or is_counter(across))
        return not (could_be_labels and np.isnan(x[: min(texts)]).all() and _has_axis_column(grid, top, min(texts)))
    above = grid.texts(top - 1).values() if top else []
    is_headed = len(above) > n_points and any(label_rank(text) is not None for text in above)
    if not below or not is_axis(x) or is_headed:
        return False
    block = grid.block(below, len(x))
    text_columns = np.flatnonzero(grid.text_counts(below, block.shape[1]) > len(below) / 2)
    if len(text_columns):  # Labels. With just x and y beside them, this is a long table.
        named = any(axis_rank(text) is not None for text in texts.values())
        return n_points > 2 or named or not set(text_columns.tolist()) <= set(texts)
    edge = int(np.argmax(~np.isnan(block).all(axis=0)))
    down = block[:, edge]
    if axis_rank(texts.get(edge, "")) is not None:
        return not is_axis(down) and n_points > max(len(down), MANY_POINTS)
    has_corner = bool(np.isnan(x[edge : edge + 1]).all())
    if n_points < (MANY_POINTS if len(below) > 1 else 4) and (not has_corner or body.start != below.start):
        return False
    if not is_axis(down):
        return True
    if has_corner and is_counter(down) != is_counter(across):
        return is_counter(down)
    if len(down) > n_points >= 4 * MANY_POINTS and Preamble(grid, below).maker != "Horiba":
        raise Refusal(
            "both this row and the first column could be the axis. In the first cell, write 'label' if "
            "each row is a spectrum, or 'Raman shift' if each column is.",
            grid.lines[top],
        )
    return n_points >= min(len(down), 4 * MANY_POINTS)


def _read_rows(grid: Grid, top: int, x: Floats, x_unit: XUnit | None) -> Found:
    body = _rows_below(grid, top)
    if not body:
        raise Refusal("there is an axis, but no spectrum below it. Export the file again.", grid.lines[top])
    limit(len(body), MAX_SPECTRA, "spectra")
    if top and grid.n_numbers[top - 1] > 1 and all(label_rank(t) is not None for t in grid.texts(top - 1).values()):
        raise Refusal("these numbers do not fit the table. Put the whole axis on one line.", grid.lines[top - 1])
    x, headings = _over_their_columns(grid, top, body.start, x)
    roles = grid.texts(top + 2) if body.start == top + 3 else {}
    block = grid.block(body, len(x))
    headings += [""] * (block.shape[1] - len(x))
    first, last = np.flatnonzero(~np.isnan(x))[[0, -1]].tolist()
    points = slice(first, last + 1)
    for column in range(first, last):
        if np.isnan(x[column]):
            raise Refusal(f"in column {column + 1}, {why_not_a_number(headings[column])}", grid.lines[top])
    _require_whole_rows(grid, body, last + 1)
    grid.require_numbers(body, range(first, last + 1))

    beside = [*range(first), *range(last + 1, block.shape[1])]
    classes = [c for c, role in roles.items() if role in ("class", "c") and c in grid.texts(body.start)]
    offered = [c for c in beside if c not in roles or label_rank(headings[c]) is not None]
    label_column = classes[0] if classes else _label_column(grid, body, headings, offered)
    grid.require_unsplit_labels(body, headings, label_column)
    names = _names(grid, body, block[:, points], label_column, headings[:1] + headings[last + 1 :])
    numeric = [c for c in beside if c != label_column and not np.isnan(block[:, c]).all()]
    for column in (c for c in numeric if c not in roles):
        _require_no_stray_values(grid, body, block, headings, column, last)

    preamble, notes = (
        Preamble(grid, range(top, body.stop)),
        [f"One spectrum a row, below the axis in line {grid.lines[top]}."],
    )
    unheaded = [c for c in numeric if c < first and not headings[c]]
    places, position_unit = positions.in_cells(block, headings, numeric, unheaded, preamble.maker)
    stage = (coordinate_columns(headings, numeric) or unheaded) if places[0] else []
    properties, kept, of_them = read_properties(grid, body, block, headings, [c for c in beside if c not in stage])
    unused = [c for c in numeric if c not in (*stage, *kept)]
    notes += [*of_them, *(f"Column {c + 1} ({headings[c] or 'no heading'}) was left out." for c in unused)]
    if not stage and (named := positions.in_names(names))[0][0]:
        (places, position_unit), names = named, [""] * len(body)
    if (label_column is None or label_rank(headings[label_column]) is None) and _name_no_chemical(names):
        names = [""] * len(body)
    kinds = [c for c in beside if is_technique(headings[c])]
    says = [grid.texts(row).get(kinds[0], "") for row in body] if kinds else [""] * len(body)

    axis, tracer, left_out = x[points], Tracer(), lone_companions(names)
    tracer.trace(axis, axis, lines=int(grid.lines[top]))
    each_row = zip(
        block[:, points], names, grid.lines[body.start : body.stop].tolist(), places, says, properties, strict=True
    )
    traces = [tracer.trace(axis, *each) for place, each in enumerate(each_row) if place not in left_out]
    notes += (
        not_taken([names[place] for place in sorted(left_out)]) + tracer.notes + preamble.require_complete(len(axis))
    )
    corners = [h for c, h in enumerate(headings) if h and axis_rank(h) is not None and c not in stage]
    x_unit = x_unit or next(filter(None, (unit_of(corner, axis) for corner in corners)), None) or preamble.x_unit(axis)
    file_says = preamble.says + corners
    return Found(preamble.format, x_unit, traces, notes, any(names), file_says, preamble.laser_nm, position_unit)


def _names(grid: Grid, body: range, values: Floats, label_column: int | None, corners: list[str]) -> list[str]:
    names = [""] * len(body) if label_column is None else grid.labels(body, label_column)
    for row, name, y in zip(body, names, values, strict=True):
        is_header = name and (axis_rank(name) is not None or name in corners)
        if is_statistic(name) or (is_header and is_axis(y)):
            raise Refusal(f"the row {name!r} is not a spectrum. Delete it, or rename it.", grid.lines[row])
    return names


def _over_their_columns(grid: Grid, top: int, below: int, x: Floats) -> tuple[Floats, list[str]]:
    """The axis, and the headings beside it. R, and columns aligned with spaces, leave out the corner."""
    texts, axis = grid.texts(top), np.flatnonzero(~np.isnan(x))
    headings = [texts.get(column, "") if np.isnan(value) else "" for column, value in enumerate(x)]
    filled = np.flatnonzero([bool(word) for word in grid.words(below)])
    extra = len(filled) - grid.n_numbers[top]
    if extra > 0 and not any(headings) and filled[0] == axis[0] and filled[-1] not in grid.texts(below):
        x = np.r_[np.full(extra, np.nan), x[: axis[-1] + 1]]
        return x, [""] * len(x)
    return x, headings


def _name_no_chemical(names: list[str]) -> bool:
    """Such as "Scan 1" or "Intensity". Bare numbers do name classes."""
    vague = all(is_anonymous(name) or intensity_rank(name) is not None for name in set(names))
    return vague and not "".join(names).isdigit()


def _require_whole_rows(grid: Grid, body: range, width: int) -> None:
    """A short row does not show which cell it lost. Below the table, only remarks may follow."""
    for row in range(body.start, len(grid)):
        cut = row >= body.stop and (grid.n_numbers[row] or (row == body.stop and grid.text.ends_in_mid_line))
        if grid.widths[row] < width and (row < body.stop or (cut and not re.match("[#>`]", grid.words(row)[0]))):
            raise Refusal(
                f"{grid.widths[row]} cells, where the axis needs {width}. {EXPORT_AGAIN} "
                "To leave values out, keep their separators.",
                grid.lines[row],
            )
        if row >= body.stop and grid.n_numbers[row]:
            raise Refusal("a spectrum has fewer than two points. Fill it in, or delete it.", grid.lines[row])
    grid.require_whole_ending(body)


def _label_column(grid: Grid, body: range, headings: list[str], beside: list[int]) -> int | None:
    ranked = [(rank, column) for column in beside if (rank := label_rank(headings[column])) is not None]
    counts = grid.text_counts(body, len(headings))
    with_text = [column for column in beside if counts[column] and not is_remark(headings[column])]
    if ranked:
        return min(ranked)[1]
    if len(with_text) > 1:
        raise Refusal("several columns could hold the names. Head one of them 'label'.", grid.lines[body.start - 1])
    headed = [column for column in beside if headings[column]]
    if not with_text and len(headed) == 1 and (heading := headings[headed[0]]).isalpha():  # Numbers for labels.
        is_other = (is_key(heading) and heading != "y") or axis_rank(heading) is not None or is_remark(heading)
        return None if is_other else headed[0]
    return next(iter(with_text), None)


def _require_no_stray_values(
    grid: Grid, body: range, block: Floats, headings: list[str], column: int, last_point: int
) -> None:
    """Numbers beside the spectra are positions or settings, unless they look like a point that lost its heading."""
    # Such as PEG400 or B12 (mg).
    is_name = re.fullmatch(r"\w+:? ?\d|[^\W\d]\d\d(?: .*)?|[^\W\d]{2}(?:\S*|.*[^\d\s])", headings[column])
    if re.search(r"\d\d|\d\W*$|^#.*[!?]$", headings[column]) and not is_name:
        raise Refusal(f"in column {column + 1}, {why_not_a_number(headings[column])}", grid.lines[body.start - 1])
    if not headings[column] and (column > last_point or any(headings[:column])):
        row = body[int(np.argmax(~np.isnan(block[:, column])))]
        raise Refusal(
            f"column {column + 1} holds a number, but has no heading in line {grid.lines[body.start - 1]}. "
            "Complete the axis, and put quotes around any name or number that holds the separator.",
            grid.lines[row],
        )
