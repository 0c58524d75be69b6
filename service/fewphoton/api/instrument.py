"""The instrument, the simulator and its sample."""

import asyncio
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool

from fewphoton.api.common import TheLab
from fewphoton.schemas import instrument as schema

instrument = APIRouter(prefix="/instrument", tags=["instrument"])


@instrument.get("", response_model=schema.InstrumentState)
async def get_instrument(lab: TheLab) -> Any:
    unfinished = lab.work.unfinished("run") + lab.work.unfinished("scan")
    measuring = [record for record in unfinished if not record.summary.get("source_run_id")]
    return lab.bench.describe() | {
        "current_id": next((record.id for record in measuring if record.status == "running"), ""),
        "queued": sum(record.status == "queued" for record in measuring),
    }


@instrument.get("/simulator", response_model=schema.Simulator)
async def get_simulator(lab: TheLab) -> Any:
    return asdict(lab.bench.simulator.settings)


@instrument.put("/simulator", response_model=schema.Simulator)
async def set_simulator(lab: TheLab, request: schema.SimulatorRequest) -> Any:
    """Takes effect after the runs already queued, and lasts across restarts."""
    return asdict(await asyncio.wrap_future(lab.bench.configure(request)))


@instrument.put("/sample")
async def set_sample(lab: TheLab, request: schema.SampleRequest) -> schema.Sample:
    """Choose what a simulated or emulated instrument looks at."""
    return await asyncio.wrap_future(await run_in_threadpool(lab.samples.place, request))
