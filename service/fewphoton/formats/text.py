"""Bytes to lines, and numbers as different countries write them."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from charset_normalizer import from_bytes

from fewphoton.formats.spectra import MAX_LINES, MAX_POINTS, MAX_VALUES, OtherFormat, Refusal, limit

# A table has too few letters to tell code pages apart: left free, the detector takes "Éthanol" for Urdu.
_NARROW = ["utf_8", "cp1252", "latin_1"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--"}
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}([{group}\s'’])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d+)?|[{mark}]\d+)(?:e[-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_AS_ASCII = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")
SPACES = " "


@dataclass(frozen=True)
class Text:
    """Decoded as it is read, so that a large file is never held twice."""

    content: bytes
    encoding: str

    @classmethod
    def of(cls, content: bytes) -> "Text":
        limit(max(content.count(b"\n"), content.count(b"\r")), MAX_LINES, "lines")
        limit(max(map(content.count, b",;\t")), MAX_VALUES, "cells")
        encodings = _WIDE if content[:400].count(0) > len(content[:400]) / 4 else _NARROW
        matches = from_bytes(content, cp_isolation=encodings, threshold=10)
        match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        text = match and cls(content, match.encoding.replace("utf_8", "utf_8_sig"))
        if not text or len(re.findall("[\x01-\x08\x0e-\x19]", text.head[:4000])) > 8:
            raise OtherFormat("this is not a format that can be read. Export it as text, CSV, xlsx, JCAMP-DX or SPC.")
        if not text.head.strip():
            raise Refusal("the file is empty. Export it again.")
        return text

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding, errors="replace")

    @cached_property
    def head(self) -> str:
        return self.open().read(2**18)

    @property
    def notes(self) -> list[str]:
        doubt = "It is not Unicode, so it was taken as Windows-1252. If names look wrong, save it as UTF-8."
        return [doubt] if self.encoding in ("cp1252", "latin_1") else []

    @property
    def ends_in_mid_line(self) -> bool:
        return not self.content[-8:].rstrip(b"\0\x1a ").endswith((b"\n", b"\r"))


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


@lru_cache(4096)
def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it could have been written with."""
    cell = cell.strip().translate(_AS_ASCII).lower()
    return {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", cell).replace(",", "."))
        for mark, spelling in _SPELLINGS.items()
        if len(cell) < 64 and spelling.fullmatch(cell)
    }


def number(cell: str, decimal_mark: str | None) -> float | None:
    """NaN for a missing value. None for text, and for "1,234" when the file's decimal mark is unknown."""
    if cell.strip().lower() in _MISSING:
        return math.nan
    readings = _readings(cell[:64])
    if len(set(readings.values())) > 1:
        return readings[decimal_mark or "."] if decimal_mark or "." in cell else None
    return next(iter(readings.values()), None)


def why_not_a_number(cell: str) -> str:
    if readings := _readings(cell[:64]):
        return f"{cell!r} could be {readings[',']:g} or {readings['.']:g}. Save the file with decimal points."
    return f"{cell[:40]!r} is not a number. Correct it, or delete the line."


def _separator_of(line: str) -> str | None:
    def numbers(separator: str) -> list[bool]:
        return [bool(_readings(cell.rstrip("."))) for cell in split(line, separator)[:12]]

    for separator in "\t;":
        if separator in line and sum(numbers(separator)) > 1:
            return separator
    spaced = numbers(SPACES)
    if len(spaced) > 1 and all(spaced) and not re.search("\t|, ", line):
        return SPACES
    if sum(numbers(",")) > 1 and not re.search(r"[\t;] *[-\d]", line):
        return ","
    return SPACES if sum(spaced) > 1 and not re.search("[\t;]|, ", line) else None


def dialect(text: Text, separator: str | None = None) -> tuple[str, str | None]:
    """The separator and the decimal mark, judged by lines from all over the head of the file."""
    if "\n" not in text.head:
        limit(len(text.open().readline(32 * MAX_POINTS + 1)), 32 * MAX_POINTS, "characters in a line")
    lines = _spread(text.head.split("\n"), 200)
    lines = _spread([line[:2000] for line in lines if re.search(r"\d\D+\d", line[:2000])], 16)
    if separator is None:
        votes = Counter(filter(None, (_separator_of(line[:400]) for line in lines)))
        separator = max(votes, key=votes.__getitem__, default=next((s for s in "\t;" if s in text.head), ","))
    rows = ([_readings(cell[:64]) for cell in split(line, separator)[:100]] for line in lines)
    marks = {mark for row in rows if sum(map(bool, row)) > 1 for cell in row if len(cell) == 1 for mark in cell}
    return separator, marks.pop() if len(marks) == 1 else None


def _spread(lines: Sequence[str], count: int) -> Sequence[str]:
    return lines[:: len(lines) // count + 1]
