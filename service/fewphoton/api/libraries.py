"""Libraries, and the scans that add to them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, File, Query, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from fewphoton.api.common import Admit, Resource, TheLab, Wait, small_table
from fewphoton.api.listing import ByName, BySample, WorkQuery, page_of
from fewphoton.formats.readers.units import LASERS_NM
from fewphoton.lab.lab import Lab
from fewphoton.schemas import libraries as schema
from fewphoton.schemas.base import Name, Page, Renaming, Request
from fewphoton.schemas.choices import Demo, XUnit
from fewphoton.store import LibraryRecord, ScanRecord


class ScanQuery(WorkQuery, BySample):
    pass


libraries = APIRouter(prefix="/libraries", tags=["libraries"])
SCANS = Resource(ScanRecord, schema.Scan, ScanQuery)
scans = SCANS.router()
SCANS.amendable(scans)


class Files(Request):
    files: list[UploadFile]
    label: Name | None = None
    """The chemical of spectra that have no name of their own. If all have one and the same, it replaces that."""
    label_all: bool = False
    """The label also replaces the names of files and headings."""
    x_unit: XUnit | None = None
    laser_nm: float | None = Field(default=None, ge=LASERS_NM[0], le=LASERS_NM[1])
    """Converts wavelengths to Raman shift."""
    is_raman: bool = False
    """Take them as Raman spectra, whatever the files say."""
    map_columns: int | None = Field(default=None, ge=1, le=2**31)
    """Files that state no positions are maps, stored row after row with this many spectra in each."""
    synthetic: bool = False
    """Marks spectra that were made up, and all that is made from them."""
    only_usable: bool = True
    """Refuse, and store nothing, if there would be `warnings`."""

    def contents(self) -> list[tuple[str, BinaryIO]]:
        return [(file.filename or "unnamed", file.file) for file in self.files]


class Upload(Files):
    name: Name
    only_usable: bool = False
    """Refuse, and store nothing, if there would be `warnings`."""


class ValueFile(Request):
    file: UploadFile
    """Text, CSV or xlsx: headings, and then one sample a row, named by its label or its file."""


def _newest_ids(lab: Lab, listed: Sequence[schema.LibrarySummary]) -> list[dict[str, Any]]:
    lines = lab.libraries.lines()
    return [{"newest_id": lines.newest(library.id)} for library in listed]


@libraries.post("", status_code=201)
def import_library(lab: TheLab, upload: Annotated[Upload, File()]) -> schema.Library:
    options = upload.model_dump(exclude={"name", "files"})
    return lab.libraries.view(lab.libraries.import_files(upload.name, upload.contents(), **options))


@libraries.post("/demo", status_code=201)
def get_demo_library(lab: TheLab, of: Demo = "solvents") -> schema.Library:
    """Synthetic spectra to try things out with. Asking again gives the same library, in its newest version."""
    return lab.libraries.view(lab.demo_library(of))


@libraries.post("/from-scans", status_code=201)
def start_library_from_scans(lab: TheLab, request: schema.ScannedLibraryRequest) -> schema.Library:
    return lab.libraries.view(lab.libraries.from_scans(request))


@libraries.get("", response_model=Page[schema.ListedLibrary])
def list_libraries(lab: TheLab, query: Annotated[ByName, Query()]) -> Any:
    """Every version, newest first."""
    return page_of(lab, LibraryRecord, query, _newest_ids)


@libraries.get("/{id}")
def get_library(lab: TheLab, id: str) -> schema.Library:
    return lab.libraries.view(lab.libraries.get(id))


@libraries.patch("/{id}")
def change_library(lab: TheLab, id: str, request: Renaming) -> schema.Library:
    """Rename or hide it, in all its versions."""
    lab.catalogue.change(LibraryRecord, id, request)
    return get_library(lab, id)


@libraries.delete("/{id}", status_code=204)
def delete_library(lab: TheLab, id: str) -> None:
    """This version, if nothing rests on it."""
    lab.catalogue.delete(LibraryRecord, id)


@libraries.get("/{id}/spectra", response_model=schema.Spectra)
def get_spectra(
    lab: TheLab,
    id: str,
    chemical: str = "",
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    limit: Annotated[int | None, Query(ge=1, le=2**31)] = None,
) -> StreamingResponse:
    """In file order, with the values as read."""
    spectra = lab.libraries.spectra(id, chemical, offset, limit)

    def pieces() -> Iterator[str]:
        yield '{"spectra":['
        for index, spectrum in enumerate(spectra):
            yield ("," if index else "") + spectrum.model_dump_json()
        yield "]}"

    return StreamingResponse(pieces(), media_type="application/json")


@libraries.post("/{id}/versions", status_code=201)
def revise_library(lab: TheLab, id: str, request: schema.VersionRequest) -> schema.Library:
    """The next version, with the changes. This one must be the newest, and stays as it is."""
    return lab.libraries.view(lab.libraries.revise(id, request))


@libraries.post("/{id}/files", status_code=201)
def add_files(lab: TheLab, id: str, upload: Annotated[Files, File()]) -> schema.Library:
    """The next version, with these files' spectra added. This one must be the newest."""
    return lab.libraries.view(lab.libraries.add_files(id, upload.contents(), **upload.model_dump(exclude={"files"})))


@libraries.get("/{id}/values")
def get_values(lab: TheLab, id: str, property: Name) -> schema.PropertyValues:
    """Each label's value of one property."""
    return schema.PropertyValues(values=lab.libraries.values(id, property))


@libraries.post("/{id}/values", status_code=201)
def join_values(lab: TheLab, id: str, upload: Annotated[ValueFile, File()]) -> schema.Library:
    """The next version, with the table's properties. The last of its `files` notes which samples had no match."""
    return lab.libraries.view(lab.libraries.join_values(id, *small_table(upload.file, "table of values")))


@scans.post("/scans", status_code=201, response_model=schema.Scan)
async def start_scan(lab: TheLab, admit: Admit, request: schema.ScanRequest, wait: Wait = 0) -> Any:
    """Measure the whole spectrum with the mirrors."""
    return await SCANS.started(lab, wait, admit, lab.scans.start, request)
