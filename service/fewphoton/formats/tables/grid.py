"""A text file as rows of cells, held in flat arrays. It knows nothing of spectra."""

import csv
import math
import sys
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from fewphoton.formats.spectra import EXPORT_AGAIN, MAX_POINTS, MAX_VALUES, Floats, Indices, Refusal, limit
from fewphoton.formats.text import SPACES, Text, dialect, number, why_not_a_number

_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", SPACES: "spaces"}


def _open_quote() -> Iterator[str]:
    yield ""
    raise csv.Error


class Grid:
    """The rows that hold anything. A cell is a number, text, or missing; the last two are NaN among the numbers.

    `lines`, `widths`, `n_numbers` and `n_texts` have one entry a row; `lines` are the file's line numbers.
    """

    def __init__(self, text: Text, separator: str | None = None) -> None:
        self.text = text
        self.separator, self.decimal_mark = dialect(text, separator)
        self._texts: list[str] = []
        values, text_at, lines, widths = array("d"), array("q"), array("q"), array("q")
        for line, piece in self._pieces(in_bulk=True):
            if isinstance(piece, np.ndarray):
                values.frombytes(piece.tobytes())
                lines.extend(range(line, line + len(piece)))
                widths.extend([piece.shape[1]] * len(piece))
            elif any(cell.strip("\0\x1a\t\n \xa0") for cell in piece):
                limit(len(piece), 2 * MAX_POINTS, "cells in a line")
                self._parse(piece, values, text_at)
                lines.append(line)
                widths.append(len(piece))
            limit(len(values), MAX_VALUES, "cells")
        if not lines:
            raise Refusal("the file is empty. Export it again.")
        self._values, self.lines, self.widths = np.asarray(values), np.asarray(lines), np.asarray(widths)
        self._starts = np.cumsum(self.widths) - self.widths
        self._text_rows = np.searchsorted(self._starts, text_at, "right") - 1
        self._text_columns = np.asarray(text_at) - self._starts[self._text_rows]
        self.n_texts = np.bincount(self._text_rows, minlength=len(lines))
        gap_rows = np.searchsorted(self._starts, np.flatnonzero(np.isnan(self._values)), "right") - 1
        self.n_numbers = self.widths - np.bincount(gap_rows, minlength=len(lines))

    def _pieces(self, in_bulk: bool) -> Iterator[tuple[int, list[str] | Floats]]:
        """Each row's line number and cells; with `in_bulk`, a stretch of plain numbers comes as one matrix."""
        stream, line = self.text.open(), 1
        while chunk := stream.readlines(2**14):
            if len(chunk[-1]) > 32 * MAX_POINTS:
                raise Refusal(
                    f"the line is too long: a spectrum may have {MAX_POINTS:,} points.", line + len(chunk) - 1
                )
            if in_bulk and (matrix := self._matrix(chunk)) is not None:
                yield line, matrix
                line += len(chunk)
                continue
            # A quoted cell may run past the chunk, but not past the file.
            source: Iterable[str] = chain(chunk, iter(stream.readline, ""), _open_quote())
            if self.separator == SPACES:
                source = (each.replace("\t", " ").strip() for each in source)
            reader = csv.reader(source, delimiter=self.separator, skipinitialspace=True)
            while (done := reader.line_num) < len(chunk):
                try:
                    cells = next(reader)
                    if reader.line_num - done > 8 and any(cell.count("\n") > 8 for cell in cells):
                        raise csv.Error  # Closed, but by another stray mark.
                except csv.Error:
                    raise Refusal("a quotation mark is never closed. Remove it.", line + done) from None
                yield line + done, cells
            line += reader.line_num

    def _matrix(self, chunk: list[str]) -> Floats | None:
        if not chunk[0].strip() or (self.decimal_mark == "," and self.separator == ","):
            return None
        try:
            delimiter = None if self.separator == SPACES else self.separator
            matrix = np.loadtxt(self._with_points(chunk), delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            return None
        return matrix if len(matrix) == len(chunk) else None

    def _with_points(self, cells: list[str]) -> list[str]:
        if self.decimal_mark != ",":
            return cells
        return [cell.replace(".", "?").replace(",", ".") for cell in cells]  # "1.234" must not pass as it stands.

    def _parse(self, cells: list[str], values: "array[float]", text_at: "array[int]") -> None:
        start, plain = len(values), self._with_points(cells)
        if "_" in "".join(cells):
            plain = [cell.replace("_", "?") for cell in plain]  # Python would read the label "1_2" as 12.
        rest = iter(plain)
        while len(values) - start < len(cells):
            try:
                values.extend(map(float, rest))
            except ValueError:
                cell = cells[len(values) - start].strip("\0\x1a\ufeff").strip()
                value = number(cell, self.decimal_mark)
                if value is None:
                    text_at.append(len(values))
                    self._texts.append(sys.intern(cell))
                values.append(math.nan if value is None else value)

    def __len__(self) -> int:
        return len(self.lines)

    def numbers(self, row: int) -> Floats:
        return self._values[self._starts[row] : self._starts[row] + self.widths[row]]

    def texts(self, row: int) -> dict[int, str]:
        """The row's text cells, by column."""
        return {int(self._text_columns[i]): self._texts[i] for i in range(*self._text_span(range(row, row + 1)))}

    def words(self, row: int) -> list[str]:
        """Every cell of the row as text; a missing one is empty."""
        texts = self.texts(row)
        return [texts.get(i, "" if math.isnan(x) else f"{x:.15g}") for i, x in enumerate(self.numbers(row).tolist())]

    def _text_span(self, rows: range) -> list[int]:
        return [int(i) for i in np.searchsorted(self._text_rows, [rows.start, rows.stop])]

    def text_counts(self, rows: range, width: int) -> Indices:
        """How many of the rows have text in each column."""
        return np.bincount(self._text_columns[slice(*self._text_span(rows))], minlength=width)

    def numeric_in(self, column: int) -> NDArray[np.bool_]:
        """Whether each row has a number in the column."""
        cells = self._values.take(self._starts + column, mode="clip")
        return np.asarray((self.widths > column) & ~np.isnan(cells))

    def block(self, rows: range, width: int = 0) -> Floats:
        """The rows' numbers as a matrix of at least `width` columns, short rows padded with NaN."""
        widths = self.widths[rows.start : rows.stop]
        cells = self._values[self._starts[rows.start] :][: widths.sum()]
        width = max(width, widths.max())
        if len(cells) == len(rows) * width:
            return cells.reshape(len(rows), width)
        limit(len(rows) * width, MAX_VALUES, "cells")
        padded = np.full((len(rows), width), np.nan)
        padded[np.arange(width) < widths[:, None]] = cells
        return padded

    def labels(self, rows: range, column: int) -> list[str]:
        """A column as it was typed, so that the labels "007", "1.10" and "NA" survive. No cell may be empty."""
        start, stop = self._text_span(rows)
        labels = [self._texts[start + i] for i in np.flatnonzero(self._text_columns[start:stop] == column).tolist()]
        if len(labels) < len(rows):
            wanted = set(self.lines[rows.start : rows.stop].tolist())
            cells = (piece[column : column + 1] for line, piece in self._pieces(in_bulk=False) if line in wanted)
            labels = [sys.intern("".join(cell).strip()) for cell in cells]
        if "" in labels:
            raise Refusal("the label is empty. Give every row one.", self.lines[rows[labels.index("")]])
        return labels

    def require_numbers(
        self, rows: range, columns: Iterable[int], why: Callable[[str], str] = why_not_a_number
    ) -> None:
        start, stop = self._text_span(rows)
        for i in start + np.flatnonzero(np.isin(self._text_columns[start:stop], list(columns)))[:1]:
            raise Refusal(
                f"in column {self._text_columns[i] + 1}, {why(self._texts[i])}", self.lines[self._text_rows[i]]
            )

    def require_unsplit_labels(self, rows: range, headings: list[str], label_column: int | None) -> None:
        """An unquoted "N,N-dimethylformamide" leaves text in a column that has no heading."""
        if label_column is not None and headings[label_column]:
            unheaded = [column for column in range(label_column, len(headings)) if not headings[column]]
            self.require_numbers(rows, unheaded, "{!r:.40} has no heading. Quote names that hold the separator.".format)

    def require_whole_ending(self, rows: range) -> None:
        """Refuse a file that stops in mid-line, with fewer cells or fewer digits than the lines before."""
        if rows.stop < len(self) or len(rows) < 2 or not self.text.ends_in_mid_line:
            return
        separator = None if self.separator == SPACES else self.separator
        tail = deque(filter(str.strip, self.text.open()), min(60, len(rows)))
        cells = tail[-1].split(separator)[-60:]
        cells = cells if len(cells) > 16 else [line.split(separator)[-1] for line in tail]
        *before, last = (cell.strip().partition(self.decimal_mark or ".")[2] for cell in cells)
        # Only a writer with a fixed number of decimals keeps a final zero.
        is_fixed = len(before) > 15 and len(set(map(len, before))) == 1 and any("0" in cell[-1:] for cell in before)
        if self.widths[-1] < self.widths[-2] or (is_fixed and len(last) < len(before[0])):
            raise Refusal(f"the file is cut short in this line. {EXPORT_AGAIN}", self.lines[-1])

    def describe(self) -> str:
        decimals = " and decimal commas" if self.decimal_mark == "," else ""
        return f"Read as text, with {_SEPARATOR_NAMES[self.separator]} between cells{decimals}."
