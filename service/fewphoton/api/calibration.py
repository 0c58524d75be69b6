"""Calibration and direct control."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool

from fewphoton.api.common import Admit, Resource, TheLab, Wait
from fewphoton.api.listing import WorkQuery
from fewphoton.lab.lab import Lab
from fewphoton.schemas import calibration as schema
from fewphoton.schemas.base import Why
from fewphoton.store import AlignmentRecord, CalibrationRecord, PlayRecord


class CalibrationQuery(WorkQuery):
    kind: schema.RecordedKind | None = None


def _standings(lab: Lab, listed: Sequence[schema.CalibrationSummary]) -> list[dict[str, Any]]:
    return [{"standing": lab.instrument.standing(one)} for one in listed]


CALIBRATIONS = Resource(
    CalibrationRecord,
    schema.Calibration,
    CalibrationQuery,
    lambda lab, record: schema.Calibration.model_validate(dict(record) | _standings(lab, [record])[0]),
    listed=(schema.ListedCalibration, _standings),
)
ALIGNMENTS = Resource(AlignmentRecord, schema.Alignment, WorkQuery)
PLAYS = Resource(PlayRecord, schema.Play, WorkQuery)
calibrations, alignments, plays = (resource.router() for resource in (CALIBRATIONS, ALIGNMENTS, PLAYS))


@calibrations.post("/calibrations", status_code=201, response_model=schema.Calibration)
async def calibrate(lab: TheLab, admit: Admit, request: schema.CalibrationRequest, wait: Wait = 0) -> Any:
    """It is in force once it is done, unless it has a `doubt`. A check that does not pass stops runs."""
    return await CALIBRATIONS.started(lab, wait, admit, lab.calibrations.start, request)


@calibrations.post("/calibrations/{id}/confirm", response_model=schema.Calibration)
async def confirm_calibration(lab: TheLab, admit: Admit, id: str, request: Why) -> Any:
    """Put in force a value that is far from the one before."""
    await run_in_threadpool(admit, lab.decisions.confirm, id, request.reason)
    return await CALIBRATIONS.reply(lab, id)


@calibrations.post("/calibrations/{id}/withdraw", response_model=schema.Calibration)
async def withdraw_calibration(lab: TheLab, admit: Admit, id: str, request: Why) -> Any:
    """The one before it is in force again. It stays in the history, and so do the runs that used it."""
    await run_in_threadpool(admit, lab.decisions.withdraw, id, request.reason)
    return await CALIBRATIONS.reply(lab, id)


@alignments.post("/alignments", status_code=201, response_model=schema.Alignment)
async def align(lab: TheLab, admit: Admit, request: schema.AlignmentRequest, wait: Wait = 0) -> Any:
    """Hold one pattern and show the count rate, until it is cancelled, replaced by another, or its time is up."""
    return await ALIGNMENTS.started(lab, wait, admit, lab.control.align, request)


@plays.post("/plays", status_code=201, response_model=schema.Play)
async def play(lab: TheLab, admit: Admit, request: schema.PlayRequest, wait: Wait = 0) -> Any:
    """Raw counts through your own masks."""
    return await PLAYS.started(lab, wait, admit, lab.control.play, request)


calibration = APIRouter()
for router in (calibrations, alignments, plays):
    calibration.include_router(router)
