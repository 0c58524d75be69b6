"""Models, designs, and the studies of designs."""

from typing import Any

from fastapi.responses import StreamingResponse

from fewphoton.api.common import DesignId, Resource, TheLab, Wait
from fewphoton.api.listing import ByDesign, ByModel, ByName, WorkQuery
from fewphoton.schemas import designs as schema
from fewphoton.schemas.base import Renaming
from fewphoton.schemas.models import Model, ModelRequest
from fewphoton.schemas.runs import Inference, InferRequest
from fewphoton.store import DesignRecord, ModelRecord, ScoreRecord, SweepRecord


class ModelQuery(WorkQuery, ByName):
    library_id: str = ""


class DesignQuery(ByModel, ByName):
    pass


MODELS = Resource(ModelRecord, Model, ModelQuery, lambda lab, record: lab.models.view(record))
DESIGNS = Resource(
    DesignRecord,
    schema.Design,
    DesignQuery,
    lambda lab, record: lab.designs.view(record),
    listed=(schema.ListedDesign, lambda lab, listed: lab.designs.freshness.of(listed)),
    id_of=lambda lab, given: lab.designs.id_of(given),
)
SCORES = Resource(ScoreRecord, schema.Score, ByDesign)
SWEEPS = Resource(SweepRecord, schema.Sweep, ByModel)
models, designs, scores, sweeps = (resource.router() for resource in (MODELS, DESIGNS, SCORES, SWEEPS))


@models.post("/models", status_code=201, response_model=Model)
async def learn_model(lab: TheLab, request: ModelRequest, wait: Wait = 0) -> Any:
    return await MODELS.started(lab, wait, lab.models.start, request)


@models.patch("/models/{id}")
def change_model(lab: TheLab, id: str, request: Renaming) -> Model:
    lab.catalogue.change(ModelRecord, id, request)
    return lab.models.view(lab.jobs.get(ModelRecord, id))


@models.delete("/models/{id}", status_code=204)
def delete_model(lab: TheLab, id: str) -> None:
    """If nothing rests on it."""
    lab.catalogue.delete(ModelRecord, id)


@designs.post("/designs", status_code=201, response_model=schema.Design)
async def make_design(lab: TheLab, request: schema.DesignRequest, wait: Wait = 0) -> Any:
    return await DESIGNS.started(lab, wait, lab.designs.start, request)


@designs.post("/designs/{id}/rebuild", status_code=201, response_model=schema.Design)
async def rebuild_design(
    lab: TheLab, id: DesignId, request: schema.RebuildRequest | None = None, wait: Wait = 0
) -> Any:
    """With the same goal and name, from the library's newest version and the calibrations in force."""
    return await DESIGNS.started(lab, wait, lab.designs.rebuild, id, request.add_chemicals if request else ())


@designs.patch("/designs/{id}")
def change_design(lab: TheLab, id: DesignId, request: schema.DesignChanges) -> schema.Design:
    lab.catalogue.change(DesignRecord, id, request)
    return lab.designs.view(lab.jobs.get(DesignRecord, id))


@designs.delete("/designs/{id}", status_code=204)
def delete_design(lab: TheLab, id: DesignId) -> None:
    """If nothing rests on it."""
    lab.catalogue.delete(DesignRecord, id)


@designs.get("/designs/{id}/typical")
def get_typical_run(lab: TheLab, id: DesignId) -> schema.TypicalRun:
    """The time and the photons to an answer. The first call takes some seconds."""
    return lab.studies.typical(id)


@designs.post("/designs/{id}/infer", response_model=Inference)
def infer(lab: TheLab, id: DesignId, request: InferRequest) -> StreamingResponse:
    """Answer counts that were measured elsewhere with the design's masks and dwell times. Nothing is stored."""
    pieces = lab.inferences.infer(id, request)
    length = {"Content-Length": str(sum(map(len, pieces)))}
    return StreamingResponse(iter(pieces), headers=length, media_type="application/json")


@designs.get("/designs/{id}/curve")
def get_curve(lab: TheLab, id: DesignId) -> schema.Curve:
    """Accuracy against exposure, beside random masks."""
    return lab.studies.curve(id)


@scores.post("/designs/{id}/scores", status_code=201, response_model=schema.Score)
async def score_design(lab: TheLab, id: DesignId, request: schema.ScoreRequest, wait: Wait = 0) -> Any:
    """How the design does on samples from another library."""
    return await SCORES.started(lab, wait, lab.studies.score, id, request)


@sweeps.post("/sweeps", status_code=201, response_model=schema.Sweep)
async def start_sweep(lab: TheLab, request: schema.SweepRequest, wait: Wait = 0) -> Any:
    return await SWEEPS.started(lab, wait, lab.studies.sweep, request)
