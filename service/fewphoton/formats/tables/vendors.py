"""What instrument software says in the lines around its table: who wrote it, the axis's unit, how long it is."""

import re

import numpy as np

from fewphoton.formats.axes import Tracer, could_be_nm
from fewphoton.formats.labels import is_anonymous
from fewphoton.formats.spectra import EXPORT_AGAIN, Floats, Found, Refusal, XUnit
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.headings import unit_in

_MAKERS = {
    "Horiba": r"^#(?:Acq\. time|AxisType)",
    "Renishaw": r"#Wave\W+#Intensity",
    "B&W Tek": r"^File Version\W+BW",
    "Wasatch": r"^(?:ENLIGHTEN Version|Dash Output)",
    "WITec": r"^//Exported ASCII|^X-Axis\W.*Spec\.Data",
    "Ocean": r"^>>>>>",
    "RRUFF": r"^##RRUFFID",
}
_UNIT = r"^(?:#AxisUnit\[1\]|[#/% ]*X[ _-]?(?:Axis)?[ _]?(?:Units?|mode|label|type|(?=:)))[\s=:,;]+(.+)"
_CENTRE = r"^\W*(?:cent(?:er|re|ral) )?wavelength(?: \(nm\))?[\s=:]+(\d+)"
_SAYS = r"^\W*(?:(?:file|data|spectrum) ?type|technique|Y[ _-]?(?:axis)?[ _]?(?:units?|label|mode))[\s=:,;]+(.+)"
_LASER = (
    r"^\W*(?:raman[ _]?)?(?:laser|excitation)[ _]?(?:wave ?length|line|lambda)?[ _]?(?:[(\[]?nm[)\]]?)?[\s=:,;]+"
    r"(\d{3,4}(?:[.,]\d+)?)(?! ?m?w|\d)"
)
_OCEAN_LETTERS = {"W": "Wavelength", "D": "Dark", "R": "Reference", "S": "Sample", "P": "Processed"}
_ROWS = r"^(?:Number of Pixels in (?:Processed )?Spectrum|SizeGraph|pixel_num)\W+(\d{1,9})\b"


def laser_in(settings: str) -> float | None:
    stated = re.search(_LASER, settings, re.M | re.I)
    return stated and float(stated[1].replace(",", "."))


def spelled_out(headings: list[str]) -> list[str]:
    is_lettered = {"W", "P"} <= {*headings} <= {"", *_OCEAN_LETTERS}
    return [_OCEAN_LETTERS.get(each, each) for each in headings] if is_lettered else headings


class Preamble:
    """The lines above a table's first row of numbers, and those below its last."""

    def __init__(self, grid: Grid, body: range) -> None:
        self._grid, self._body = grid, body
        rows = [*range(min(body.start, 300)), *range(body.stop, min(len(grid), body.stop + 300))]
        self._words = "\n".join(" ".join(grid.words(row)[:8]).strip() for row in rows)
        self.maker = next((maker for maker, mark in _MAKERS.items() if self._search(mark)), None)
        self.format = f"{self.maker} text" if self.maker else "table"
        self.says: list[str] = re.findall(_SAYS, self._words, re.M | re.I)
        self.laser_nm = laser_in(self._words)

    def _search(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self._words, re.M | re.I)

    def x_unit(self, x: Floats) -> XUnit | None:
        if stated := self._search(_UNIT):
            return unit_in(stated[1])
        if self.maker == "RRUFF":
            return "cm-1"
        # A spectrograph's setting lies at the middle of its narrow window. A laser's wavelength seldom does.
        centre, low, high = self._search(_CENTRE), np.nanmin(x), np.nanmax(x)
        is_centred = centre and abs(int(centre[1]) - (low + high) / 2) < (high - low) / 10 + 1 and high < 2.5 * low
        return "nm" if (self.maker == "Ocean" or is_centred) and could_be_nm(x) else None

    def require_complete(self, n_points: int) -> list[str]:
        """Refuse a table that is shorter than its header says. Where that is only a doubt, return it as a note."""
        grid = self._grid
        last_line, footer = grid.lines[self._body[-1]], "".join(grid.words(len(grid) - 1))
        stated = self._search(_ROWS)
        if stated and n_points < int(stated[1]) and not self._search(r"^all_data_save\W+0"):
            raise Refusal(
                f"the table ends after {n_points} of the {stated[1]} points that its header announces. {EXPORT_AGAIN} "
                f"If you cropped it on purpose, delete the line {stated[0]!r}.",
                last_line,
            )
        # ENLIGHTEN's pixel count is the detector's, also when the spectrum was cropped or interpolated.
        pixels = self._search(r"^Pixel Count\W+(\d{1,9})\b")
        if pixels and n_points < int(pixels[1]):
            doubt = f"it has {n_points} points, from a detector of {pixels[1]} pixels"
        elif self.maker == "RRUFF" and not footer.startswith("##END"):
            doubt = "it has no ##END line"
        else:
            return []
        if grid.text.ends_in_mid_line:
            raise Refusal(f"the file is cut short: {doubt}. {EXPORT_AGAIN}", last_line)
        return [f"Check that the file is complete: {doubt}."]


def read_dash(grid: Grid) -> Found:
    """Wasatch's row-ordered export: each line has its settings, a wavelength polynomial, and then its pixels."""
    header = grid.words(1) if len(grid) > 2 else []
    needed = ["Note", "CCD C0", "CCD C1", "CCD C2", "CCD C3", "Laser Wavelength", "Pixel Count"]
    if not set(needed) <= set(header):
        raise Refusal(f"the header or the spectra are missing. {EXPORT_AGAIN}", grid.lines[-1])
    note, *terms, laser, count = map(header.index, needed)
    terms += [header.index("CCD C4")] if "CCD C4" in header else []
    tracer = Tracer()
    traces, units, measurement, axes = [], set[XUnit](), None, dict[str, Floats]()
    for row in range(2, len(grid)):
        cells, name = grid.block(range(row, row + 1), len(header))[0], grid.texts(row).get(note, "")
        y = cells[count + 1 : grid.widths[row]]
        grid.require_numbers(range(row, row + 1), range(count + 1, len(cells)))
        if name in ("pixels", "wavelengths", "wavenumbers"):
            axes[name] = y
        elif cells[0] != measurement and not np.isnan(cells[0]):  # Its later lines are raw, dark and reference.
            if len(y) != cells[count] or any(len(axis) != len(y) for axis in axes.values()):
                raise Refusal(f"{len(y)} pixels, not {cells[count]:g}. {EXPORT_AGAIN}", grid.lines[row])
            x = axes.get("wavelengths", np.polynomial.polynomial.polyval(np.arange(len(y)), cells[terms]))
            if cells[laser] > 0:
                x = axes.get("wavenumbers", 1e7 / cells[laser] - 1e7 / x)
            units.add("cm-1" if cells[laser] > 0 else "nm")
            traces.append(tracer.trace(x, y, "" if is_anonymous(name) else name, int(grid.lines[row])))
            measurement, axes = cells[0], {}
    if len(units) != 1:
        raise Refusal("it holds no spectra, or spectra with and without a laser wavelength. Export them apart.")
    return Found(
        "Wasatch text", units.pop(), traces, ["One spectrum a row; raw, dark and reference rows were left out."]
    )
