"""Libraries: imported, scanned, and changed only by adding a version to their line."""

import hashlib
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from itertools import chain, count
from typing import Any, BinaryIO

import numpy as np

from fewphoton.errors import ConflictError, RefusedError, UnusableError
from fewphoton.formats import label_key, read_files, read_values
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.jobs.lifecycle import Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.library import properties
from fewphoton.lab.library.layout import maps_among
from fewphoton.lab.library.lines import Lines
from fewphoton.lab.library.uploads import read_small, read_uploads
from fewphoton.lab.library.usability import warnings_of
from fewphoton.schemas import libraries as schema
from fewphoton.store import Axis, Filter, LibraryRecord, ScanRecord, SpectrumStore, StoredSpectrum


class Libraries:
    def __init__(self, store: SpectrumStore, jobs: Jobs, pool: ProcessPool, instrument: CalibratedInstrument) -> None:
        self._store, self._jobs, self._pool, self._instrument = store, jobs, pool, instrument
        self._changing = threading.Lock()  # so that two changes at once do not both follow one version
        store.sweep()

    def get(self, library_id: str) -> LibraryRecord:
        return self._jobs.get(LibraryRecord, library_id)

    def lines(self) -> Lines:
        return Lines(self._jobs.records.links("parent_id", LibraryRecord, Filter()))

    def newest(self, library_id: str) -> LibraryRecord:
        return self.get(self.lines().newest(library_id))

    def view(self, library: LibraryRecord) -> schema.Library:
        lines, axes = self.lines(), self._store.axes(library.id)
        shown = {"newest_id": lines.newest(library.id), "earlier_id": lines.earlier(library.id)}
        warnings = warnings_of(axes, self._instrument.edges_cm1)
        found = {"warnings": warnings, "labels_may_be_values": properties.may_be_values(library)}
        return schema.Library.model_validate(dict(library) | shown | found)

    def placed(self, library_id: str, source: str) -> dict[int, StoredSpectrum]:
        """Those of one file that have a position, by their index."""
        return {index: each for index, each in self._store.spectra(library_id, source=source).items() if each.position}

    def content(self, library_id: str, *, intensities: bool = True) -> list[StoredSpectrum]:
        return list(self._store.spectra(library_id, intensities=intensities).values())

    def spectra(self, library_id: str, chemical: str, offset: int, limit: int | None) -> list[schema.Spectrum]:
        library = self.get(library_id)
        found = self._store.spectra(library_id, chemical and spelled(chemical, library), offset, limit)
        return [_shown(index, one) for index, one in found.items()]

    def values(self, library_id: str, name: str) -> list[schema.LabelValue]:
        known = properties.property_named(name, self.get(library_id))
        return properties.by_label(self.content(library_id, intensities=False), known.name)

    def join_values(self, library_id: str, file: str, content: bytes) -> LibraryRecord:
        """The next version, with the values of a table that names its samples."""
        self._require_newest(self.get(library_id))
        table = read_small(self._pool, read_values, file, content)
        with self._changing:
            self._require_newest(parent := self.get(library_id))
            spectra, notes = properties.joined(self.content(library_id, intensities=False), table, file)
            files = [*parent.files, schema.ReadFile(name=file, format="a table of values", n_spectra=0, notes=notes)]
            return self._add(parent.name, spectra, files, (), map(label_key, parent.blanks), parent, parent.synthetic)

    def import_files(
        self, name: str, files: Sequence[tuple[str, BinaryIO]], *, synthetic: bool = False, **options: Any
    ) -> LibraryRecord:
        """`options` are `only_usable` and those of `read_files`."""
        return self._add(name, *self._imported(files, [], **options), synthetic=synthetic)

    def add_files(
        self, library_id: str, files: Sequence[tuple[str, BinaryIO]], *, synthetic: bool = False, **options: Any
    ) -> LibraryRecord:
        """The next version. A spectrum that it has already is not added again, as that would pass for a replicate."""
        self._require_newest(library := self.get(library_id))
        added, notes = self._imported(files, [each.source for each in library.maps], **options)
        with self._changing:
            self._require_newest(parent := self.get(library_id))
            content = self.content(library_id)
            known = set(map(_fingerprint, content))
            if not (new := [spectrum for spectrum in added if _fingerprint(spectrum) not in known]):
                raise RefusedError("The library has every one of these spectra already.")
            sizes = Counter(spectrum.source for spectrum in new)
            for file in notes:
                if repeats := max(file.n_spectra - sizes[file.name], 0):
                    file.notes.append(f"The library had {repeats} of its spectra already, which were not added again.")
            blanks, synthetic = map(label_key, parent.blanks), synthetic or parent.synthetic
            return self._add(parent.name, content + new, parent.files + notes, (), blanks, parent, synthetic)

    def from_spectra(self, name: str, content: list[StoredSpectrum], synthetic: bool) -> LibraryRecord:
        return self._add(name, content, synthetic=synthetic)

    def from_scans(self, request: schema.ScannedLibraryRequest) -> LibraryRecord:
        return self._add(request.name, [], additions=request.add)

    def revise(self, library_id: str, request: schema.VersionRequest) -> LibraryRecord:
        with self._changing:
            parent = self.get(library_id)
            is_copy = request.name not in (None, parent.name) and self.lines().newest(library_id) != library_id
            if not is_copy:
                self._require_newest(parent)
            content, blanks = self._revised(parent, request)
            name = request.name or parent.name
            return self._add(name, content, parent.files, request.add, blanks, parent, parent.synthetic, is_copy)

    def _revised(self, parent: LibraryRecord, request: schema.VersionRequest) -> tuple[list[StoredSpectrum], set[str]]:
        """Its spectra and the keys of its blanks, before any scan is added."""
        if not any(value for _, value in request):
            raise RefusedError("A new version needs a change: give add, relabel, drop, properties or name.")
        targets = [*request.relabel, *(typed for change in request.properties for typed in change.values)]
        known = {label_key(name) for name in parent.chemicals + parent.blanks}
        for label in (each.chemical for each in targets if each.chemical and label_key(each.chemical) not in known):
            spelled(label, parent)
        for index in [*request.drop, *(each.index or 0 for each in targets)]:
            if not 0 <= index < parent.n_spectra:
                raise RefusedError(f"The library has spectra 0 to {parent.n_spectra - 1}, and none at index {index}.")
        renamed = {spelled(change.chemical, parent): change.to for change in request.relabel if change.chemical}
        moved = {change.index: change.to for change in request.relabel}
        dropped = set(request.drop)
        stored = self.content(parent.id, intensities=bool(request.is_raman))  # only then are any stored anew
        content = [
            replace(spectrum, chemical=moved.get(index) or renamed.get(spectrum.chemical) or spectrum.chemical)
            for index, spectrum in enumerate(properties.edited(stored, parent, request))
            if index not in dropped
        ]
        if request.is_raman:
            content = [replace(each, not_raman="", number=None) if each.not_raman else each for each in content]
        kept = {label_key(name) for name in parent.chemicals if name not in renamed}
        return content, {label_key(renamed.get(name, name)) for name in parent.blanks} - kept

    def _require_newest(self, library: LibraryRecord) -> None:
        if (newest := self.newest(library.id)).id != library.id:
            raise ConflictError(
                f"This is version {library.version}, and the newest is version {newest.version}, {newest.id}. "
                "Change that one, or make a copy under a new name."
            )

    def _imported(
        self, files: Sequence[tuple[str, BinaryIO]], maps: list[str], only_usable: bool = False, **options: Any
    ) -> tuple[list[StoredSpectrum], list[schema.ReadFile]]:
        """`maps` are the names that are taken. A map is known by its file's, so each needs one of its own."""
        read, content = read_uploads(self._pool, partial(read_files, **options), files), []
        for place, file in enumerate(read):
            if file.spectra[0].position:
                names = chain([file.name], (f"{file.name} ({number})" for number in count(2)))
                maps.append(next(name for name in names if name not in maps))
                read[place] = replace(file, name=maps[-1])
            content += [StoredSpectrum(source=read[place].name, **vars(each)) for each in file.spectra]
        axes = {
            (one.source, id(one.x), one.not_raman): Axis(one.source, one.x_unit, one.x, one.not_raman)
            for one in content
        }.values()
        if only_usable and (warnings := warnings_of(axes, self._instrument.edges_cm1)):
            raise UnusableError(" ".join(["Nothing was saved.", *warnings]))
        return content, [schema.ReadFile.model_validate(vars(file) | {"n_spectra": len(file.spectra)}) for file in read]

    def _add(
        self,
        name: str,
        content: list[StoredSpectrum],
        files: Sequence[schema.ReadFile] = (),
        additions: Sequence[schema.Addition] = (),
        blank_keys: Iterable[str] = (),
        parent: LibraryRecord | None = None,
        synthetic: bool = False,
        is_copy: bool = False,
    ) -> LibraryRecord:
        blank_keys, simulated = {"blank", *blank_keys}, bool(parent and parent.simulated)
        for addition in additions:
            key = label_key(addition.chemical)
            if addition.blank and key not in blank_keys and any(label_key(s.chemical) == key for s in content):
                raise RefusedError(f"{addition.chemical} is a chemical of this library. Give the blank another name.")
            if addition.blank:
                blank_keys.add(key)
            scan = self._jobs.done(ScanRecord, addition.scan_id)
            content.append(_scanned(scan, addition.chemical, blank=key in blank_keys))
            simulated |= scan.simulated
        if not content:
            raise RefusedError("A library needs at least one spectrum, and this one would have none.")
        spellings: dict[str, str] = {}
        content = [replace(s, chemical=spellings.setdefault(label_key(s.chemical), s.chemical)) for s in content]
        sizes = Counter(spectrum.chemical for spectrum in content)
        chemicals = [label for label in sizes if label_key(label) not in blank_keys]
        library = LibraryRecord(
            name=name,
            version=parent.version + 1 if parent and not is_copy else 1,
            parent_id=parent.id if parent and not is_copy else "",
            copied_from=parent.id if parent and is_copy else "",
            hidden=bool(parent and parent.hidden and not is_copy),
            synthetic=synthetic,
            simulated=simulated,
            n_spectra=len(content),
            n_chemicals=len(chemicals),
            chemicals=chemicals,
            blanks=[label for label in sizes if label_key(label) in blank_keys],
            replicates=[schema.Replicates(chemical=label, n_spectra=size) for label, size in sizes.items()],
            files=list(files),
            maps=maps_among(content, files),
            properties=properties.summed_up(content),
        ).ended("done")
        self._store.add(library, content)
        return library


def spelled(label: str, library: schema.LibraryDetails) -> str:
    """A label as the library spells it, whatever its case and spacing."""
    return spelled_among(label, library.chemicals + library.blanks, "library")


def spelled_among(label: str, names: Sequence[str], owner: str) -> str:
    known = {label_key(name): name for name in names}
    if label_key(label) not in known:
        nearest = [known[key] for key in get_close_matches(label_key(label), known, n=5, cutoff=0)]
        raise RefusedError(f"The {owner} has no {label!r}. Its nearest labels are: {', '.join(nearest)}.")
    return known[label_key(label)]


def _shown(index: int, spectrum: StoredSpectrum) -> schema.Spectrum:
    known = [{"name": name, "value": value} for name, _, value in spectrum.properties]
    shown = {"index": index, "position": spectrum.position or [], "properties": known}
    return schema.Spectrum.model_validate(vars(spectrum) | shown)


def _fingerprint(spectrum: StoredSpectrum) -> tuple[str, bytes, bytes]:
    return label_key(spectrum.chemical), spectrum.x[[0, -1]].tobytes(), hashlib.sha256(spectrum.y.data).digest()


def _scanned(scan: ScanRecord, chemical: str, *, blank: bool) -> StoredSpectrum:
    shift_cm1, spectrum_hz, sd_hz = scan.shift_cm1, scan.spectrum_hz, scan.spectrum_sd_hz
    # Pure noise has a ratio of 1. Below 2, a model would learn more of the noise than of the chemical.
    if not blank and np.sum(spectrum_hz**2) <= 2 * np.sum(sd_hz**2):
        raise RefusedError(f"The scan {scan.id} is mostly noise. Check the laser and the focus, or scan for longer.")
    return StoredSpectrum(chemical, scan.id, "cm-1", shift_cm1, spectrum_hz, sd_hz)
