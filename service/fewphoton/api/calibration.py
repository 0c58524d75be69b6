"""Calibration and direct control."""

from typing import Any

from fastapi import APIRouter

from fewphoton.api.common import Admit, Resource, TheLab, Wait, WorkQuery
from fewphoton.schemas import calibration as schema
from fewphoton.store import AlignmentRecord, CalibrationRecord, PlayRecord

CALIBRATIONS = Resource(CalibrationRecord, schema.Calibration, WorkQuery)
ALIGNMENTS = Resource(AlignmentRecord, schema.Alignment, WorkQuery)
PLAYS = Resource(PlayRecord, schema.Play, WorkQuery)
calibrations, alignments, plays = (resource.router() for resource in (CALIBRATIONS, ALIGNMENTS, PLAYS))


@calibrations.post("/calibrations", status_code=201, response_model=schema.Calibration)
async def calibrate(lab: TheLab, admit: Admit, request: schema.CalibrationRequest, wait: Wait = 0) -> Any:
    """It is in force once it is done. One that fails changes nothing, and neither does a check."""
    return await CALIBRATIONS.started(lab, wait, admit, lab.calibrations.start, request)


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
