"""An import from end to end: unpack, read each file by its content, name the chemicals, and order the axes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewphoton.formats.axes import raster
from fewphoton.formats.labels import Origin, first_few, from_paths, is_anonymous, names_no_chemical, stem, tidy
from fewphoton.formats.readers import units
from fewphoton.formats.readers.archives import Unpacker
from fewphoton.formats.readers.projects import caption_name
from fewphoton.formats.readers.recognising import read_member
from fewphoton.formats.readers.witec_text import GRAPH_FILE, read_graph
from fewphoton.formats.spectra import (
    MAX_SPECTRA,
    MAX_VALUES,
    Floats,
    FormatError,
    Found,
    OtherFormat,
    ReadFile,
    ReadSpectrum,
    Refusal,
    Trace,
    XUnit,
    label_key,
    limit,
    naming,
)
from fewphoton.formats.techniques import other_technique, peak_list


@dataclass(frozen=True)
class _File:
    name: str
    origin: Origin
    found: Found


def read_files(
    files: Sequence[tuple[str, bytes]],
    *,
    label: str | None = None,
    label_all: bool = False,
    x_unit: XUnit | None = None,
    laser_nm: float | None = None,
    is_raman: bool = False,
    map_columns: int | None = None,
) -> list[ReadFile]:
    """Read every spectrum in `files`, pairs of a path and its content, or raise FormatError.

    An archive gives one ReadFile for each file in it, and a project one for each measurement. `label` names the
    spectra that have no name of their own, and with `label_all`, or where all have one and the same, every spectrum
    that has no label column. `x_unit` is the unit of axes that nothing marks. `laser_nm` turns wavelengths into Raman
    shifts. `is_raman` overrules files that say otherwise. `map_columns` lays out files that state no positions as maps.
    """
    if laser_nm is not None and not units.LASERS_NM[0] <= laser_nm <= units.LASERS_NM[1]:
        raise FormatError(f"laser_nm is {laser_nm:g}. Give the laser's wavelength in nanometres, such as 785.")
    unpacker, read = Unpacker(), list[_File]()
    n_spectra = n_values = 0
    for file in _each_file(files, unpacker):
        with naming(file.name):
            limit(n_spectra := n_spectra + len(file.found.traces), MAX_SPECTRA, "spectra")
            limit(n_values := n_values + sum(len(trace.y) for trace in file.found.traces), MAX_VALUES, "values")
            if map_columns:
                _lay_out(file.found, map_columns)
        read.append(file)
    if not read:
        sent = first_few([name for name, _ in files]) or "The request"
        raise FormatError(f"{sent}: no file of spectra was found. Send text, CSV, xlsx or a spectrometer's own file.")
    if unpacker.ignored:
        read[0].found.notes.append(f"Ignored, as not spectra: {first_few(unpacker.ignored)}.")
    read, finishing = _without_copies(read), _Finishing(x_unit, laser_nm, is_raman)
    paths = from_paths([file.origin for file in read])
    own = [_own_names(file.found, path_name) for file, (path_name, _) in zip(read, paths, strict=True)]
    label_all = label_all or len({label_key(each) for of_file in own for each in of_file}) == 1
    finished = []
    for file, own_names, path in zip(read, own, paths, strict=True):
        with naming(file.name):
            chemicals = _chemicals(file.found, own_names, (label or "").strip(), label_all, *path)
            finished.append(finishing.file(file.name, file.found, list(map(tidy, chemicals))))
    return finished


def _each_file(files: Sequence[tuple[str, bytes]], unpacker: Unpacker) -> Iterator[_File]:
    """One in another format is passed over if a file of the same name could be read, and is otherwise refused."""
    graphs: dict[tuple[str, Origin], dict[str, bytes]] = defaultdict(dict)
    others, first_of = list[tuple[str, str, OtherFormat]](), dict[str, Found]()
    for member in (each for name, content in files for each in unpacker.members(name, content)):
        if graph := GRAPH_FILE.fullmatch(member.origin.path):
            key = member.name.rpartition("(")[0].strip(), replace(member.origin, path=f"{caption_name(graph[1])}.txt")
            graphs[key][graph[2].lower()] = member.content
            continue
        with naming(member.name):
            try:
                founds = read_member(member)
            except OtherFormat as refusal:
                others.append((member.name, stem(member.origin.path), refusal))
                continue
        if founds[0].format == "Bruker OPUS":  # Its extension counts the measurements.
            member = replace(member, origin=replace(member.origin, path=re.sub(r"\.\d+$", ".opus", member.origin.path)))
        first_of.setdefault(stem(member.origin.path), founds[0])
        for found in founds:
            title, titled = caption_name(found.part).replace("/", "∕"), member.origin
            if not is_anonymous(title):
                titled = Origin(f"{title}.csv", member.origin.path)
            if len(founds) == 1:
                yield _File(member.name, titled if is_anonymous(stem(member.origin.path)) else member.origin, found)
            else:
                yield _File(f"{member.name}[{found.part}]", titled, found)
    for (name, origin), contents in graphs.items():
        with naming(name):
            yield _File(name, origin, read_graph(contents))
    for name, its_stem, other in others:
        with naming(name):
            if its_stem not in first_of:
                raise other
        first_of[its_stem].notes.append(f"It was read in place of {name}, which is in another format.")


def _lay_out(found: Found, columns: int) -> None:
    count = len(found.traces)
    if count == 1 or found.traces[0].position:
        return
    if count % columns:
        raise Refusal(f"its {count:,} spectra do not fill rows of {columns:,}. Check map_columns.")
    names = [trace.name for trace in found.traces]
    if len(set(names)) == count:  # They are the pixels' own.
        found.labelled, names = False, [""] * count
    placed = zip(found.traces, names, raster(count, columns), strict=True)
    found.traces = [replace(trace, name=name, position=position) for trace, name, position in placed]


def _without_copies(files: list[_File]) -> list[_File]:
    """A measurement that was saved in two formats would pass for two replicates that agree perfectly."""
    kept, by_stem = [], dict[tuple[str, str], _File]()
    for file in files:
        first = by_stem.setdefault((file.origin.path.rpartition("/")[0], stem(file.origin.path)), file)
        traces = first.found.traces, file.found.traces
        if first.found.format != file.found.format and len(traces[0]) == len(traces[1]) and all(map(_alike, *traces)):
            first.found.notes.append(f"{file.name} holds the same spectra, and was left out.")
        else:
            kept.append(file)
    return kept


def _alike(one: Trace, other: Trace) -> bool:
    """In either direction, and to the digits that a text export keeps."""
    return len(one.y) == len(other.y) and np.allclose(np.sort(one.y), np.sort(other.y), atol=1e-4 * np.ptp(one.y))


class _Finishing:
    """Gives the spectra of one import their final axes, and one spelling for each chemical."""

    def __init__(self, x_unit: XUnit | None, laser_nm: float | None, is_raman: bool) -> None:
        self._x_unit, self._laser_nm, self._is_raman = x_unit, laser_nm, is_raman
        self._spellings: dict[str, str] = {}
        self._axes: dict[bytes, tuple[Floats, str]] = {}

    def file(self, name: str, found: Found, chemicals: list[str]) -> ReadFile:
        unit, laser_nm = units.settled(found, self._x_unit, self._laser_nm)
        said = {each: other_technique([each] if each else found.says) for each in {t.says for t in found.traces}}
        spectra, others = [], dict[str, None]()
        for chemical, trace in zip(chemicals, found.traces, strict=True):
            x = units.shifts_cm1(trace.x, laser_nm) if laser_nm else trace.x
            order = slice(None, None, 1 if x[0] < x[-1] else -1)
            if (key := x[order].tobytes()) not in self._axes:
                self._axes[key] = np.frombuffer(key), peak_list(x)
            x, peaks = self._axes[key]
            others[other := said[trace.says] or peaks] = None
            chemical = self._spellings.setdefault(label_key(chemical), chemical)
            y = np.ascontiguousarray(trace.y[order])
            not_raman = "" if self._is_raman else other
            spectra.append(ReadSpectrum(chemical, unit, x, y, trace.position, not_raman, trace.properties))
        found.traces.clear()
        ending = "It was taken as Raman, as requested." if self._is_raman else "No model will be learned from that."
        found.notes += [f"It holds {other}. {ending}" for other in others if other]
        says = ", ".join(dict.fromkeys(filter(None, [*found.says, *sorted(said)])))
        return ReadFile(name, found.format, tuple(found.notes), tuple(spectra), says[:200], found.position_unit)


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
        found.notes.append(f"The chemical is named after {source}.")
    if label and kept:
        found.notes.append(f"Spectra with a name of their own kept it, and were not named {label!r}.")
    return [name if name in kept else label for name in own]
