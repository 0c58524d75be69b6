"""The FastAPI application."""

from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline

from fewphoton import limits
from fewphoton.address import API
from fewphoton.api.calibration import calibration
from fewphoton.api.common import TheLab
from fewphoton.api.designs import designs, models, scores, sweeps
from fewphoton.api.exports import exports
from fewphoton.api.instrument import instrument
from fewphoton.api.libraries import libraries, scans
from fewphoton.api.problems import MEDIA_TYPE, answer_with_problems
from fewphoton.api.runs import monitors, runs
from fewphoton.errors import UnavailableError
from fewphoton.lab.lab import Lab
from fewphoton.lab.runs import VERSION
from fewphoton.schemas.base import Health, Problem
from fewphoton.web import add_page

service = APIRouter(tags=["service"])


@service.get("/health")
def get_health(lab: TheLab) -> Health:
    """200 when work can be taken."""
    if lab.work.closed:
        raise UnavailableError("The service is stopping.")
    return Health(version=VERSION)


def create_app(lab: Lab) -> FastAPI:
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
    app.state.lab = lab
    answer_with_problems(app)
    problem: dict[str, Any] = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    resources = (runs, libraries, models, designs, monitors, scans, scores, sweeps)
    for router in (exports, *resources, instrument, calibration, service):
        app.include_router(router, prefix=API, responses={"4XX": problem, "5XX": problem})
    add_page(app)
    return app
