"""A table of reference values: one sample a row, with its name and a column for each property."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np

from fewphoton import limits
from fewphoton.formats.labels import first_few
from fewphoton.formats.readers.archives import Unpacker
from fewphoton.formats.spectra import MAX_SPECTRA, MAX_TABLE_BYTES, FormatError, Known, Refusal, limit, naming
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import is_statistic
from fewphoton.formats.tables.properties import read_properties
from fewphoton.formats.text import Text

_WITH_UNIT = r"-?\d+(?:[.,]\d+ ?| )[^\W\d]\D{0,11}"  # and not a name such as 12b


@dataclass(frozen=True)
class ValueTable:
    """Only the library can tell which column names the samples, so each that could is kept as it was typed."""

    lines: list[int]
    names: list[tuple[list[str], str]]  # each such column, with the property that it otherwise is, if any
    properties: list[tuple[Known, ...]]
    notes: list[str]


def read_values(name: str, content: bytes) -> ValueTable:
    """Raises FormatError."""
    member = Unpacker(least_numbers=1, most_bytes=MAX_TABLE_BYTES).only_table(name, content)
    with naming(name):
        grid = Grid(Text.of(member.content), "\t" if member.is_sheet else None)
        limit(len(grid), MAX_SPECTRA, "rows")
        limit(grid.widths.max(), 2 * limits.PROPERTIES, "columns")
        filled = grid.n_numbers + grid.n_texts
        # Titles stand above, and remarks below. pandas leaves the corner empty.
        wide = np.flatnonzero(filled >= 2)
        top = int(wide[np.argmax(filled[wide] >= np.median(filled[wide]) - 1)]) if len(wide) else 0
        top -= bool(top and grid.n_numbers[top] and grid.words(top - 1)[0] == "")
        if len(wide) < 2 or grid.n_numbers[top] or top == wide[-1]:
            raise Refusal("it needs a line of headings, and then one sample a line: its name and its values.")
        body, headings = range(top + 1, int(wide[-1]) + 1), grid.words(top)
        if len(body) > 1 and not grid.n_numbers[body[0]] and not (units := grid.words(body[0]))[0]:
            body, headings = body[1:], list(map(_with_unit, headings, [*units, *[""] * len(headings)]))
        summaries = {row: word for row in body if (word := _summary_in(grid, row))}
        while len(body) > 1 and body[-1] in summaries:  # these need not be laid out as the samples are
            body = body[:-1]
        grid.require_whole_ending(body)
        block = grid.block(body, len(headings))
        headings += [""] * (block.shape[1] - len(headings))
        for row in body:
            if any(cell and not heading for cell, heading in zip(grid.words(row)[1:], headings[1:], strict=False)):
                cause = "a cell has no heading. Put a name or number that holds the separator in quotation marks."
                raise Refusal(cause, grid.lines[row])
        properties, columns, notes = read_properties(grid, body, block, headings, range(len(headings)))
        if not columns:
            raise FormatError(f"{name}: no column of numbers has a name for a heading. Head one, such as API (% w/w).")
        names = []
        for column in (each for each in range(len(headings)) if each == 0 or each not in columns):
            with suppress(Refusal):  # one with empty cells names no samples
                names.append((grid.labels(body, column), _first_name(properties) * (column in columns)))
        names = names or [(grid.labels(body, 0), "")]  # which raises, with the line that has no name
        for column, text in grid.texts(body[0]).items():
            if column and column not in columns and re.fullmatch(_WITH_UNIT, text):
                notes.append(f"Column {column + 1} gave no values: put the unit of {text!r} in its heading.")
        if summaries:
            notes.append(f"Not taken as samples: {first_few(list(dict.fromkeys(summaries.values())))}.")
        kept = [row not in summaries for row in body]
        names = [(list(compress(labels, kept)), instead) for labels, instead in names]
        return ValueTable(grid.lines[body][kept].tolist(), names, list(compress(properties, kept)), notes)


def _summary_in(grid: Grid, row: int) -> str:
    """The row's first cell, if that is its only word and is Total, Mean or the like."""
    words = [text for text in grid.texts(row).values() if any(map(str.isalpha, text))]
    is_summary = len(words) == 1 and is_statistic(words[0]) and words[0] == next(filter(None, grid.words(row)))
    return words[0] if is_summary else ""


def _with_unit(heading: str, unit: str) -> str:
    """From a line of units under the headings."""
    unit = unit.strip("()[]")
    return f"{heading} ({unit})" if unit and unit not in heading else heading


def _first_name(properties: list[tuple[Known, ...]]) -> str:
    return properties[0][0].name if properties[0] else ""
