"""A list of samples as people type, scan or save it: one a line, with the chemical that each should be."""

import csv
import re
from dataclasses import dataclass, field
from itertools import islice

from fewphoton.formats.readers.archives import Unpacker
from fewphoton.formats.spectra import MAX_SPECTRA, MAX_TABLE_BYTES, Refusal, limit, naming
from fewphoton.formats.text import Text

_TITLE_LINES = 20
# The likeliest first, so that Sample comes before ID.
_HEADINGS = {
    "sample": [r"samples?( ?(name|id|no|number))?", r"vials?( ?(name|id|no|number))?", "name|barcode", "id"],
    "expect": ["expect(ed)?( ?(chemical|substance|material))?|should be", "chemical|substance|material|compound"],
    "notes": ["notes?|comments?|remarks?"],
    "position": ["position"],
}


@dataclass
class ListedSample:
    """Names stay as they are written, so 007 is not 7. `metadata` is the other columns, by their headings."""

    sample: str = ""
    expect: str = ""
    notes: str = ""
    position: str = ""
    metadata: list[dict[str, str]] = field(default_factory=list)


def read_samples(name: str, content: bytes) -> list[ListedSample]:
    """Without headings, a line is a name and perhaps a chemical. Raises FormatError."""
    member = Unpacker(most_bytes=MAX_TABLE_BYTES).only_table(name, content)
    with naming(name):
        rows, separator = _rows(Text.of(member.content))
        headings = rows[0][1] if rows else []
        columns = _columns(headings)
        if columns and "sample" not in columns:
            raise Refusal("no column names the samples. Head it Sample.", rows[0][0])
        if not rows[bool(columns) :]:
            raise Refusal("it lists no sample. Give one a line.")
        if columns:
            return [_headed(line, cells, headings, columns) for line, cells in rows[1:]]
        return [_plain(line, cells, separator) for line, cells in rows]


def _rows(text: Text) -> tuple[list[tuple[int, list[str]]], str]:
    """Each line's number and cells, without empty ones at its end, and without a title above headings."""
    lines = list(islice(text.open(), MAX_SPECTRA + 1))
    limit(len(lines), MAX_SPECTRA, "lines")
    stated = re.fullmatch(r'"?sep=([,;\t|])"?\s*', lines[0])  # Excel's hint
    headed = (place for place, line in enumerate(lines[:_TITLE_LINES]) if len(_columns(re.split("[\t;,]", line))) > 1)
    skipped = next(headed, int(bool(stated)))
    lines[:skipped] = ["\n"] * skipped
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines)).strip().partition("\n")
    # The first line decides if it can, since a note further down may hold any of them.
    separator = stated[1] if stated else next((each for part in unquoted for each in "\t;," if each in part), ",")
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), []
    try:
        for cells in reader:
            cells = [cell.strip().strip("\0\x1a\ufeff") for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise Refusal(
            "a quotation mark is not closed, or is followed by more text. Correct it.", reader.line_num
        ) from error
    return rows, separator


def _columns(headings: list[str]) -> dict[str, int]:
    """Empty if these are no headings."""
    words = [" ".join(re.findall(r"[^\W_]+", heading.lower())) for heading in headings]
    columns = {}
    for name, patterns in _HEADINGS.items():
        places = [words.index(word) for each in patterns for word in words if re.fullmatch(each, word)]
        if places:
            columns[name] = places[0]
    if "expect" in columns and "sample" not in columns and 0 not in columns.values():
        columns["sample"] = 0
    return columns if {"sample", "expect"} & columns.keys() else {}


def _headed(line: int, cells: list[str], headings: list[str], columns: dict[str, int]) -> ListedSample:
    if any(cell and not heading for cell, heading in zip(cells[1:], [*headings[1:], *[""] * len(cells)], strict=False)):
        raise Refusal("a cell has no heading. Put a name that holds a comma in quotation marks.", line)
    cells = cells + [""] * len(headings)
    if not cells[columns["sample"]]:
        raise Refusal("the sample has no name. Give it one, or delete the line.", line)
    others = [(key, cells[place]) for place, key in enumerate(headings) if key and place not in columns.values()]
    metadata = [{"key": key, "value": value} for key, value in others if value]
    return ListedSample(**{name: cells[place] for name, place in columns.items()}, metadata=metadata)


def _plain(line: int, cells: list[str], separator: str) -> ListedSample:
    if not cells[0]:
        raise Refusal("the sample has no name. Give it one, or delete the line.", line)
    if len(cells) > 2 and separator != ",":
        raise Refusal(
            "there are more than two columns. Add a first line of headings, such as Sample and Expected.", line
        )
    return ListedSample(cells[0], ",".join(cells[1:]))  # a chemical such as 1,4-dioxane needs no quotation marks
