"""Spectra, masks and tables for other programs."""

import io
import re
import struct
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton.formats.spectra import Floats, XUnit

_JCAMP_UNITS = {"cm-1": "1/CM", "nm": "NANOMETERS", "pixel": "PIXELS"}
_NUMBERS = (int, float, np.number)
_PLAIN = re.compile(r"|\w[\w .:-]*|-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")  # a position of -1.5 stays a number


def csv_rows(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """One line of CSV a row. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    for row in rows:
        yield ",".join(map(_cell, row)) + "\r\n"


def _cell(value: object) -> str:
    if isinstance(value, _NUMBERS):
        return str(value)
    return "" if value is None else _text_cell(str(value))


@lru_cache(1024)
def _text_cell(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    # A spreadsheet set to semicolons or tabs starts a cell after each of them, whatever the quotes.
    text = re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@＝＋－＠])", r"\1'", text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', text) else text


def write_jcamp(
    x: ArrayLike,
    y: ArrayLike,
    *,
    title: str,
    x_unit: XUnit = "cm-1",
    y_unit: str = "ARBITRARY UNITS",
    about: Mapping[str, object] | None = None,
) -> bytes:
    """JCAMP-DX 4.24, as pairs at full precision, so the axis need not be even. Text is reduced to ASCII.

    `about` becomes private labels, such as ##$RUN ID.
    """
    xs, ys = np.asarray(x, float).tolist(), np.asarray(y, float).tolist()
    if len(xs) != len(ys) or len(xs) < 2 or not np.isfinite([xs, ys]).all():
        raise ValueError("A spectrum needs two or more points, each with a finite x and y.")
    header = {
        "TITLE": title,
        "JCAMP-DX": "4.24",
        "DATA TYPE": "RAMAN SPECTRUM",
        "ORIGIN": "fewphoton",
        "OWNER": "",
        **{"$" + label.upper().replace("_", " "): value for label, value in (about or {}).items()},
        "XUNITS": _JCAMP_UNITS[x_unit],
        "YUNITS": y_unit,
        "XFACTOR": 1,
        "YFACTOR": 1,
        "FIRSTX": xs[0],
        "LASTX": xs[-1],
        "FIRSTY": ys[0],
        "NPOINTS": len(xs),
        "XYPOINTS": "(XY..XY)",
    }
    lines = [f"##{label}={_one_line(str(value))}"[:80] for label, value in header.items()]
    lines += [f"{a!r}, {b!r}".upper() for a, b in zip(xs, ys, strict=True)]
    return "\r\n".join([*lines, "##END=", ""]).encode("ascii", "replace")


def _one_line(text: str) -> str:
    """A line break could start a record, and $$ a comment."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"\$+", "$", " ".join(re.sub(r"[\x00-\x1f]", " ", plain).split()))


def _masks_and_dwells(masks: ArrayLike, dwell_s: ArrayLike) -> tuple[NDArray[np.uint8], Floats]:
    matrix, dwells = np.asarray(masks), np.asarray(dwell_s, float)
    if matrix.ndim != 2 or dwells.shape != matrix.shape[:1] or not np.isin(matrix, (0, 1)).all():
        raise ValueError("Masks must be rows of 0 and 1, with one dwell time each.")
    return matrix.astype(np.uint8), dwells


def write_masks_csv(masks: ArrayLike, dwell_s: ArrayLike) -> bytes:
    """A header, then one mask a row: its dwell time and one 0 or 1 a channel."""
    matrix, dwells = _masks_and_dwells(masks, dwell_s)
    header = ["dwell_s", *(f"channel_{channel}" for channel in range(matrix.shape[1]))]
    rows = ([dwell, *mask] for dwell, mask in zip(dwells.tolist(), matrix.tolist(), strict=True))
    return "".join(csv_rows([header, *rows])).encode()


def write_masks_mat(masks: ArrayLike, dwell_s: ArrayLike, **more: object) -> bytes:
    """MATLAB's `masks` (masks × channels), `dwell_s` (a column) and `more`. Masks are double, so that they multiply."""
    from scipy.io import savemat

    matrix, dwells = _masks_and_dwells(masks, dwell_s)
    file = io.BytesIO()
    savemat(file, {"masks": matrix.astype(float), "dwell_s": dwells, **more}, oned_as="column", do_compression=True)
    return file.getvalue()


def write_bmp(picture: ArrayLike) -> bytes:
    """A 1-bit Windows bitmap of rows × columns, top row first. True is white: a mirror that is on."""
    bits = np.asarray(picture, bool)
    height, width = bits.shape
    pixels = np.packbits(np.pad(bits[::-1], ((0, 0), (0, -width % 32))), axis=1).tobytes()
    info = struct.pack("<IiiHHIIiiII", 40, width, height, 1, 1, 0, len(pixels), 2835, 2835, 2, 2)
    palette = bytes([0, 0, 0, 0, 255, 255, 255, 0])
    offset = 14 + len(info) + len(palette)
    return struct.pack("<2sI4xI", b"BM", offset + len(pixels), offset) + info + palette + pixels
