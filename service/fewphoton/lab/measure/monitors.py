"""Measuring again and again, at an interval."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile

from fewphoton import limits
from fewphoton.errors import BusyError, ConflictError
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.measure.runs import Runs
from fewphoton.schemas.runs import MonitorRequest
from fewphoton.store import UNFINISHED, Filter, MonitorRecord, RunRecord

_FAILURES_IN_A_ROW = 3  # a passing fault of a device must not end a night's monitoring


class Monitors:
    """A monitor queues one ordinary run at a time, so other runs take their turn in between."""

    def __init__(self, jobs: Jobs, runs: Runs) -> None:
        self.lane = ThreadPoolExecutor(limits.MONITORS, "monitor")
        self._jobs, self._runs = jobs, runs
        self._admission = threading.Lock()

    def start(self, request: MonitorRequest) -> Job[MonitorRecord]:
        first, _ = self._runs.prepare(request)
        record = MonitorRecord(
            **dict(request), parent_id=request.design_id, synthetic=first.synthetic, simulated=first.simulated
        )
        with self._admission:
            if len(self._jobs.unfinished(MonitorRecord)) >= limits.MONITORS:
                raise BusyError(f"{limits.MONITORS} monitors are going already. Cancel one.")
            return self._jobs.start(record, self.lane, lambda job: self._monitor(job, request))

    def results(self, monitor_id: str, after: str, limit: int) -> list[RunRecord]:
        """Its ended runs that come after one of them, oldest first."""
        runs = self._jobs.page(RunRecord, Filter(monitor_id=monitor_id, after=after), limit, oldest_first=True)
        return list(takewhile(lambda run: run.status not in UNFINISHED, runs))

    def _monitor(self, job: Job[MonitorRecord], request: MonitorRequest) -> None:
        due_at, failures = time.monotonic(), 0
        for number in count(1):
            job.stopping.wait(max(0, due_at - time.monotonic()))
            job.check()
            run = self._runs.measure(request, job.record.id)
            while not run.ended.wait(0.05):
                if job.stopping.is_set():
                    self._jobs.cancel(RunRecord, run.record.id)
            with job.editing() as record:
                record.n_runs, record.last_run_id = number, run.record.id
            job.check()
            failures = failures + 1 if run.record.status == "failed" else 0
            if failures == _FAILURES_IN_A_ROW:
                raise ConflictError(f"{failures} runs in a row failed. {run.record.error}")
            if number == request.max_runs:
                return
            job.progress(number / request.max_runs if request.max_runs else 0)
            due_at = max(due_at + request.interval_s, time.monotonic())
