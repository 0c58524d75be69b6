"""An import from end to end: unpack, read each file by its content, name the chemicals, and order the axes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewphoton.formats.labels import from_paths, is_anonymous, names_no_chemical, tidy
from fewphoton.formats.readers.archives import Member, Unpacker
from fewphoton.formats.readers.binary import read_binary
from fewphoton.formats.readers.jcamp import is_jcamp, read_jcamp
from fewphoton.formats.spectra import (
    MAX_SPECTRA,
    MAX_VALUES,
    Floats,
    FormatError,
    Found,
    ReadFile,
    ReadSpectrum,
    Refusal,
    XUnit,
    label_key,
    limit,
    naming,
)
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.rows import read_spectra
from fewphoton.formats.text import Text


def read_files(
    files: Sequence[tuple[str, bytes]],
    *,
    label: str | None = None,
    label_all: bool = False,
    x_unit: XUnit | None = None,
    laser_nm: float | None = None,
) -> list[ReadFile]:
    """Read every spectrum in `files`, pairs of a path and its content, or raise FormatError.

    An archive gives one ReadFile for each file in it. `label` names the spectra that have no name of their own, and
    with `label_all`, or where all have one and the same, every spectrum that has no label column.
    `x_unit` is the unit of axes that nothing marks. `laser_nm` turns wavelengths into Raman shifts.
    """
    if laser_nm is not None and not 100 <= laser_nm <= 3000:
        raise FormatError(f"laser_nm is {laser_nm:g}. Give the laser's wavelength in nanometres, such as 785.")
    unpacker, names, origins, founds = Unpacker(), [], [], []
    n_spectra = n_values = 0
    for name, content in files:
        for member in unpacker.members(name, content):
            with naming(member.name):
                found = _read(member)
                limit(n_spectra := n_spectra + len(found.traces), MAX_SPECTRA, "spectra")
                limit(n_values := n_values + sum(len(trace.y) for trace in found.traces), MAX_VALUES, "values")
            names.append(member.name)
            origins.append(member.origin)
            founds.append(found)
    if not founds:
        sent = ", ".join(name for name, _ in files[:5]) or "The request"
        raise FormatError(f"{sent}: no file of spectra was found. Send text, CSV, xlsx, JCAMP-DX, SPC, WDF or SPE.")
    if ignored := unpacker.ignored:
        more = f" and {len(ignored) - 5} more" * (len(ignored) > 5)
        founds[0].notes.append(f"Ignored, as not spectra: {', '.join(ignored[:5])}{more}.")

    spellings: dict[str, str] = {}
    axes: dict[bytes, Floats] = {}
    read = []
    paths = from_paths(origins)
    own = [_own_names(found, path_name) for found, (path_name, _) in zip(founds, paths, strict=True)]
    label_all = label_all or len({label_key(each) for of_file in own for each in of_file}) == 1
    for name, found, own_names, path in zip(names, founds, own, paths, strict=True):
        with naming(name):
            chemicals = list(map(tidy, _chemicals(found, own_names, (label or "").strip(), label_all, *path)))
            unit, converts = _unit(found, x_unit, laser_nm)
            spectra = []
            for chemical, trace in zip(chemicals, found.traces, strict=True):
                x = _raman_shift_cm1(trace.x, laser_nm) if converts and laser_nm else trace.x
                order = slice(None, None, 1 if x[0] < x[-1] else -1)
                key = x[order].tobytes()
                x = axes.setdefault(key, np.frombuffer(key))
                chemical = spellings.setdefault(label_key(chemical), chemical)
                spectra.append(ReadSpectrum(chemical, unit, x, np.ascontiguousarray(trace.y[order])))
            found.traces.clear()
        read.append(ReadFile(name, found.format, tuple(found.notes), tuple(spectra)))
    return read


def _read(member: Member) -> Found:
    if member.is_sheet:
        return replace(read_spectra(Grid(Text.of(member.content), "\t")), format="xlsx")
    if binary := read_binary(member.origin.path, member.content):
        if not binary.traces:
            raise Refusal("it holds no spectrum. Export it again.")
        return binary
    text = Text.of(member.content)
    if is_jcamp(text):
        found = read_jcamp(text)
    else:
        found = read_spectra(grid := Grid(text))
        found.notes.insert(0, grid.describe())
    found.notes += text.notes
    return found


def _own_names(found: Found, path_name: str) -> list[str]:
    # A lone heading or title is more often "Intensität" or a serial number than a chemical.
    if len(found.traces) == 1 and not found.labelled and not is_anonymous(path_name):
        return [path_name]
    return [trace.name or path_name * (not found.labelled) for trace in found.traces]


def _chemicals(found: Found, own: list[str], label: str, label_all: bool, path_name: str, source: str) -> list[str]:
    if found.labelled:
        found.notes.append("The chemicals are named by the label column" + (", not the request." if label else "."))
        return own
    kept = {name for name in own if not (label and (label_all or names_no_chemical(name)))}
    if kept - {path_name}:
        found.notes.append("The chemicals are named by their headings.")
    if path_name in kept:
        found.notes.append(f"The chemical is named {path_name!r}, after {source}.")
    if label and kept:
        found.notes.append(f"Spectra with a name of their own kept it, and were not named {label!r}.")
    return [name if name in kept else label for name in own]


def _unit(found: Found, x_unit: XUnit | None, laser_nm: float | None) -> tuple[XUnit, bool]:
    """The unit that the spectra will have, and whether their wavelengths must be converted to get it."""
    unit = found.x_unit or x_unit or "cm-1"
    if found.x_unit is None:
        advice = ", as requested" if x_unit else "; set x_unit if it is not"
        found.notes.append(f"Nothing marks the axis's unit, so it was taken as {unit}{advice}.")
    elif x_unit not in (None, unit):
        found.notes.append(f"The file marks its axis as {unit}, so x_unit was not used.")
    if unit == "nm" and laser_nm:
        found.notes.append(f"Wavelengths were converted to Raman shifts for a laser of {laser_nm:g} nm.")
        return "cm-1", True
    if unit == "nm":
        found.notes.append("The axis is in nm. Set laser_nm to convert it to Raman shift.")
    return unit, False


def _raman_shift_cm1(wavelength_nm: Floats, laser_nm: float) -> Floats:
    if wavelength_nm.min() < 1:
        raise Refusal(f"the axis reaches {wavelength_nm.min():g}, so it is not a wavelength in nm. Check x_unit.")
    return 1e7 / laser_nm - 1e7 / wavelength_nm
