"""JCAMP-DX: plain and compressed tables, linked blocks and NTUPLES, each held to the file's own checks."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fewphoton.formats.axes import Tracer
from fewphoton.formats.labels import is_anonymous
from fewphoton.formats.spectra import (
    EXPORT_AGAIN,
    MAX_POINTS,
    MAX_SPECTRA,
    MAX_VALUES,
    Floats,
    Found,
    Refusal,
    Trace,
    XUnit,
    limit,
)
from fewphoton.formats.tables.headings import unit_in
from fewphoton.formats.tables.vendors import laser_in
from fewphoton.formats.text import Text

_TABLES = ("XYDATA", "XYPOINTS", "DATATABLE")
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"
_PLAIN_TOKEN = re.compile(rf"{_NUMBER}(?:[Ee][-+]?\d+)?|[^\s,;]")
# In a compressed table, E and e are digits: only a sign after them makes an exponent.
_COMPRESSED_TOKEN = re.compile(rf"{_NUMBER}(?:[Ee][-+]\d+)?|[@%A-Za-s]\d*\.?\d*|[^\s,;]")
_SQUEEZED = dict(zip("ihgfedcba@ABCDEFGHI", range(-9, 10), strict=True))
_DIFFERENCE = dict(zip("rqponmlkj%JKLMNOPQR", range(-9, 10), strict=True))
_DUPLICATE = dict(zip("STUVWXYZs", range(1, 10), strict=True))


@dataclass
class _Table:
    """A data record, with the labelled values that were in force at it."""

    header: dict[str, str]
    form: str
    line: int
    rows: list[tuple[int, str]] = field(default_factory=list)

    def number(self, label: str, default: float | None = None) -> float:
        stated = self.header.get(label, "").replace(",", ".")
        if re.fullmatch(rf"{_NUMBER}(?:[Ee][-+]?\d+)?", stated) and math.isfinite(float(stated)):
            return float(stated)
        if stated or default is None:
            raise Refusal(f"the table needs a number in ##{label}. {EXPORT_AGAIN}", self.line)
        return default


def is_jcamp(text: Text) -> bool:
    """RRUFF's files borrow the ## labels, but have none of these."""
    return bool(re.search(r"^[ \t]*##(?:JCAMP|XY ?DATA|XY ?POINTS|NTUPLES|PEAK ?TABLE)", text.head, re.M | re.I))


def read_jcamp(text: Text) -> Found:
    tracer, traces, units, values = Tracer(), list[Trace](), set(), 0
    notes, laser_nm = [], None
    for table in _tables(text):
        title = table.header.get("TITLE", "")
        if re.search(r"(?:DARK|REFERENCE) SPECTRUM$", title):  # Ocean's software saves them beside the result.
            notes.append(f"The block {title!r} was left out.")
            continue
        x, y = _points(table)
        limit(values := values + len(y), MAX_VALUES, "values")
        limit(len(traces) + 1, MAX_SPECTRA, "spectra")
        anonymous = is_anonymous(title) or title.endswith("PROCESSED SPECTRUM")
        says = ", ".join(filter(None, (table.header.get(label, "") for label in ("DATATYPE", "XUNITS", "YUNITS"))))
        traces.append(tracer.trace(x, y, "" if anonymous else title, table.line, says=says))
        laser_nm = laser_in("\n".join(f"{label.lstrip('$.')}={value}" for label, value in table.header.items()))
        units.add(_unit(table))
    if not traces:
        raise Refusal("it holds no spectrum, perhaps only a list of peaks. Export the whole spectrum.")
    if len(units) > 1:
        raise Refusal("its blocks have axes in different units. Export them as separate files.")
    return Found("JCAMP-DX", units.pop(), traces, notes + tracer.notes, laser_nm=laser_nm)


def _unit(table: _Table) -> XUnit | None:
    stated = table.header.get("XUNITS", "")
    unit = unit_in(stated)
    if unit is None and stated and not stated.upper().startswith("ARB"):
        raise Refusal(f"the axis is in {stated[:40]}. Export it in 1/CM or NANOMETERS.", table.line)
    return unit


def _tables(text: Text) -> Iterator[_Table]:
    blocks: list[dict[str, str]] = []
    table, label, line, ended, size = None, "", 0, False, 0
    for line, content in enumerate(text.open(), 1):
        content = content.partition("$$")[0].strip().strip("\0\x1a")
        if not content.startswith("##"):
            if table and content:
                table.rows.append((line, content))
                limit(len(table.rows), MAX_POINTS + 1, "points in a spectrum")
                limit(size := size + len(content), 64 * MAX_POINTS, "characters in a table")
            elif blocks and content and blocks[-1].get(label, "").endswith(","):
                blocks[-1][label] = (blocks[-1][label] + content)[:1000]
            continue
        if table:
            yield table
        size = 0
        label, _, value = content[2:1000].partition("=")
        table, label, value = None, re.sub(r"[\s/_-]", "", label).upper(), value.strip()
        if label == "TITLE" or (not blocks and label != "END"):
            blocks.append({})
        if label == "END":
            blocks, ended = blocks[:-1], True
        elif label in _TABLES and "PEAKS" not in value.upper():
            form = value.upper().replace(" ", "")
            table = _Table(_page_header(blocks[-1], form, line) if label == "DATATABLE" else blocks[-1], form, line)
        else:
            blocks[-1][label] = value
    if blocks or not ended:
        raise Refusal(f"the file is cut short: a block has no ##END. {EXPORT_AGAIN}", line)


def _page_header(block: dict[str, str], form: str, line: int) -> dict[str, str]:
    """An NTUPLES page's entries in its block's lists, under the labels that a plain table would use."""
    symbols = [symbol.strip().upper() for symbol in block.get("SYMBOL", "").split(",")]
    used = re.match(r"\((\w+)\+\+\((\w+)\.\.|\((\w)(\w)\.\.", form)
    if not used or not set(filter(None, used.groups())) <= set(symbols):
        raise Refusal(f"the table's variables are not in ##SYMBOL. {EXPORT_AGAIN}", line)
    x, y = (symbols.index(symbol) for symbol in used.groups() if symbol)

    def entry(label: str, index: int) -> str:
        return "".join(block.get(label, "").split(",")[index : index + 1]).strip()

    stated = {"FIRSTX": ("FIRST", x), "LASTX": ("LAST", x), "XUNITS": ("UNITS", x), "NPOINTS": ("VARDIM", y)}
    stated |= {"XFACTOR": ("FACTOR", x), "YFACTOR": ("FACTOR", y), "YUNITS": ("UNITS", y)}
    return {label: entry(*place) for label, place in stated.items()} | {k: v for k, v in block.items() if v}


def _points(table: _Table) -> tuple[Floats, Floats]:
    count = table.number("NPOINTS")
    limit(count, MAX_POINTS, "points in a spectrum")
    rows = table.rows
    if any("," in table.header.get(label, "") for label in ("FIRSTX", "LASTX", "FIRSTY", "XFACTOR", "YFACTOR")):
        rows = [(line, re.sub(r"(?<=\d),(?=\d)", ".", row)) for line, row in rows]
    compressed = any(re.search(r"[@%A-DF-Za-df-s]|^[^.]*\d[Ee]\d", row) for _, row in rows)
    tokens = [(line, (_COMPRESSED_TOKEN if compressed else _PLAIN_TOKEN).findall(row)) for line, row in rows]
    if "++" in table.form:
        x, y = _evenly_spaced(table, tokens, int(count))
    elif re.match(r"\(\w\w(?:\.\.\w\w)?\)", table.form):
        pairs = [_value(token, line, {}) for line, row in tokens for token in row]
        _require_count(table, len(pairs) / 2, count)
        x, y = np.array(pairs[::2]) * table.number("XFACTOR", 1), np.array(pairs[1::2])
    else:
        raise Refusal(f"tables of the form {table.form[:40]} are not read. Export it as XYDATA.", table.line)
    return x, y * table.number("YFACTOR", 1)


def _require_count(table: _Table, found: float, stated: float) -> None:
    if found != stated or not found:
        line = table.rows[-1][0] if table.rows else table.line
        raise Refusal(f"the table has {found:g} points, but ##NPOINTS is {stated:g}. {EXPORT_AGAIN}", line)


def _value(token: str, line: int, digits: dict[str, int]) -> float:
    try:
        return math.nan if token == "?" else float(f"{digits.get(token[0], token[0])}{token[1:]}")
    except ValueError:
        raise Refusal(f"{token[:40]!r} is not a number. {EXPORT_AGAIN}", line) from None


def _evenly_spaced(table: _Table, tokens: list[tuple[int, list[str]]], count: int) -> tuple[Floats, Floats]:
    y: list[float] = []
    marks = []  # Each line's number, its stated x, and the index of its first y.
    expects_check = False
    for line, row in tokens:
        if len(row) < 2:
            raise Refusal(f"the line has no intensities. {EXPORT_AGAIN}", line)
        values, ends_in_difference = _expand(row[1:], line, count + 1 - len(y))
        marks.append((line, _value(row[0], line, _SQUEEZED), len(y) - expects_check))
        if expects_check:
            check = values.pop(0)
            closing_zero = check == 0 and not values and len(y) == count  # As one of the standard's test files has.
            if not math.isclose(check, y[-1], rel_tol=1e-9, abs_tol=1e-9) and not closing_zero:
                raise Refusal(f"the line starts at {check:g}, but the last ended at {y[-1]:g}. {EXPORT_AGAIN}", line)
        y += values
        expects_check = ends_in_difference
    _require_count(table, len(y), count)
    x = np.linspace(table.number("FIRSTX"), table.number("LASTX"), count)
    lines, stated, index = (np.array(column) for column in zip(*marks, strict=True))
    x_factor = table.number("XFACTOR", 1)
    if len(marks) == count and np.allclose(stated[[0, -1]] * x_factor, x[[0, -1]], atol=0.01):
        return stated * x_factor, np.array(y)  # Every point has its own x, which need not be even.
    # Writers round x, and some give the x of the first new point rather than that of the check value.
    slack = 1.5 * abs(x[-1] - x[0]) / max(count - 1, 1) + abs(x_factor) * (not np.any(stated % 1))
    for i in np.flatnonzero(~(abs(stated * x_factor - x[index]) <= slack))[:1]:
        raise Refusal(f"the line is at x = {stated[i] * x_factor:g}, not {x[index[i]]:g}. {EXPORT_AGAIN}", lines[i])
    return x, np.array(y)


def _expand(tokens: list[str], line: int, room: int) -> tuple[list[float], bool]:
    """One line's values, and whether the last came from a difference: the next line then repeats it as a check."""
    values: list[float] = []
    step = None
    for token in tokens:
        if token[0] not in _DIFFERENCE and token[0] not in _DUPLICATE:
            values.append(_value(token, line, _SQUEEZED))
            step = None
            continue
        if token[0] in _DIFFERENCE:
            step, repeats = _value(token, line, _DIFFERENCE), 1.0
        else:
            repeats = _value(token, line, _DUPLICATE) - 1
        if not values or len(values) + repeats > room:
            raise Refusal(f"{token[:40]!r} follows no value, or passes ##NPOINTS. {EXPORT_AGAIN}", line)
        for _ in range(int(repeats)):
            values.append(values[-1] + (step or 0))
    return values, step is not None
