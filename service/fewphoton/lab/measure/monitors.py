"""Measuring again and again, at an interval."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count, takewhile

from fewphoton import limits
from fewphoton.errors import BusyError, ConflictError, RefusedError, UnavailableError
from fewphoton.lab.design.models import Models
from fewphoton.lab.jobs.lifecycle import EXPLAINED, UNSTORED, Job, Jobs, log
from fewphoton.lab.library.libraries import spelled_among
from fewphoton.lab.measure.alarms import alarm_of
from fewphoton.lab.measure.results import abundances_of, has_fractions
from fewphoton.lab.measure.runs import Runs
from fewphoton.schemas.run_options import RunSettings
from fewphoton.schemas.runs import MonitoredRun, MonitorRequest
from fewphoton.store import UNFINISHED, Filter, MonitorRecord, RunRecord

_FAILURES_IN_A_ROW = 3  # a passing fault of a device must not end a night's monitoring
_RETRY_S = 1.0
_STORE_EVERY_RUNS = 100  # after a kill, the runs since then are counted again


class Monitors:
    """A monitor queues one ordinary run at a time, so other runs take their turn in between."""

    def __init__(self, jobs: Jobs, models: Models, runs: Runs) -> None:
        self.lane = ThreadPoolExecutor(limits.MONITORS, "monitor")
        self._jobs, self._models, self._runs = jobs, models, runs
        self._admission = threading.Lock()

    def start(self, request: MonitorRequest) -> Job[MonitorRecord]:
        request = self._runs.completed(request)
        first, _ = self._runs.prepare(request)
        chemicals = self._models.load(first.model_id).model.chemicals
        if any(bool(one.chemical) != bool(chemicals) for one in request.limits):
            needs = "names its chemical" if chemicals else "is on the value, and names no chemical"
            raise RefusedError(f"For this design each limit {needs}.")
        spelled = [
            one.model_copy(
                update={"chemical": one.chemical and spelled_among(one.chemical, chemicals, "design's model")}
            )
            for one in request.limits
        ]
        request = request.model_copy(update={"limits": spelled, "expect": first.expect})
        record = MonitorRecord(
            **dict(request),
            run_settings=RunSettings(**request.model_dump(include=set(RunSettings.model_fields))),
            parent_id=request.design_id,
            synthetic=first.synthetic,
            simulated=first.simulated,
        )
        with self._admission:
            if len(self._jobs.unfinished(MonitorRecord)) >= limits.MONITORS:
                raise BusyError(f"{limits.MONITORS} monitors are going already. Cancel one.")
            return self._jobs.start(record, self.lane, partial(self._monitor, request=request))

    def results(self, monitor_id: str, after: str, limit: int) -> list[MonitoredRun]:
        """Its ended runs that come after one of them, oldest first."""
        runs = self._jobs.page(
            RunRecord, Filter(series_id=monitor_id, after=after), limit, oldest_first=True, arrays=True
        )
        return [self._with_fractions(run) for run in takewhile(lambda run: run.status not in UNFINISHED, runs)]

    def _with_fractions(self, run: RunRecord) -> MonitoredRun:
        names = self._models.load(run.model_id).model.chemicals
        abundances = abundances_of(run.chemicals, names) if has_fractions(run) else []
        return MonitoredRun.model_validate(dict(run) | {"abundances": abundances})

    def _monitor(self, job: Job[MonitorRecord], request: MonitorRequest) -> None:
        due_at, failures = time.monotonic(), 0
        for number in count(1):
            job.stopping.wait(max(0, due_at - time.monotonic()))
            run = self._next_run(job, request)
            while not run.ended.wait(0.05):
                if job.stopping.is_set():
                    self._jobs.cancel(RunRecord, run.record.id)
            job.record = job.record.with_run(run.record)
            if number % _STORE_EVERY_RUNS == 0:
                with suppress(UnavailableError):
                    self._jobs.records.save(job.record.model_copy(update={"status": "queued"}))
            job.check()
            has_failed = run.record.status == "failed" and not run.record.error.startswith(UNSTORED)
            if (failures := failures + 1 if has_failed else 0) == _FAILURES_IN_A_ROW:
                raise ConflictError(f"{failures} runs in a row failed. {run.record.error}")
            if number == request.max_runs:
                return
            job.progress(number / request.max_runs if request.max_runs else 0)
            due_at = max(due_at + request.interval_s, time.monotonic())

    def _next_run(self, job: Job[MonitorRecord], request: MonitorRequest) -> Job[RunRecord]:
        """A full disk, a full queue or a failed check can all be put right, so it is asked for until it is taken."""
        judge = partial(alarm_of, limits=request.limits) if request.limits or request.expect else None
        while True:
            job.check()
            try:
                run = self._runs.measure(request, judge, monitor_id=job.record.id)
            except EXPLAINED as error:
                if (cause := str(error)) != job.record.held_up_by:
                    log.warning("%s is held up: %s", job.record.id, cause)
                    alarmed = job.record.alarmed(f"The monitor is held up. {cause}")
                    job.record = alarmed.model_copy(update={"held_up_by": cause})
                job.stopping.wait(_RETRY_S)
                continue
            if job.record.held_up_by:
                job.record = job.record.model_copy(update={"held_up_by": ""})
            return run
