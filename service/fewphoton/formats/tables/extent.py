"""Where a table of columns starts and ends among titles, settings and footers, and which row heads it."""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from fewphoton.formats.spectra import Refusal
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import axis_rank, intensity_rank, is_unit, label_rank
from fewphoton.formats.tables.vendors import spelled_out
from fewphoton.formats.text import SPACES, why_not_a_number


@dataclass(frozen=True)
class Header:
    """`headings` say what each column is, and `titles`, from a second header row, whose it is."""

    row: int
    headings: list[str]
    titles: list[str]
    units: list[str] = field(default_factory=list)  # if they have a row of their own

    @property
    def names_an_axis(self) -> bool:
        return any(axis_rank(heading) is not None for heading in self.headings)


def find_body(grid: Grid) -> range:
    """From the first to the last row that is shaped like the table's final rows."""
    full = grid.n_numbers > 1
    ending = np.flatnonzero(full)[-9:]
    edge = sorted(_first_number(grid, row) for row in ending)[(len(ending) - 1) // 2]
    rows = np.flatnonzero(full & grid.numeric_in(edge))
    typical = rows[grid.n_texts[rows] <= np.median(grid.n_texts[rows[-9:]])]
    return range(typical[0], rows[-1] + 1)


def _first_number(grid: Grid, row: int) -> int:
    return int(np.argmax(~np.isnan(grid.numbers(row))))


def find_header(grid: Grid, body: range) -> Header | None:
    """The row of headings above the body. Rows that lack a value, or are damaged, may lie between."""
    filled = int(grid.n_numbers[body.start] + grid.n_texts[body.start])
    with_text = np.flatnonzero(grid.n_texts[: body.start])[::-1][:4].tolist()
    candidates = [Header(row, _headings(grid, row, body), []) for row in with_text]
    candidates = [each for each in candidates if _could_head(each.headings, filled)]
    header = next((each for each in candidates if each.names_an_axis), None)
    if not header and candidates and label_rank(next(filter(None, candidates[0].headings))) is not None:
        header = candidates[0]
    if not header and candidates and (row := candidates[0].row) == with_text[0] and not grid.n_numbers[row]:
        is_title = grid.lines[row] + 1 < grid.lines[row + 1] and len(grid.words(row)) != grid.widths[body.start]
        header = None if is_title else candidates[0]
    if header is None or header.row == 0 or grid.n_numbers[header.row - 1] > filled / 2:
        return header
    above, headings = _headings(grid, header.row - 1, body), header.headings
    above += [""] * (len(headings) - len(above))
    axes = [column for column, heading in enumerate(headings) if axis_rank(heading) is not None]
    others = {heading for column, heading in enumerate(headings) if heading and column not in axes}
    are_units = len(others) < 2 or _names_an_intensity(list(others)) or all(each[0] in "[(" for each in others)
    if axes and are_units and all(is_unit(headings[column]) for column in axes) and _could_head(above, filled):
        # WITec and Origin put the units in a row of their own.
        merged = [a or unit for a, unit in zip_longest(above, headings, fillvalue="")]
        for column in axes:
            merged[column] = headings[column]
        return Header(header.row, merged, [], headings)
    if sum(intensity_rank(word) is not None for word in above) > 1 and not _names_an_intensity(headings):
        # ENLIGHTEN can collate its columns: all processed, then all raw, with the kind written once above.
        kinds = [next(filter(None, above[column::-1]), "") for column in range(len(above))]
        return Header(header.row, [h if c in axes else kinds[c] for c, h in enumerate(headings)], headings)
    return Header(header.row, headings, above)


def _names_an_intensity(headings: list[str]) -> bool:
    return any(intensity_rank(heading) is not None for heading in headings)


def _could_head(words: list[str], n_columns: int) -> bool:
    """False for a title, and for a setting such as "Wavelength, 785 nm"."""
    cells = list(filter(None, words))
    if len(cells) < max(1 + bool(words[0]), n_columns / 2) or cells[0].lower().endswith(("=", ":", "xunits")):
        return False
    return not (len(cells) == 2 and re.fullmatch(r"[-\d.,]+ ?[a-z]{0,3}", cells[1]))


def _headings(grid: Grid, row: int, body: range) -> list[str]:
    words, width = spelled_out(grid.words(row)), len(_trimmed(grid.words(body.start)))
    if grid.separator == SPACES and len(words) > width:
        words = re.split(r" (?![(\[/]|shift|cts|cm|nm|1/)", " ".join(words).lstrip("#% "), flags=re.I)
        return words if len(words) == width else [" ".join(words)]
    if len(_trimmed(words)) > width == sum(map(bool, words)) + _first_filled(words):
        return words[: _first_filled(words)] + list(filter(None, words))  # Renishaw doubles the tabs of its header.
    return words


def _first_filled(words: list[str]) -> int:
    return next((column for column, word in enumerate(words) if word), 0)


def _trimmed(words: list[str]) -> list[str]:
    return words[: len(words) - _first_filled(words[::-1])]


def with_unfinished_rows(grid: Grid, body: range, header: Header | None) -> range:
    """Take in the rows at either end that lack a value. A damaged row there must not pass for a title or a footer."""
    start, stop = body.start, body.stop
    if header:
        start = header.row + 1 + int(np.argmax(grid.n_numbers[header.row + 1 :] > 0))
    while not header and start and not grid.n_texts[start - 1] and grid.widths[start - 1] == grid.widths[start]:
        start -= 1
    while stop < len(grid) and grid.n_numbers[stop] and grid.n_texts[stop] <= grid.n_texts[stop - 1]:
        stop += 1
    if stop - start > 1:
        if start and not header and _is_damaged(grid, start - 1, start, start + 1):
            raise _refusal(grid, start - 1, start)
        if stop < len(grid) and _is_damaged(grid, stop, stop - 1, stop - 2):
            raise _refusal(grid, stop, stop - 1)
    for row in range(stop, min(len(grid), stop + 1000)):
        cells = list(filter(None, grid.words(row)))
        if len(cells) > 1 and re.match(r"[-+(−]?\d[^:/]*$", cells[0]):
            raise _refusal(grid, row, stop - 1)
    return range(start, stop)


def _is_damaged(grid: Grid, row: int, end: int, inner: int) -> bool:
    """Whether a row next to the table's `end` row has its label, a spreadsheet error, or the axis's next value."""
    words, end_words = grid.words(row), grid.words(end)
    edge = _first_filled(end_words)
    if not grid.n_numbers[row] or edge >= len(words) or edge >= grid.widths[inner]:
        return False
    x, step = grid.numbers(end)[edge], grid.numbers(end)[edge] - grid.numbers(inner)[edge]
    digits = re.search(r"\d+(?:[.,]\d+)?", unicodedata.normalize("NFKC", words[edge]))
    follows = digits and abs(float(digits[0].replace(",", ".")) - abs(x + step)) < abs(step) / 2
    is_data = grid.n_numbers[row] > 1 and edge not in grid.texts(row)
    return bool(is_data or follows or words[edge] == end_words[edge] or re.fullmatch(r"#.*[!?]", words[edge]))


def _refusal(grid: Grid, row: int, sound_row: int) -> Refusal:
    for column, text in grid.texts(row).items():
        if column not in grid.texts(sound_row):
            return Refusal(f"in column {column + 1}, {why_not_a_number(text)}", grid.lines[row])
    return Refusal("these numbers do not fit the table. Complete the row, or delete it.", grid.lines[row])
