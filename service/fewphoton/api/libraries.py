"""Libraries, and the scans that add to them."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, File, Query, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from fewphoton.api.common import Admit, ListQuery, Resource, TheLab, Wait, WorkQuery, page_of
from fewphoton.schemas import libraries as schema
from fewphoton.schemas.base import Name, Page, Request
from fewphoton.schemas.choices import Demo
from fewphoton.store import LibraryRecord, ScanRecord

libraries = APIRouter(prefix="/libraries", tags=["libraries"])
SCANS = Resource(ScanRecord, schema.Scan, WorkQuery)
scans = SCANS.router()


class Upload(Request):
    name: Name
    files: list[UploadFile]
    label: Name | None = None
    """The chemical of spectra that carry no label."""
    x_unit: schema.XUnit | None = None
    laser_nm: float | None = Field(default=None, gt=0)
    """Converts wavelengths to Raman shift."""
    synthetic: bool = False
    """Marks spectra that were made up, and all that is made from them."""


@libraries.post("", status_code=201)
def import_library(lab: TheLab, upload: Annotated[Upload, File()]) -> schema.Library:
    files = [(file.filename or "unnamed", file.file) for file in upload.files]
    return lab.libraries.import_files(upload.name, files, **upload.model_dump(exclude={"name", "files"}))


@libraries.post("/demo", status_code=201)
def get_demo_library(lab: TheLab, of: Demo = "solvents") -> schema.Library:
    """Synthetic spectra to try things out with. Asking again gives the same library."""
    return lab.demo_library(of)


@libraries.post("/from-scans", status_code=201)
def start_library_from_scans(lab: TheLab, request: schema.ScannedLibraryRequest) -> schema.Library:
    return lab.libraries.from_scans(request)


@libraries.get("", response_model=Page[schema.LibrarySummary])
def list_libraries(lab: TheLab, query: Annotated[ListQuery, Query()]) -> Any:
    """Newest first."""
    return page_of(lab, LibraryRecord, query)


@libraries.get("/{id}")
def get_library(lab: TheLab, id: str) -> schema.Library:
    return lab.libraries.get(id)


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
    """Make a new library with the changes. This one stays as it is."""
    return lab.libraries.revise(id, request)


@scans.post("/scans", status_code=201, response_model=schema.Scan)
async def start_scan(lab: TheLab, admit: Admit, request: schema.ScanRequest, wait: Wait = 0) -> Any:
    """Measure the whole spectrum with the mirrors."""
    return await SCANS.started(lab, wait, admit, lab.scans.start, request)
