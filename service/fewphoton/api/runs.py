"""Runs, monitors that make them, and audits that read them."""

import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field, StringConstraints

from fewphoton import limits
from fewphoton.api.common import Admit, DesignId, Resource, TheLab, Wait
from fewphoton.api.listing import ByDesign, BySample, OfSamples, Search, WorkQuery
from fewphoton.lab.jobs.watching import until
from fewphoton.lab.lab import Lab
from fewphoton.schemas import runs as schema
from fewphoton.schemas.audits import Audit, AuditRequest
from fewphoton.schemas.base import Page, Status, Text
from fewphoton.schemas.choices import Outcome, Verdict
from fewphoton.store import UNFINISHED, AuditRecord, MonitorRecord, RunRecord


class RunSearch(Search, BySample):
    status: Status | None = None
    design_id: str = ""
    monitor_id: str = ""
    batch_id: str = ""
    alarm: bool = False
    """Only those that raised their monitor's alarm."""
    verdict: Verdict = ""
    outcome: Outcome = ""
    chemical: Text = ""
    """The whole name, in any case, of the chemical that was identified or of a component."""
    metadata: list[Annotated[str, StringConstraints(pattern="=")]] = Field(default=[], max_length=limits.METADATA_ITEMS)
    """KEY=VALUE. Repeat it for several."""


class RunQuery(RunSearch, WorkQuery):
    pass


RUNS = Resource(RunRecord, schema.Run, RunQuery, lambda lab, record: lab.runs.view(record))
MONITORS = Resource(MonitorRecord, schema.Monitor, OfSamples)
AUDITS = Resource(AuditRecord, Audit, ByDesign)
runs, monitors, audits = RUNS.router(), MONITORS.router(), AUDITS.router()
RUNS.amendable(runs)


@runs.post("/runs", status_code=201, response_model=schema.Run)
async def start_run(lab: TheLab, admit: Admit, request: schema.RunRequest, wait: Wait = 0) -> Any:
    start = lab.runs.start if request.external else partial(admit, lab.runs.start)
    return await RUNS.started(lab, wait, start, request)


@runs.post("/runs/{id}/counts", response_model=schema.Run)
async def send_counts(lab: TheLab, id: str, request: schema.CountsRequest) -> Any:
    """Give an external run the counts of its `next` exposures."""
    await run_in_threadpool(lab.runs.take_counts, id, request)
    return await RUNS.reply(lab, id)


@runs.post("/runs/{id}/reinfer", status_code=201, response_model=schema.Run)
async def reinfer_run(lab: TheLab, id: str, request: schema.ReinferRequest, wait: Wait = 0) -> Any:
    """Answer a run's counts under another model, as a new run."""
    return await RUNS.started(lab, wait, lab.runs.reinfer, id, request)


@audits.post("/designs/{id}/audits", status_code=201, response_model=Audit)
async def audit_design(lab: TheLab, id: DesignId, request: AuditRequest, wait: Wait = 0) -> Any:
    """Whether the model still describes the instrument, from stored fixed runs on samples of known identity."""
    return await AUDITS.started(lab, wait, lab.audits.start, id, request)


@monitors.post("/monitors", status_code=201, response_model=schema.Monitor)
async def start_monitor(lab: TheLab, admit: Admit, request: schema.MonitorRequest, wait: Wait = 0) -> Any:
    return await MONITORS.started(lab, wait, admit, lab.monitors.start, request)


def _last_seen(lab: TheLab, id: str, after: str = "", last_event_id: Annotated[str, Header()] = "") -> str:
    """The id of the last run that the client has. A browser that reconnects sends it as a header."""
    lab.jobs.get(MonitorRecord, id)
    run_id = last_event_id or after
    return run_id and lab.jobs.get(RunRecord, run_id).id


LastSeen = Annotated[str, Depends(_last_seen)]


@monitors.get("/monitors/{id}/runs", response_model=Page[schema.MonitoredRun])
async def poll_monitor(
    lab: TheLab, id: str, after: LastSeen, limit: Annotated[int, Query(ge=1, le=limits.PAGE_ITEMS)] = 50, wait: Wait = 0
) -> Any:
    """The ended runs that follow `after`, oldest first. `wait` holds the reply until there is one."""
    return {"items": await _results(lab, id, after, limit, wait)}


@monitors.get("/monitors/{id}/runs/events", response_class=EventSourceResponse)
async def follow_monitor_runs(lab: TheLab, id: str, after: LastSeen) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: each run in full as it ends, until the monitor ends."""
    while results := await _results(lab, id, after, limit=50, wait_s=None):
        for record in results:
            after = record.id
            yield ServerSentEvent(data=await RUNS.reply(lab, after), id=after)


async def _results(
    lab: Lab, monitor_id: str, after: str, limit: int, wait_s: float | None
) -> list[schema.MonitoredRun]:
    """Empty when the time is up, or the monitor has ended. A timed wait also ends when the monitor becomes held up."""
    deadline, held_up_by = time.monotonic() + (wait_s or 0), None
    with lab.jobs.watchers.of(monitor_id) as changed:
        while True:
            monitor = await run_in_threadpool(lab.jobs.get, MonitorRecord, monitor_id)
            results = await run_in_threadpool(lab.monitors.results, monitor_id, after, limit)
            is_news = wait_s is not None and monitor.held_up_by and held_up_by not in (None, monitor.held_up_by)
            if results or is_news or monitor.status not in UNFINISHED:
                return results
            held_up_by = monitor.held_up_by
            if not await until(changed, None if wait_s is None else deadline - time.monotonic()):
                return []
