"""Records as files, and a design from its file."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Annotated, Any

from fastapi import APIRouter, File, Query, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from fewphoton import limits
from fewphoton.api.common import DesignId, TheLab
from fewphoton.api.runs import RunSearch
from fewphoton.lab.exchange.exports import marks
from fewphoton.lab.exchange.reports import batch_csv
from fewphoton.schemas.base import Id, Request
from fewphoton.schemas.choices import MapFormat, MasksFormat, RunsFormat
from fewphoton.schemas.designs import Design
from fewphoton.scratch import scratch
from fewphoton.store import BatchRecord, DesignRecord, MapRecord, Record, RunRecord, ScanRecord

exports = APIRouter(tags=["files"])
_MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "h5": "application/x-hdf5",
    "jdx": "chemical/x-jcamp-dx",
    "mat": "application/x-matlab-data",
    "ome.tif": "image/tiff",
    "png": "image/png",
    "npz": "application/octet-stream",
    "zip": "application/zip",
    "fewphoton": "application/octet-stream",
}


class RunsExport(RunSearch):
    format: RunsFormat = "csv"
    id: list[Id] = Field(default=[], max_length=limits.PAGE_ITEMS)
    """Only these runs. Repeat it for several."""


class Import(Request):
    file: UploadFile


def _file_of(*suffixes: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {_MEDIA_TYPES[one]: {} for one in suffixes}}}}


@exports.get("/exports/runs", **_file_of("csv", "json", "h5"))
def export_runs(lab: TheLab, query: Annotated[RunsExport, Query()]) -> Response:
    """Every run that matches, oldest first, with its provenance."""
    history = lab.history(replace(query.filter(lab), ids=query.id or None))
    suffix, write = {"csv": ("csv", history.csv), "json": ("json", history.json), "hdf5": ("h5", history.hdf5)}[
        query.format
    ]
    return StreamingResponse(write(), **_attachment("runs", suffix))


@exports.get("/exports/batches/{id}", **_file_of("csv"))
def export_batch(lab: TheLab, id: str) -> Response:
    """Its report: one row for each sample."""
    batch = lab.jobs.get(BatchRecord, id)
    return Response(batch_csv(lab.batches.view(batch)), **_attachment(_stem(batch), "csv"))


@exports.get("/exports/runs/{id}/spectrum", **_file_of("jdx"))
def export_run_spectrum(lab: TheLab, id: str) -> Response:
    """The model's estimate of the sample's spectrum, as JCAMP-DX."""
    run = lab.jobs.done(RunRecord, id)
    return Response(lab.exports.run_spectrum(lab.runs.whole(run)), **_attachment(_stem(run), "jdx"))


@exports.get("/exports/scans/{id}/spectrum", **_file_of("jdx"))
def export_scan_spectrum(lab: TheLab, id: str) -> Response:
    """As JCAMP-DX."""
    scan = lab.jobs.done(ScanRecord, id)
    return Response(lab.exports.scan_spectrum(scan), **_attachment(_stem(scan), "jdx"))


@exports.get("/exports/maps/{id}", **_file_of("ome.tif", "h5", "png", "csv", "npz"))
def export_map(lab: TheLab, id: str, format: MapFormat = "tiff") -> Response:
    """`csv` has a row for each pixel, and `particles` one for each particle. `hdf5` holds the raw counts too."""
    record, suffix = (
        lab.jobs.get(MapRecord, id),
        {"tiff": "ome.tif", "hdf5": "h5", "particles": "csv"}.get(format, format),
    )
    stem = _stem(record) + "-particles" * (format == "particles")
    return _through_a_file(partial(getattr(lab.map_files, format), record), stem, suffix)


@exports.get("/exports/designs/{id}/masks", **_file_of("csv", "mat", "zip"))
def export_masks(lab: TheLab, id: DesignId, format: MasksFormat = "csv") -> Response:
    """The fixed plan. `images` is a zip of 1-bit bitmaps of the whole mirror array."""
    design = lab.jobs.done(DesignRecord, id)
    suffix, write = {
        "csv": ("csv", lab.exports.masks_csv),
        "mat": ("mat", lab.exports.masks_mat),
        "images": ("zip", lab.exports.masks_images),
    }[format]
    return _through_a_file(partial(write, design), f"{_stem(design)}-masks", suffix)


@exports.get("/exports/designs/{id}", **_file_of("fewphoton"))
def export_design(lab: TheLab, id: DesignId) -> Response:
    """The design with its model and its library's spectra, for `POST /imports` on another installation."""
    return _through_a_file(partial(lab.design_files.write, id), _stem(lab.jobs.done(DesignRecord, id)), "fewphoton")


@exports.post("/imports", status_code=201)
def import_design(lab: TheLab, upload: Annotated[Import, File()]) -> Design:
    """The design, model and library keep their ids. Those that are already here stay as they are."""
    with scratch() as folder:
        path = folder / "upload"
        with path.open("wb") as copy:
            shutil.copyfileobj(upload.file.file, copy)
        design_id = lab.design_files.read(upload.file.filename or "The file", path)
    return lab.designs.view(lab.jobs.get(DesignRecord, design_id))


def _stem(record: Record) -> str:
    """No text of a user's goes into a header."""
    return "-".join([*marks(record), record.id])


def _attachment(stem: str, suffix: str) -> dict[str, Any]:
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{suffix}"'}
    return {"media_type": _MEDIA_TYPES[suffix], "headers": headers}


def _through_a_file(write: Callable[[IO[bytes]], None], stem: str, suffix: str) -> Response:
    """Written whole before the reply starts, so that a refusal is still a problem document."""

    def pieces() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            write(file)
            file.seek(0)
            yield b""
            yield from iter(partial(file.read, 2**20), b"")

    next(content := pieces())
    return StreamingResponse(content, **_attachment(stem, suffix))
