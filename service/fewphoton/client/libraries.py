"""Libraries, and the scans that add to them, as Python calls."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewphoton.client.arguments import Ref, as_records, as_tags, id_of, in_path
from fewphoton.client.connection import Connection, ServiceError
from fewphoton.schemas.choices import Demo, ScanMethod
from fewphoton.schemas.libraries import Library, ListedLibrary, MapPicture, Scan, ScanSummary, Spectra, Spectrum

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Source = str | os.PathLike[str] | tuple[str, bytes]
"""A file, a folder, or a file's name and content."""


class LibraryCalls(Connection):
    def import_library(self, *sources: Source, name: str | None = None, **options: Any) -> Library:
        """Look at its `warnings`, or pass `only_usable=True` to have such files refused."""
        files = _all_files(sources)
        return self._upload(
            "/libraries", files, {"name": name or Path(files[0][0]).parts[0].partition(".")[0], **options}
        )

    def add_files(self, library: Ref, *sources: Source, **options: Any) -> Library:
        """A new version, after the library's newest."""
        return self._upload(f"/libraries/{self.get_library(library).newest_id}/files", _all_files(sources), options)

    def demo_library(self, of: Demo = "solvents") -> Library:
        """Synthetic spectra to try things out with."""
        return self._read(Library, self.request("POST", "/libraries/demo", params={"of": of}))

    def spectra(self, library: Ref, chemical: str | None = None) -> list[Spectrum]:
        return self._get(Spectra, f"/libraries/{in_path(library)}/spectra", chemical=chemical).spectra

    def revise_library(self, library: Ref, **changes: Any) -> Library:
        """The changes name spectra of this version, so it must be the newest."""
        return self._send(Library, "POST", f"/libraries/{in_path(library)}/versions", changes)

    def join_values(self, library: Ref, table: Source) -> Library:
        """A new version, with the properties of a table that has one sample a row."""
        (file,), path = _all_files([table]), f"/libraries/{self.get_library(library).newest_id}/values"
        return self._read(Library, self.request("POST", path, files={"file": file}))

    def set_values(
        self, library: Ref, name: str, values: Mapping[str, float | None], unit: str | None = None
    ) -> Library:
        """A new version, with this property's value for each of these labels. None clears one."""
        change = {"name": name, "unit": unit, "values": as_records(values, "chemical", "value")}
        return self.revise_library(self.get_library(library).newest_id, properties=change)

    def scan(
        self,
        *,
        method: ScanMethod | None = None,
        metadata: Mapping[str, str | float] | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Scan:
        return self._start(Scan, "/scans", {"method": method, "metadata": as_tags(metadata), **options}, wait)

    def get_scan(self, scan: Ref) -> Scan:
        return self._get(Scan, f"/scans/{in_path(scan)}")

    def scans(self, limit: int = 50, **filters: Any) -> list[ScanSummary]:
        return self._list(ScanSummary, "/scans", limit, **filters)

    def add_scan(self, library: Ref, scan: Ref, chemical: str, *, blank: bool = False) -> Library:
        """A new version, after the library's newest."""
        return self.revise_library(
            self.get_library(library).newest_id, add={"scan_id": id_of(scan), "chemical": chemical, "blank": blank}
        )

    def library_from_scans(self, name: str, scans: Mapping[str, Ref], blanks: Sequence[str] = ()) -> Library:
        add = [{"scan_id": id_of(scan), "chemical": label, "blank": label in blanks} for label, scan in scans.items()]
        return self._send(Library, "POST", "/libraries/from-scans", {"name": name, "add": add})

    def imported_map(
        self, library: Ref, index: int = 0, *, low_cm1: float | None = None, high_cm1: float | None = None
    ) -> MapPicture:
        """One of the library's `maps`, as a picture."""
        return self._get(MapPicture, f"/libraries/{in_path(library)}/maps/{index}", low_cm1=low_cm1, high_cm1=high_cm1)

    def library_from_map(
        self,
        library: Ref,
        name: str,
        picks: Mapping[str, ArrayLike] | None = None,
        *,
        purest: int | None = None,
        index: int = 0,
    ) -> Library:
        """From each chemical's pixels, as their numbers or as a mask of the map, or from so many `purest` spectra."""
        import numpy as np

        arrays = {chemical: np.asarray(pixels) for chemical, pixels in (picks or {}).items()}
        listed = [
            {"chemical": chemical, "pixels": np.flatnonzero(each) if each.dtype == bool else each.ravel()}
            for chemical, each in arrays.items()
        ]
        body = {"name": name, "picks": listed, "purest": purest}
        return self._send(Library, "POST", f"/libraries/{in_path(library)}/maps/{index}/library", body)

    def get_library(self, library: Ref) -> Library:
        return self._get(Library, f"/libraries/{in_path(library)}")

    def libraries(self, limit: int = 50, **filters: Any) -> list[ListedLibrary]:
        """Newest first, like every list."""
        return self._list(ListedLibrary, "/libraries", limit, **filters)

    def _upload(self, path: str, files: list[tuple[str, bytes]], fields: Mapping[str, Any]) -> Library:
        form = {key: str(value) for key, value in fields.items() if value is not None}
        return self._read(Library, self.request("POST", path, data=form, files=[("files", file) for file in files]))


def _all_files(sources: Sequence[Source]) -> list[tuple[str, bytes]]:
    if not (files := [file for source in sources for file in _files(source)]):
        raise ServiceError("There are no files to import.")
    return files


def _files(source: Source) -> list[tuple[str, bytes]]:
    """A folder's files keep their paths from its own name on, since labels may come from them."""
    if isinstance(source, tuple):
        return [source]
    path = Path(source)
    if not path.is_dir():
        return [(path.name, path.read_bytes())]
    inside = [file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()]
    visible = [file for file in inside if not any(part.startswith(".") for part in file.parts)]
    return [(f"{path.resolve().name}/{file.as_posix()}", (path / file).read_bytes()) for file in visible]
