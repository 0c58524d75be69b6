"""Chemical maps."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import File, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from fewphoton import limits
from fewphoton.api.common import Admit, Resource, TheLab, Wait
from fewphoton.api.listing import OfSamples
from fewphoton.lab.jobs.lifecycle import Job
from fewphoton.schemas import maps as schema
from fewphoton.schemas.base import DesignRef, Notes, Request, Seconds, Text
from fewphoton.schemas.runs import CountsRequest
from fewphoton.store import MapRecord

MAPS = Resource(MapRecord, schema.Map, OfSamples, lambda lab, record: lab.maps.view(record))
maps = MAPS.router()
MAPS.amendable(maps)
Offset = Annotated[int, Query(ge=0, le=2**31)]


class Stack(Request, schema.Area, schema.MapCriteria):
    file: UploadFile
    """A TIFF or a NumPy .npy file of raw counts: one image for each mask of the design's fixed plan, in order."""
    design_id: DesignRef
    dwell_s: list[Seconds] = Field(default=[], max_length=limits.MASKS)
    """A pixel's dwell: one for all images, or repeated for each. Default: the design's."""
    sample: Text = ""
    notes: Notes = ""


@maps.post("/maps", status_code=201, response_model=schema.Map)
async def start_map(lab: TheLab, admit: Admit, request: schema.MapRequest, wait: Wait = 0) -> Any:
    start = lab.external_maps.start if request.external else partial(admit, lab.maps.start)
    return await MAPS.started(lab, wait, start, request)


@maps.post("/maps/estimate")
def estimate_map(lab: TheLab, request: schema.MapRequest) -> schema.Estimate:
    """How long this map would take, and how it would be scanned. Nothing is measured or stored."""
    return lab.maps.estimate(request)


@maps.post("/maps/from-stack", status_code=201, response_model=schema.Map)
async def map_from_stack(lab: TheLab, stack: Annotated[Stack, File()], wait: Wait = 0) -> Any:
    """A map from counts that are already recorded."""

    def start() -> Job[MapRecord]:
        counts = lab.maps.read_stack(stack.file.filename or "The file", stack.file.file)
        size = {"rows": counts.shape[1], "columns": counts.shape[2]}
        request = schema.MapRequest(**stack.model_dump(exclude={"file", "dwell_s"}), **size, external=True)
        return lab.maps.from_stack(request, counts, np.array(stack.dwell_s) if stack.dwell_s else None)

    return await MAPS.started(lab, wait, start)


@maps.post("/maps/{id}/counts", response_model=schema.Map)
async def send_map_counts(lab: TheLab, id: str, request: CountsRequest, wait: Wait = 0) -> Any:
    """Give an external map the counts of its `next` exposures."""
    await run_in_threadpool(lab.external_maps.take_counts, id, request)
    return await MAPS.reply(lab, id, wait)


@maps.post("/maps/{id}/reinfer", status_code=201, response_model=schema.Map)
async def reinfer_map(lab: TheLab, id: str, request: schema.ReinferMapRequest, wait: Wait = 0) -> Any:
    """Answer a map's counts under another model, as a new map."""
    return await MAPS.started(lab, wait, lab.maps.reinfer, id, request)


@maps.get("/maps/{id}/pixels")
def get_pixels(
    lab: TheLab, id: str, offset: Offset = 0, limit: Annotated[int | None, Query(ge=1, le=2**31)] = None
) -> schema.MapPixels:
    """From the counts so far."""
    return lab.pictures.view(lab.jobs.get(MapRecord, id), offset, limit)


@maps.get(
    "/maps/{id}/layers/{layer}", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}}
)
def get_layer(lab: TheLab, id: str, layer: schema.Layer, chemical: str = "") -> Response:
    """One of the pixels' lists as little-endian 32-bit floats, which is quick at any size. Amounts need `chemical`."""
    values = lab.pictures.layer(lab.jobs.get(MapRecord, id), layer, chemical)
    return Response(values.tobytes(), media_type="application/octet-stream")


@maps.get("/maps/{id}/particles")
def get_particles(
    lab: TheLab,
    id: str,
    min_pixels: Annotated[int, Query(ge=1, le=2**31)] = 1,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=limits.LIST_ITEMS)] = 1000,
) -> schema.Particles:
    """Pixels of one chemical, or of unknown substance, that touch along their sides."""
    return lab.pictures.particles(lab.jobs.get(MapRecord, id), min_pixels, slice(offset, offset + limit))
