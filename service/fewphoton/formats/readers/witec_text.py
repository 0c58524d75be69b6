"""WITec's text exports that are not one table: TrueMatch files, and a graph in three files."""

import re
from collections.abc import Iterator, Mapping

from fewphoton.formats.axes import Tracer, raster
from fewphoton.formats.spectra import EXPORT_AGAIN, Floats, Found, Refusal
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import unit_in
from fewphoton.formats.text import Text, number

GRAPH_FILE = re.compile(r"(.*?) ?\((Header|X-Axis|Y-Axis)\)\.\w+", re.I)


def _settings(text: str) -> dict[str, str]:
    return {key.strip(): value.strip() for key, value in re.findall(r"^([^=\n]+)=(.*)$", text, re.M)}


def _stated(settings: Mapping[str, str], key: str) -> float:
    """0 if it is not."""
    return number(settings.get(key) or "0", "," if "," in settings.get(key, "") else ".") or 0


def _numbers(text: Text, lines_above: int = 0) -> Floats:
    try:
        grid = Grid(text, "\t" if re.search(r"^\s*\S+\s*$", text.head.strip().partition("\n")[0]) else None)
        grid.require_numbers(rows := range(len(grid)), range(grid.widths.max()))
    except Refusal as refusal:
        raise Refusal(str(refusal), refusal.line and refusal.line + lines_above) from None
    return grid.block(rows)


def is_truematch(text: Text) -> bool:
    return "[WITEC_TRUEMATCH_ASCII_HEADER]" in text.head[:1000]


def read_truematch(text: Text) -> Iterator[Found]:
    """Version 1 has x beside each y. Version 2 has one axis, and a section of y for each accumulation."""
    before, *sections = re.split(r"^[ \t]*\[(\w+)\][ \t]*$", text.open().read(), flags=re.M)
    line, settings, axis = before.count("\n"), dict[str, str](), None
    for name, body in zip(sections[::2], sections[1::2], strict=True):
        if name == "SpectrumHeader":
            settings = _settings(body)
        elif name in ("XData", "SpectrumData"):
            table = _numbers(Text(body.encode(), "utf_8"), line)
            axis = table[:, 0] if name == "XData" or table.shape[1] == 2 else axis
        if name == "SpectrumData":
            if axis is None or table.shape[1] > 2 or not len(table) == len(axis) >= _stated(settings, "SpectrumSize"):
                raise Refusal(f"this spectrum lacks its axis or some of its points. {EXPORT_AGAIN}", line + 1)
            found = Found("WITec TrueMatch", unit_in(settings.get("XDataKind", "")), [])
            found.traces.append(Tracer().trace(axis, table[:, -1], lines=line + 1))
            found.laser_nm, found.part = _stated(settings, "ExcitationWavelength"), settings.get("Title", "")
            yield found
        line += body.count("\n")


def read_graph(files: Mapping[str, bytes]) -> Found:
    """From the contents of its `header`, `x-axis` and `y-axis`. The last has a map's spectra row after row."""
    if missing := [name for name in ("Header", "X-Axis", "Y-Axis") if name.lower() not in files]:
        raise Refusal(f"WITec exports a graph as three files. Import its ({missing[0]}) file with this one.")
    settings = _settings(Text.of(files["header"]).open().read())
    x, ys = (_numbers(Text.of(files[name])).ravel() for name in ("x-axis", "y-axis"))
    columns, rows = (max(_stated(settings, f"Size{side}"), 1) for side in "XY")
    if len(ys) != columns * rows * len(x):
        raise Refusal(f"it has {len(ys)} values, for {columns * rows:g} spectra of {len(x)} points. {EXPORT_AGAIN}")
    pitch = _stated(settings, "ScanWidth") / columns, _stated(settings, "ScanHeight") / rows
    is_scaled = all(pitch) and re.fullmatch(r"\W*[uµμ]m", settings.get("ScanUnit", ""))
    positions = raster(len(ys) // len(x), int(columns), pitch if is_scaled else (1, 1)) if len(ys) > len(x) else []
    traces = Tracer().on_one_axis(x, ys, positions)
    return Found("WITec text", unit_in(settings.get("XAxisUnit", "")), traces, position_unit="um" if is_scaled else "")
