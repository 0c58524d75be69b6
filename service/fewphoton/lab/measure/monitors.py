"""Measuring again and again, at an interval."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import count, takewhile

from fewphoton import limits
from fewphoton.errors import BusyError, ConflictError, RefusedError
from fewphoton.lab.design.models import Models
from fewphoton.lab.jobs.lifecycle import CancelledError, Job, Jobs
from fewphoton.lab.library.libraries import spelled_among
from fewphoton.lab.measure.alarms import alarm_of
from fewphoton.lab.measure.results import abundances_of
from fewphoton.lab.measure.runs import Runs
from fewphoton.schemas.run_options import RunSettings
from fewphoton.schemas.runs import MonitoredRun, MonitorRequest
from fewphoton.store import UNFINISHED, Filter, MonitorRecord, RunRecord

_FAILURES_IN_A_ROW = 3  # a passing fault of a device must not end a night's monitoring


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
            return self._jobs.start(record, self.lane, partial(self._watch, request=request))

    def results(self, monitor_id: str, after: str, limit: int) -> list[MonitoredRun]:
        """Its ended runs that come after one of them, oldest first."""
        runs = self._jobs.page(
            RunRecord, Filter(series_id=monitor_id, after=after), limit, oldest_first=True, arrays=True
        )
        return [self._with_fractions(run) for run in takewhile(lambda run: run.status not in UNFINISHED, runs)]

    def _with_fractions(self, run: RunRecord) -> MonitoredRun:
        names = self._models.load(run.model_id).model.chemicals
        abundances = abundances_of(run.chemicals, names) if run.verdict in ("quantified", "mixture") else []
        return MonitoredRun.model_validate(dict(run) | {"abundances": abundances})

    def _watch(self, job: Job[MonitorRecord], request: MonitorRequest) -> None:
        try:
            self._monitor(job, request)
        except CancelledError:
            raise
        except Exception as error:
            if request.limits or request.expect:
                with job.editing() as record:
                    record.alarm, record.last_alarm_at = True, datetime.now(UTC)
                    record.last_alarm = f"The monitor has stopped. {error}"
            raise

    def _monitor(self, job: Job[MonitorRecord], request: MonitorRequest) -> None:
        due_at, failures = time.monotonic(), 0
        judge = partial(alarm_of, limits=request.limits) if request.limits or request.expect else None
        for number in count(1):
            job.stopping.wait(max(0, due_at - time.monotonic()))
            job.check()
            run = self._runs.measure(request, judge, monitor_id=job.record.id)
            while not run.ended.wait(0.05):
                if job.stopping.is_set():
                    self._jobs.cancel(RunRecord, run.record.id)
            with job.editing() as record:
                record.n_runs, record.last_run_id = number, run.record.id
                if run.record.status != "cancelled":
                    record.alarm = bool(run.record.alarm)
                if run.record.alarm:
                    record.n_alarms, record.last_alarm = record.n_alarms + 1, run.record.alarm
                    record.last_alarm_at = run.record.finished_at
            job.check()
            failures = failures + 1 if run.record.status == "failed" else 0
            if failures == _FAILURES_IN_A_ROW:
                raise ConflictError(f"{failures} runs in a row failed. {run.record.error}")
            if number == request.max_runs:
                return
            job.progress(number / request.max_runs if request.max_runs else 0)
            due_at = max(due_at + request.interval_s, time.monotonic())
