"""Runs: measured by the instrument, measured by a client, or inferred again from stored counts."""

import json
import time
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.design.designs import Designs, made_from
from fewphoton.lab.design.models import Models, probabilities
from fewphoton.lab.instrument.bench import Bench, in_words, same_axis
from fewphoton.lab.jobs.lifecycle import Job, Jobs, amended, ended
from fewphoton.lab.measure.results import answer, array_fields, result_arrays
from fewphoton.lab.measure.trip_log import TripLog, exposure_fields, exposures_of
from fewphoton.schemas import runs as schema
from fewphoton.store import UNFINISHED, Database, Record
from fewphoton.version import VERSION
from fewphoton_designer import poisson
from fewphoton_designer.poisson import Criteria, Detector, Measurement, Timing
from fewphoton_designer.poisson.axis import centres
from fewphoton_drivers.simulation import Simulator

DEFAULT_MAX_EXPOSURE_S = 10.0
_REFRESH_S = 0.05  # of a running record
_WAITING_IN_MEMORY = 16


class Runs:
    """A record's `setup` is the key to its detector, timing and instrument, which many runs share."""

    def __init__(
        self, database: Database, jobs: Jobs, lane: Executor, bench: Bench, models: Models, designs: Designs
    ) -> None:
        self._jobs, self.lane, self._bench, self._models, self._designs = jobs, lane, bench, models, designs
        self._share = lru_cache(16)(database.share)
        self.setup = lru_cache(16)(lambda digest: json.loads(database.shared(digest)))
        self._waiting: dict[str, TripLog] = {}

    def start(self, request: schema.RunRequest) -> str:
        if request.external:
            return self._start_external(request)
        if request.detector or request.timing:
            raise RefusedError("Only an external run takes detector and timing. The instrument knows its own.")
        return self.measure(request).record.id

    def prepare(self, request: schema.MeasureRequest, monitor_id: str = "") -> tuple[Record, TripLog]:
        """A run on the instrument as it is now, not yet queued. Raises if it cannot be measured."""
        record = self._on_instrument(self._new(request, monitor_id=monitor_id, external=False))
        return record, self._trip_log(record)

    def measure(self, request: schema.MeasureRequest, monitor_id: str = "") -> Job:
        record, trip_log = self.prepare(request, monitor_id)
        # A long queue would hold too much memory, so only a run that starts at once keeps its preparation.
        ready = None if self._jobs.unfinished("run") else trip_log
        return self._jobs.start(record, self._bench.lane, lambda job: self._measure(job, ready))

    def take_counts(self, run_id: str, request: schema.CountsRequest) -> None:
        with self._jobs.handover:
            record = self._jobs.get("run", run_id)
            if record.summary["external"] and request.trip not in (None, record.summary["trips"]):
                taken = record.arrays["exposures"]
                if request.counts and taken["counts"][taken["trip"] == request.trip].tolist() == request.counts:
                    return
                raise ConflictError(f"The run has had {record.summary['trips']} trips. Fetch it, and measure `next`.")
            if record.status != "waiting":
                raise ConflictError(f"The run has the status {record.status}, and is not waiting for counts.")
            planned = record.arrays["next"]
            if len(request.counts) != len(planned):
                raise RefusedError(f"counts has {len(request.counts)} values, and `next` has {len(planned)} entries.")
            trip_log = self._waiting.pop(run_id, None) or self._trip_log(record)
            trip_log.add(planned["mask"], planned["dwell_s"], request.counts)
            trip_log.close_trip()
            record = _handed_out(record, trip_log)
            self._jobs.records.save(record)
            self._keep(record, trip_log)

    def reinfer(self, run_id: str, request: schema.ReinferRequest) -> Job:
        source, other = self._jobs.get("run", run_id), self._models.load(request.model_id)
        table = source.arrays.get("exposures")
        if source.status in UNFINISHED or table is None or not len(table):
            raise ConflictError(f"The run has the status {source.status}. Only ended runs with counts can be inferred.")
        measured_on = self._models.load(source.summary["model_id"]).channels
        if not same_axis(other.channels.edges_cm1, measured_on.edges_cm1):
            raise ConflictError(
                f"The run was measured on {in_words(measured_on.edges_cm1)}, and the model has "
                f"{in_words(other.channels.edges_cm1)}. Choose a model on the run's channels."
            )
        if other.channels.excluded != measured_on.excluded:
            raise ConflictError("The model excludes other channels than the run did. Choose one with the same.")
        criteria = replace(_criteria(source), **request.model_dump(exclude={"model_id"}, exclude_none=True))
        bank, detector = self._designs.load(source.parent_id).design.bank, self._hardware(source)[0]

        def infer(job: Job) -> None:
            (result,) = poisson.infer(other.model, detector, bank, exposures_of(table), table["counts"][None], criteria)
            job.update(answer(result), arrays={"exposures": table, **result_arrays(result)})

        unanswered = {name: value for name, value in source.summary.items() if name not in schema.Answer.model_fields}
        origin = made_from(other) | {"simulated": source.summary["simulated"], "source_run_id": run_id}
        summary = unanswered | origin | {"monitor_id": "", "closed_set": criteria.closed_set}
        detail = {**source.detail, **_criteria_fields(criteria), "software_version": VERSION}
        record = Record.new("run", summary, detail=detail, arrays={"exposures": table}, parent_id=source.parent_id)
        return self._jobs.start(record, self.lane, infer)

    def view(self, record: Record) -> schema.Run:
        model, arrays = self._models.load(record.summary["model_id"]).model, record.arrays
        shown = record.fields | self.setup(record.detail["setup"]) | {"shift_cm1": centres(model.edges_cm1)}
        shown |= exposure_fields(arrays, self._designs.load(record.parent_id).design.bank)
        if "chemicals" in arrays:
            shown |= array_fields(arrays, model.chemicals)
        elif "belief" in arrays and record.status in UNFINISHED:
            shown["posterior"] = probabilities(model.chemicals, arrays["belief"])
        if record.status != "waiting":
            shown["next"] = []
        return schema.Run.model_validate(shown)

    def _new(self, request: schema.MeasureRequest, **marks: Any) -> Record:
        design = self._designs.load(request.design_id).about
        open_ended = design.task == "quantify" and request.mode != "fixed"
        # A goal that the design missed would keep every run going until its time was up.
        reachable = max(design.goal.precision, 0 if design.target_met else design.predicted_fraction_sd or 0)
        precision = request.precision or (reachable if open_ended else None)
        summary = {
            **made_from(self._models.load(design.model_id)),
            **request.model_dump(include={"design_id", "mode", "closed_set", "sample", "notes", "metadata"}),
            **marks,
        }
        detail = {
            **_criteria_fields(Criteria(request.confidence, request.closed_set, precision)),
            "max_exposure_s": request.max_exposure_s or max(DEFAULT_MAX_EXPOSURE_S, design.exposure_s),
            "software_version": VERSION,
        }
        return Record.new("run", summary, detail=detail, parent_id=design.id)

    def _on_instrument(self, record: Record) -> Record:
        bench, channels = self._bench, self._models.load(record.summary["model_id"]).channels
        bench.require_channels(channels, record.parent_id)
        instrument = bench.describe()
        setup = {"instrument": instrument, "detector": instrument["detector"], "timing": instrument["timing"]}
        if isinstance(bench.instrument, Simulator):
            setup["simulator"] = asdict(bench.instrument.settings)
        return amended(record, {"simulated": instrument["simulated"]}, self._shared(setup))

    def _shared(self, setup: dict[str, Any]) -> dict[str, str]:
        return {"setup": self._share(json.dumps(setup).encode())}

    def _hardware(self, record: Record) -> tuple[Detector, Timing]:
        setup = self.setup(record.detail["setup"])
        return Detector(**setup["detector"]), Timing(**setup["timing"])

    def _trip_log(self, record: Record) -> TripLog:
        model, design = self._models.load(record.summary["model_id"]).model, self._designs.load(record.parent_id).design
        (detector, timing), mode = self._hardware(record), record.summary["mode"]
        measurement = Measurement(
            model, design, detector, timing, mode, _criteria(record), record.detail["max_exposure_s"]
        )
        return TripLog(measurement, record.arrays.get("exposures"))

    def _measure(self, job: Job, trip_log: TripLog | None) -> None:
        queued, job.record = job.record, self._on_instrument(job.record)
        if trip_log is None or queued.detail["setup"] != job.record.detail["setup"]:
            trip_log = self._trip_log(job.record)
        bank, instrument = self._designs.load(queued.parent_id).design.bank, self._bench.instrument
        started_s, refreshed_at = instrument.clock_s, time.monotonic()
        try:
            while (planned := trip_log.plan()) is not None:
                with closing(self._bench.play(bank, planned.mask, planned.dwell_s, job.check)) as batches:
                    for batch in batches:
                        trip_log.add(batch.mask, batch.dwell_s, batch.counts)
                        job.check()
                        if time.monotonic() - refreshed_at > _REFRESH_S:
                            job.record = trip_log.counted(job.record, belief=trip_log.measurement.belief.copy())
                            spent = job.record.summary["exposure_s"] / job.record.detail["max_exposure_s"]
                            job.progress(max(trip_log.measurement.progress, spent))
                            job.update({"clock_s": instrument.clock_s - started_s})
                            refreshed_at = time.monotonic()
                trip_log.close_trip()
        finally:
            job.record = amended(trip_log.counted(job.record), {"clock_s": instrument.clock_s - started_s})
        job.record = trip_log.concluded(job.record)

    def _start_external(self, request: schema.RunRequest) -> str:
        made_for = self._designs.load(request.design_id)
        setup = {"detector": asdict(made_for.detector), "timing": asdict(made_for.timing)}
        setup |= request.model_dump(include=set(setup), exclude_none=True)
        record = amended(self._new(request, external=True, simulated=False), detail=self._shared(setup))
        trip_log = self._trip_log(record)
        record = _handed_out(record, trip_log)
        with self._jobs.handover:
            self._jobs.add(record)
            self._keep(record, trip_log)
        return record.id

    def _keep(self, record: Record, trip_log: TripLog) -> None:
        """Spares the next trip a replay."""
        if record.status == "waiting":
            self._waiting[record.id] = trip_log
        if len(self._waiting) > _WAITING_IN_MEMORY:
            del self._waiting[next(iter(self._waiting))]


def _handed_out(record: Record, trip_log: TripLog) -> Record:
    planned = trip_log.plan()
    if planned is None:
        return ended(trip_log.concluded(record), "done")
    record = trip_log.counted(
        record, next=trip_log.rows(planned.mask, planned.dwell_s, 0), belief=trip_log.measurement.belief
    )
    return replace(record, status="waiting", progress=float(trip_log.measurement.progress))


def _criteria(record: Record) -> Criteria:
    return Criteria(record.detail["target_confidence"], record.summary["closed_set"], record.detail["precision"])


def _criteria_fields(criteria: Criteria) -> dict[str, Any]:
    return {"target_confidence": criteria.confidence, "precision": criteria.precision}
