"""The instrument, the simulator and its sample."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import asdict
from typing import Any, TypeVar

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool

from fewphoton.api.common import Admit, ReservationKey, TheLab
from fewphoton.errors import ConflictError
from fewphoton.schemas import instrument as schema
from fewphoton.schemas.base import Why
from fewphoton.schemas.service import HeldReservation, ReservationRequest
from fewphoton_drivers.doctor import Finding
from fewphoton_drivers.scanning import Scanner
from fewphoton_drivers.simulation import SimulatorFaults

T = TypeVar("T")

instrument = APIRouter(prefix="/instrument", tags=["instrument"])


def _described(scanner: Scanner) -> dict[str, Any]:
    positions = [{"name": name, "x_um": x_um, "y_um": y_um} for name, (x_um, y_um) in scanner.positions_um.items()]
    return vars(scanner) | {"whole_frames": scanner.whole_frames, "positions": positions}


@instrument.get("", response_model=schema.InstrumentState)
async def get_instrument(lab: TheLab) -> Any:
    thread, measuring = lab.thread, lab.measuring()
    current_id = next((record.id for record in measuring if record.status == "running"), "")
    return dict(lab.instrument.describe()) | {
        "state": "busy" if current_id else "fault" if thread.faulty else "idle",
        "connected": thread.device.connected,
        "fault": thread.fault,
        "fault_at": thread.fault_at,
        "current_id": current_id,
        "queued": sum(record.status == "queued" for record in measuring),
        "scanner": thread.device.scanner and _described(thread.device.scanner),
        "calibration": lab.calibrations.ages(),
        "reservation": (held := lab.reservations.current) and held.model_dump(exclude={"key"}),
    }


@instrument.post("/reservation")
def reserve_instrument(
    lab: TheLab, request: ReservationRequest, reservation_key: ReservationKey = ""
) -> HeldReservation:
    """Keep the instrument for requests that carry the reply's key. With that key, renew the reservation."""
    return lab.reservations.reserve(reservation_key, request)


@instrument.delete("/reservation", status_code=204)
def release_instrument(lab: TheLab, reservation_key: ReservationKey = "", force: bool = False) -> None:
    """`force` needs no key."""
    lab.reservations.release(reservation_key, force=force)


@instrument.post("/doctor", response_model=schema.Diagnosis)
async def examine_instrument(lab: TheLab, admit: Admit) -> Any:
    """Check the instrument link by link. It needs a steady, bright sample, and a failure stops runs."""

    def start() -> Future[list[Finding]]:
        if measuring := lab.measuring():
            raise ConflictError(f"The instrument is in use by {measuring[0].id}. Wait until that ends, or cancel it.")
        return lab.thread.lane.submit(copy_context().run, lab.decisions.examine)  # which knows the caller

    return schema.Diagnosis.of(await _in_turn(admit, start))


@instrument.post("/override")
def override_check(lab: TheLab, admit: Admit, request: Why) -> schema.Check:
    """Let runs go on after a failed check. Each then says so, until a check passes."""
    overridden: schema.Check = admit(lab.decisions.override, request.reason)
    return overridden


@instrument.get("/faults", response_model=schema.Faults)
async def get_faults(lab: TheLab) -> Any:
    return asdict(lab.simulation.simulator.faults)


@instrument.put("/faults")
def set_faults(lab: TheLab, admit: Admit, request: schema.Faults) -> schema.Faults:
    """Break the simulator, at once and even during a run. An empty object mends it, as does a restart."""
    admit(lambda: setattr(lab.simulation.simulator, "faults", SimulatorFaults(**request.model_dump())))
    return request


@instrument.get("/simulator", response_model=schema.Simulator)
async def get_simulator(lab: TheLab) -> Any:
    return asdict(lab.simulation.simulator.settings)


@instrument.put("/simulator", response_model=schema.Simulator)
async def set_simulator(lab: TheLab, admit: Admit, request: schema.SimulatorRequest) -> Any:
    """Takes effect after the runs already queued, and lasts across restarts."""
    return asdict(await _in_turn(admit, lab.simulation.configure, request))


@instrument.get("/sample")
async def get_sample(lab: TheLab) -> schema.Sample:
    return lab.samples.current()


@instrument.put("/sample")
async def set_sample(lab: TheLab, admit: Admit, request: schema.SampleRequest) -> schema.Sample:
    """Choose what a simulated or emulated instrument looks at."""
    return await _in_turn(admit, lab.samples.place, request)


async def _in_turn(admit: Admit, queue: Callable[..., Future[T]], *arguments: object) -> T:
    queued: Future[T] = await run_in_threadpool(admit, queue, *arguments)
    return await asyncio.wrap_future(queued)
