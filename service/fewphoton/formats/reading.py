import csv
import gzip
from collections.abc import Sequence

import numpy as np

from .spectra import FormatError, LabelledTable, ReadFile, ReadSpectrum, XUnit, label_key


def _rows(name: str, content: bytes) -> list[list[str]]:
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    rows = [row for row in csv.reader(content.decode("utf-8-sig", "replace").splitlines()) if row]
    if len(rows) < 2:
        raise FormatError(f"{name}: the file holds no spectra. Export it again.")
    for line, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise FormatError(f"{name}, line {line}: {len(row)} cells, not {len(rows[0])}. Export the file again.")
    return rows


def read_files(
    files: Sequence[tuple[str, bytes]],
    *,
    label: str | None = None,
    x_unit: XUnit | None = None,
    laser_nm: float | None = None,
) -> list[ReadFile]:
    spellings: dict[str, str] = {}
    read = []
    for name, content in files:
        header, *rows = _rows(name, content)
        try:
            x, ys = np.array(header[1:], float), np.array([row[1:] for row in rows], float)
        except ValueError as error:
            raise FormatError(f"{name}: {error}. Give a label, then one number for each Raman shift.") from None
        order = np.argsort(x)
        x = x[order]
        spectra = tuple(
            ReadSpectrum(spellings.setdefault(label_key(row[0]), row[0]), x_unit or "cm-1", x, y[order])
            for row, y in zip(rows, ys, strict=True)
        )
        read.append(ReadFile(name, "table", () if x_unit else ("The unmarked axis was taken as cm-1.",), spectra))
    return read


def read_table(name: str, content: bytes) -> LabelledTable:
    rows = _rows(name, content)
    if rows[0][0] == "label":
        return LabelledTable(tuple(row[0] for row in rows[1:]), np.array([row[1:] for row in rows[1:]], float))
    return LabelledTable(None, np.array(rows, float))
