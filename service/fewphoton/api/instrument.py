"""The instrument, the simulator and its sample."""

import asyncio
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool

from fewphoton.api.common import TheLab
from fewphoton.errors import ConflictError
from fewphoton.schemas import instrument as schema
from fewphoton_drivers.simulation import SimulatorFaults

instrument = APIRouter(prefix="/instrument", tags=["instrument"])


@instrument.get("", response_model=schema.InstrumentState)
async def get_instrument(lab: TheLab) -> Any:
    bench, measuring = lab.bench, lab.measuring()
    current_id = next((record.id for record in measuring if record.status == "running"), "")
    return bench.describe() | {
        "state": "busy" if current_id else "fault" if bench.faulty else "idle",
        "connected": bench.instrument.connected,
        "fault": bench.fault,
        "fault_at": bench.fault_at or None,
        "current_id": current_id,
        "queued": sum(record.status == "queued" for record in measuring),
        "calibration": lab.calibrations.ages(),
    }


@instrument.post("/doctor", response_model=schema.Diagnosis)
async def examine_instrument(lab: TheLab) -> Any:
    """Check the instrument link by link. It needs a steady, bright sample."""
    if measuring := lab.measuring():
        raise ConflictError(f"The instrument is in use by {measuring[0].id}. Wait until that ends, or cancel it.")
    return schema.Diagnosis.of(await asyncio.wrap_future(lab.bench.lane.submit(lab.bench.examine)))


@instrument.get("/faults", response_model=schema.Faults)
async def get_faults(lab: TheLab) -> Any:
    return asdict(lab.bench.simulator.faults)


@instrument.put("/faults")
async def set_faults(lab: TheLab, request: schema.Faults) -> schema.Faults:
    """Break the simulator, at once and even during a run. An empty object mends it, as does a restart."""
    lab.bench.simulator.faults = SimulatorFaults(**request.model_dump())
    return request


@instrument.get("/simulator", response_model=schema.Simulator)
async def get_simulator(lab: TheLab) -> Any:
    return asdict(lab.bench.simulator.settings)


@instrument.put("/simulator", response_model=schema.Simulator)
async def set_simulator(lab: TheLab, request: schema.SimulatorRequest) -> Any:
    """Takes effect after the runs already queued, and lasts across restarts."""
    return asdict(await asyncio.wrap_future(lab.bench.configure(request)))


@instrument.get("/sample")
async def get_sample(lab: TheLab) -> schema.Sample:
    return lab.samples.current()


@instrument.put("/sample")
async def set_sample(lab: TheLab, request: schema.SampleRequest) -> schema.Sample:
    """Choose what a simulated or emulated instrument looks at."""
    return await asyncio.wrap_future(await run_in_threadpool(lab.samples.place, request))
