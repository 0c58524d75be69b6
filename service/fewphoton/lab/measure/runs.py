"""Runs: measured by the instrument, measured by a client, or inferred again from stored counts."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.design.criteria import as_kept, criteria_of, for_model, for_run, with_settings
from fewphoton.lab.design.designs import Designs, made_from
from fewphoton.lab.design.models import Models, probabilities
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.channels import require_same_channels
from fewphoton.lab.instrument.hardware import for_designer
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.measure.results import has_fractions, shortened, table_fields, tables_of
from fewphoton.lab.measure.trip_log import TripLog, answered, exposure_fields, exposures_of
from fewphoton.schemas import instrument as instrument_schema
from fewphoton.schemas import runs as schema
from fewphoton.schemas.choices import CheckState
from fewphoton.schemas.run_options import KeptOptions, RunSettings
from fewphoton.store import UNFINISHED, Database, RunRecord
from fewphoton.store.record import LIFECYCLE
from fewphoton.version import VERSION
from fewphoton_designer import poisson
from fewphoton_designer.poisson.axis import centres
from fewphoton_drivers.simulation import Simulator

Asked = TypeVar("Asked", bound=schema.MeasureRequest)
_REFRESH_S = 0.05  # of a running record
_WAITING_IN_MEMORY = 16


class Runs:
    def __init__(
        self,
        database: Database,
        jobs: Jobs,
        lane: Executor,
        instrument: CalibratedInstrument,
        models: Models,
        designs: Designs,
    ) -> None:
        self._jobs, self._lane, self._instrument, self._models, self._designs = jobs, lane, instrument, models, designs
        self._share = lru_cache(16)(database.share)
        self.setup = lru_cache(16)(lambda key: schema.RunSetup.model_validate_json(database.shared(key)))
        self._waiting: dict[str, TripLog] = {}

    def start(self, request: schema.RunRequest) -> str:
        request = self.completed(request)
        if request.external:
            return self._start_external(request)
        if request.detector or request.timing:
            raise RefusedError("Only an external run takes detector and timing. The instrument knows its own.")
        return self.measure(request).record.id

    def completed(self, request: Asked, *settings: RunSettings) -> Asked:
        """With its design's id for any name, and its gaps filled from these settings and then from the design's."""
        design = self._designs.load(self._designs.id_of(request.design_id)).about
        return with_settings(request, *settings, design.run_settings).model_copy(update={"design_id": design.id})

    def prepare(self, request: schema.MeasureRequest, **series: Any) -> tuple[RunRecord, TripLog]:
        """A completed request's run on the instrument as it is now, not yet queued. Raises if it cannot be measured.

        `series` are the record's fields that tie it to a monitor or a batch.
        """
        request = request.model_copy(update=self._instrument.thread.located(request))
        self._instrument.require_checked()
        record = self._new(request, self.instrument_setup(request.design_id), **series)
        return record, self._trip_log(record)

    def measure(
        self, request: schema.MeasureRequest, alarm_of: Callable[[schema.Run], str] | None = None, **series: Any
    ) -> Job[RunRecord]:
        record, trip_log = self.prepare(request, **series)
        # A long queue would hold too much memory, so only a run that starts at once keeps its preparation.
        ready = None if self._jobs.unfinished(RunRecord) else trip_log

        def measure(job: Job[RunRecord]) -> None:
            try:
                self._instrument.require_checked()  # one that was ahead in the queue may have failed
                with self._instrument.thread.at(job.record):
                    self._measure(job, ready)
            finally:
                if alarm_of and (job.record.verdict or not job.stopping.is_set()):
                    with job.editing() as ended:
                        ended.alarm = alarm_of(self.view(ended))
            if record.monitor_id:
                with job.editing() as ended:
                    ended.channels = np.empty(0)
                    ended.chemicals = shortened(ended.chemicals) if has_fractions(ended) else np.empty(0)

        return self._jobs.start(record, self._instrument.thread.lane, measure)

    def take_counts(self, run_id: str, request: schema.CountsRequest) -> None:
        with self._jobs.handover:
            record = self._jobs.get(RunRecord, run_id)
            if record.external and request.trip not in (None, record.trips):
                taken = record.exposures
                if request.counts and taken["counts"][taken["trip"] == request.trip].tolist() == request.counts:
                    return
                raise ConflictError(f"The run has had {record.trips} trips. Fetch it, and measure `next`.")
            if record.status != "waiting":
                raise ConflictError(f"The run has the status {record.status}, and is not waiting for counts.")
            planned = record.next
            if len(request.counts) != len(planned):
                raise RefusedError(f"counts has {len(request.counts)} values, and `next` has {len(planned)} entries.")
            trip_log = self._waiting.pop(run_id, None) or self._trip_log(record)
            trip_log.add(planned["mask"], planned["dwell_s"], request.counts)
            trip_log.close_trip()
            record = _handed_out(record, trip_log)
            self._jobs.hand_over(record)
            self._keep(record, trip_log)

    def reinfer(self, run_id: str, request: schema.ReinferRequest) -> Job[RunRecord]:
        source, other = self._jobs.get(RunRecord, run_id), self._models.load(request.model_id)
        if source.status in UNFINISHED or not len(source.exposures):
            raise ConflictError(f"The run has the status {source.status}. Only ended runs with counts can be inferred.")
        require_same_channels(self._models.load(source.model_id).channels, other.channels, "run")
        changes = request.model_dump(exclude={"model_id"}, exclude_none=True)
        if changes.get("expect") == "":  # no longer a verification
            changes.setdefault("max_impurity", None)
        criteria = for_model(replace(criteria_of(source, source.target_confidence), **changes), other.model)

        def infer(job: Job[RunRecord]) -> None:
            job.record = answered(job.record, self._inferred(source, other.model, criteria))

        its_own = (*LIFECYCLE, *schema.Answer.model_fields, "channels", "chemicals", "belief", "next", "waiting_since")
        measured = {name: value for name, value in source if name not in its_own}
        record = RunRecord(**measured | made_from(other.about) | as_kept(criteria), parent_id=source.design_id)
        record.source_run_id, record.simulated = run_id, source.simulated
        record.monitor_id, record.alarm, record.batch_id, record.batch_index = "", "", "", None
        record.software_version = VERSION
        return self._jobs.start(record, self._lane, infer)

    def whole(self, record: RunRecord) -> RunRecord:
        """With the tables that a monitor's run does not keep, worked out from its counts."""
        if not record.verdict:
            return record.model_copy(update={"channels": np.empty(0)})
        if len(record.channels):
            return record
        model, criteria = self._models.load(record.model_id).model, criteria_of(record, record.target_confidence)
        channels, chemicals = tables_of(self._inferred(record, model, criteria))
        if len(record.chemicals):
            posterior, chemicals = chemicals["posterior"], record.chemicals.copy()
            chemicals["posterior"] = posterior
        return record.model_copy(update={"channels": channels, "chemicals": chemicals})

    def _inferred(self, record: RunRecord, model: poisson.Model, criteria: poisson.Criteria) -> poisson.Result:
        bank, detector = self._designs.load(record.design_id).design.bank, for_designer(self.setup(record.setup))[0]
        table = record.exposures
        return poisson.infer(model, detector, bank, exposures_of(table), table["counts"][None], criteria)[0]

    def view(self, record: RunRecord) -> schema.Run:
        record, model = self.whole(record), self._models.load(record.model_id).model
        shown = dict(record) | dict(self.setup(record.setup)) | {"shift_cm1": centres(model.edges_cm1)}
        shown |= exposure_fields(record, self._designs.load(record.design_id).design.bank)
        if len(record.channels):
            shown |= table_fields(record.channels, record.chemicals, model.chemicals)
        elif len(record.belief) and record.status in UNFINISHED:
            shown["posterior"] = probabilities(model.chemicals, record.belief)
        return schema.Run.model_validate(shown)

    def _new(self, request: schema.MeasureRequest, setup: schema.RunSetup, **series: Any) -> RunRecord:
        design = self._designs.load(request.design_id).about
        model = self._models.load(design.model_id)
        criteria, max_exposure_s = for_run(request, design, model.model)
        options = {name: getattr(request, name) for name in KeptOptions.model_fields} | as_kept(criteria)
        options["max_exposure_s"] = max_exposure_s
        record = RunRecord(
            **made_from(model.about),
            **options,
            **design.model_dump(include={"property", "unit"}),
            parent_id=design.id,
            design_id=design.id,
            **series,
            check_state=check_state_of(setup),
            external=setup.instrument is None,
            setup=self._key_of(setup),
            software_version=VERSION,
        )
        record.simulated = bool(setup.instrument and setup.instrument.simulated)
        return record

    def instrument_setup(self, design_id: str) -> schema.RunSetup:
        """Raises if the design was made for other channels."""
        channels = self._models.load(self._designs.load(design_id).about.model_id).channels
        self._instrument.require_channels(channels)
        instrument, device = self._instrument.describe(), self._instrument.thread.device
        settings = instrument_schema.Simulator(**asdict(device.settings)) if isinstance(device, Simulator) else None
        return schema.RunSetup(
            instrument=instrument, detector=instrument.detector, timing=instrument.timing, simulator=settings
        )

    def _key_of(self, setup: schema.RunSetup) -> str:
        return self._share(setup.model_dump_json().encode())

    def _trip_log(self, record: RunRecord) -> TripLog:
        model, design = self._models.load(record.model_id).model, self._designs.load(record.design_id).design
        hardware, criteria = for_designer(self.setup(record.setup)), criteria_of(record, record.target_confidence)
        measurement = poisson.Measurement(model, design, *hardware, record.mode, criteria, record.max_exposure_s)
        return TripLog(measurement, record.exposures)

    def _measure(self, job: Job[RunRecord], trip_log: TripLog | None) -> None:
        with job.editing() as record:
            queued_setup, setup = record.setup, self.instrument_setup(record.design_id)
            record.setup, record.check_state = self._key_of(setup), check_state_of(setup)
        if trip_log is None or queued_setup != record.setup:
            trip_log = self._trip_log(record)
        bank, thread = self._designs.load(record.design_id).design.bank, self._instrument.thread
        started_s, refreshed_at = thread.device.clock_s, time.monotonic()

        def counted() -> RunRecord:
            so_far = trip_log.counted(job.record)
            so_far.clock_s = thread.device.clock_s - started_s
            return so_far

        try:
            while (planned := trip_log.plan()) is not None:
                with closing(thread.play(bank, planned.mask, planned.dwell_s, job.check)) as batches:
                    for batch in batches:
                        trip_log.add(batch.mask, batch.dwell_s, batch.counts)
                        job.check()
                        if time.monotonic() - refreshed_at > _REFRESH_S:
                            live = counted()
                            live.belief = trip_log.measurement.belief.copy()
                            job.record = live
                            job.progress(max(trip_log.measurement.progress, live.exposure_s / live.max_exposure_s))
                            refreshed_at = time.monotonic()
                trip_log.close_trip()
        finally:
            job.record = counted()
        job.record = trip_log.concluded(job.record)

    def _start_external(self, request: schema.RunRequest) -> str:
        made_for = self._designs.load(request.design_id).about
        setup = schema.RunSetup(
            detector=request.detector or made_for.detector, timing=request.timing or made_for.timing
        )
        record = self._new(request, setup)
        trip_log = self._trip_log(record)
        record = _handed_out(record, trip_log)
        with self._jobs.handover:
            self._jobs.add_waiting(record)
            self._keep(record, trip_log)
        return record.id

    def _keep(self, record: RunRecord, trip_log: TripLog) -> None:
        """Spares the next trip a replay."""
        if record.status == "waiting":
            self._waiting[record.id] = trip_log
        if len(self._waiting) > _WAITING_IN_MEMORY:
            del self._waiting[next(iter(self._waiting))]


def check_state_of(setup: schema.RunSetup) -> CheckState:
    return setup.instrument.check.state if setup.instrument and setup.instrument.check else ""


def _handed_out(record: RunRecord, trip_log: TripLog) -> RunRecord:
    planned = trip_log.plan()
    if planned is None:
        return trip_log.concluded(record).ended("done")
    record = trip_log.counted(record)
    record.next, record.belief = trip_log.rows(planned.mask, planned.dwell_s, 0), trip_log.measurement.belief
    record.status, record.progress = "waiting", float(trip_log.measurement.progress)
    record.waiting_since = datetime.now(UTC)
    return record
