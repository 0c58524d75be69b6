"""Models, designs, and the studies of designs."""

from typing import Any

from fastapi.responses import StreamingResponse

from fewphoton.api.common import ByDesign, ByLibrary, ByModel, Resource, TheLab, Wait
from fewphoton.schemas import designs as schema
from fewphoton.schemas.models import Model, ModelRequest
from fewphoton.schemas.runs import Inference, InferRequest
from fewphoton.store import DesignRecord, ModelRecord, ScoreRecord, SweepRecord

MODELS = Resource(ModelRecord, Model, ByLibrary, lambda lab, record: lab.models.view(record))
DESIGNS = Resource(DesignRecord, schema.Design, ByModel, lambda lab, record: lab.designs.view(record))
SCORES = Resource(ScoreRecord, schema.Score, ByDesign)
SWEEPS = Resource(SweepRecord, schema.Sweep, ByModel)
models, designs, scores, sweeps = (resource.router() for resource in (MODELS, DESIGNS, SCORES, SWEEPS))


@models.post("/models", status_code=201, response_model=Model)
async def learn_model(lab: TheLab, request: ModelRequest, wait: Wait = 0) -> Any:
    return await MODELS.started(lab, wait, lab.models.start, request)


@designs.post("/designs", status_code=201, response_model=schema.Design)
async def make_design(lab: TheLab, request: schema.DesignRequest, wait: Wait = 0) -> Any:
    return await DESIGNS.started(lab, wait, lab.designs.start, request)


@designs.post("/designs/{id}/rebuild", status_code=201, response_model=schema.Design)
async def rebuild_design(lab: TheLab, id: str, wait: Wait = 0) -> Any:
    """A new model and design with the same library and goal, for the instrument as it is now calibrated."""
    return await DESIGNS.started(lab, wait, lab.designs.rebuild, id)


@designs.post("/designs/{id}/infer", response_model=Inference)
def infer(lab: TheLab, id: str, request: InferRequest) -> StreamingResponse:
    """Answer counts that were measured elsewhere with the design's masks and dwell times. Nothing is stored."""
    pieces = lab.batches.infer(id, request)
    length = {"Content-Length": str(sum(map(len, pieces)))}
    return StreamingResponse(iter(pieces), headers=length, media_type="application/json")


@designs.get("/designs/{id}/curve")
def get_curve(lab: TheLab, id: str) -> schema.Curve:
    """Accuracy against exposure, beside random masks."""
    return lab.studies.curve(id)


@scores.post("/designs/{id}/scores", status_code=201, response_model=schema.Score)
async def score_design(lab: TheLab, id: str, request: schema.ScoreRequest, wait: Wait = 0) -> Any:
    """How the design does on samples from another library."""
    return await SCORES.started(lab, wait, lab.studies.score, id, request)


@sweeps.post("/sweeps", status_code=201, response_model=schema.Sweep)
async def start_sweep(lab: TheLab, request: schema.SweepRequest, wait: Wait = 0) -> Any:
    return await SWEEPS.started(lab, wait, lab.studies.sweep, request)
