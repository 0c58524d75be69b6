"""A plain table of observations, one a row, with no spectral axis."""

import numpy as np

from fewphoton.formats.axes import is_counter
from fewphoton.formats.labels import tidy
from fewphoton.formats.readers.archives import Unpacker
from fewphoton.formats.spectra import LabelledTable, Refusal, label_key, naming
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import is_statistic, label_rank
from fewphoton.formats.text import Text


def read_table(name: str, content: bytes) -> LabelledTable:
    """Read numbers with an optional header and an optional label column, or raise FormatError.

    The label column is the one headed "label", "class" or the like, or else the one that holds text.
    """
    member = Unpacker().only_table(name, content)
    with naming(name):
        grid = Grid(Text.of(member.content), "\t" if member.is_sheet else None)
        body, headings = _body(grid)
        grid.require_whole_ending(body)
        block = grid.block(body)
        width = block.shape[1]
        headings = [*headings, *[""] * width][:width] if headings else []
        n_texts, n_numbers = grid.text_counts(body, width), np.count_nonzero(~np.isnan(block), axis=0)
        named = sorted((rank, c) for c, heading in enumerate(headings) if (rank := label_rank(heading)) is not None)
        label_column = next(iter([c for _, c in named] + np.flatnonzero(n_texts > n_numbers).tolist()), None)
        columns = [c for c in range(width) if c != label_column and n_texts[c] + n_numbers[c]]
        if headings and not headings[0] and is_counter(block[:, 0]) and 0 in columns:
            columns.remove(0)  # Row numbers, as pandas and R write them.
        grid.require_numbers(body, columns)
        if not columns:
            raise Refusal("it holds no numbers beside its labels. Give one observation a row.")
        values = block[:, columns]
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            usual = np.isfinite(values[:, column]).mean() >= 0.5
            row = row if usual else np.isfinite(values[:, column]).argmax()
            cause = "is missing or infinite" if usual else "is one too many"
            raise Refusal(f"the value in column {columns[column] + 1} {cause}. Correct the row.", grid.lines[body[row]])
        names = tuple(headings[column] for column in columns) if headings else ()
        if label_column is None:
            return LabelledTable(None, values, names)
        labels, spellings = [tidy(label) for label in grid.labels(body, label_column)], dict[str, str]()
        if is_statistic(labels[-1]) and labels.count(labels[-1]) == 1:
            raise Refusal(f"the row {labels[-1]!r} is not an observation. Delete it.", grid.lines[body[-1]])
        return LabelledTable(tuple(spellings.setdefault(label_key(label), label) for label in labels), values, names)


def _body(grid: Grid) -> tuple[range, list[str]]:
    """The rows of observations, and the headings above them, if any."""
    rows = np.flatnonzero(grid.n_numbers)
    if not len(rows):
        raise Refusal("it holds no numbers. Give one observation a row.")
    filled = grid.n_numbers + grid.n_texts
    width = np.median(filled[rows])
    start = int(rows[np.argmax((grid.n_texts[rows] == 0) | (filled[rows] >= width))])
    # A first row that lacks values is no title: it is half numbers, or it stands below the headings.
    while start and grid.n_numbers[start - 1] and grid.n_texts[start - 1] <= grid.n_texts[start]:
        is_headed = start > 1 and grid.n_texts[start - 2] >= max(width - 1, 2)
        if not is_headed and 2 * grid.n_numbers[start - 1] < grid.n_numbers[start]:
            break
        start -= 1
    words, numbers = grid.words(start), grid.numbers(start)
    counted = numbers[~np.isnan(numbers)]
    below = grid.block(range(start, rows[-1] + 1))[1:, : len(numbers)][:, ~np.isnan(numbers)]
    numbered = is_counter(counted) and (not words[0] or (len(counted) > 2 and np.any(np.nan_to_num(below) % 1)))
    names = [text for text in grid.texts(start).values() if label_rank(text) is not None or "dwell" in text.lower()]
    if start < rows[-1] and (numbered or (names and names[0] not in grid.texts(start + 1).values())):
        return range(start + 1, rows[-1] + 1), words
    has_header = start > 0 and filled[start - 1] >= width - 1 and not grid.n_numbers[start - 1]
    headings = grid.words(start - 1) if has_header else []
    if len(headings) == grid.widths[start] - 1 == width - 1:  # R leaves out the heading of its row names.
        headings.insert(0, "")
    return range(start, rows[-1] + 1), headings
