"""The FastAPI application."""

from typing import Any

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from fewphoton import limits
from fewphoton.address import API
from fewphoton.api.batches import batches
from fewphoton.api.bodies import BodyLimit
from fewphoton.api.calibration import calibration
from fewphoton.api.designs import designs, models, scores, sweeps
from fewphoton.api.exports import exports
from fewphoton.api.guard import Access, Guard
from fewphoton.api.imported_maps import imported_maps
from fewphoton.api.instrument import instrument
from fewphoton.api.libraries import libraries, scans
from fewphoton.api.maps import maps
from fewphoton.api.problems import MEDIA_TYPE, answer_with_problems
from fewphoton.api.runs import audits, monitors, runs
from fewphoton.api.service import service
from fewphoton.api.turns import Turns
from fewphoton.lab.lab import Lab
from fewphoton.schemas.base import Problem
from fewphoton.store import Tokens
from fewphoton.version import VERSION
from fewphoton.web import add_page


def create_app(lab: Lab, *, tokens_required: bool = False) -> FastAPI:
    app = FastAPIOffline(
        title="fewphoton",
        summary="Controller for a compressive Raman spectrometer",
        version=VERSION,
        openapi_url=f"{API}/openapi.json",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_files": limits.UPLOAD_FILES},
    )
    app.state.lab, app.state.access = lab, Access(Tokens(lab.database), required=tokens_required)
    answer_with_problems(app)
    app.add_middleware(BodyLimit)
    app.add_middleware(Guard, app.state.access)
    problem: dict[str, Any] = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    resources = (
        runs,
        batches,
        maps,
        libraries,
        imported_maps,
        models,
        designs,
        monitors,
        scans,
        scores,
        sweeps,
        audits,
    )
    turns = [Depends(Turns().take, scope="function")]
    for router in (exports, *resources, instrument, calibration, service):
        app.include_router(router, prefix=API, dependencies=turns, responses={"4XX": problem, "5XX": problem})
    add_page(app)
    _describe_tokens(app)
    return app


def _describe_tokens(app: FastAPI) -> None:
    """The guard stands outside the routes, where FastAPI does not see it."""
    describe = app.openapi

    def with_tokens() -> dict[str, Any]:
        description = describe()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return description | {"security": [{}, {"token": []}]}

    app.openapi = with_tokens  # type: ignore[method-assign]
