"""Batches. Their samples are measured by ordinary runs, from which a batch's state is worked out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from fewphoton import limits
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.design.criteria import for_run
from fewphoton.lab.design.designs import Designs
from fewphoton.lab.design.models import Models
from fewphoton.lab.instrument.thread import InstrumentThread
from fewphoton.lab.jobs.lifecycle import EXPLAINED, Job, Jobs
from fewphoton.lab.measure.runs import Runs
from fewphoton.schemas import batches as schema
from fewphoton.schemas.runs import MeasureRequest, RunSummary
from fewphoton.store import NO_LIMIT, UNFINISHED, BatchRecord, Filter, RunRecord, folded


class Batches:
    def __init__(self, jobs: Jobs, thread: InstrumentThread, models: Models, designs: Designs, runs: Runs) -> None:
        self._jobs, self._thread, self._models, self._designs, self._runs = jobs, thread, models, designs, runs

    def create(self, request: schema.BatchRequest) -> str:
        design = self._designs.load(self._designs.id_of(request.design_id)).about
        record = BatchRecord(
            parent_id=design.id,
            design_id=design.id,
            name=request.name or f"Batch of {datetime.now(UTC).astimezone():%Y-%m-%d %H:%M}",
            run_settings=self._designs.checked_settings(design.id, request.run_settings),
            synthetic=design.synthetic,
            simulated=self._thread.device.description.simulated,
            n_samples=len(request.samples),
            samples=[],
        ).ended("done")
        record.samples = self._checked(record, request.samples)
        self._jobs.add(record)
        return record.id

    def extend(self, batch_id: str, samples: Sequence[schema.BatchSample]) -> str:
        added = self._checked(self._jobs.get(BatchRecord, batch_id), samples)

        def append(record: BatchRecord) -> None:
            record.samples = [*record.samples, *added]
            record.n_samples = len(record.samples)
            if record.n_samples > limits.BATCH_SAMPLES:
                raise RefusedError(f"A batch has at most {limits.BATCH_SAMPLES:,} samples. Start another.")

        return self._jobs.records.amend(BatchRecord, [batch_id], append)[0].id

    def step(self, batch_id: str, request: schema.StepRequest) -> Job[RunRecord]:
        batch = self._jobs.get(BatchRecord, batch_id)
        rows = self.rows(batch)
        if going := [run.id for row in rows for run in row.other_runs if run.status in UNFINISHED]:
            raise ConflictError(f"A sample of this batch is being measured, by {going[0]}. Wait until it ends.")
        index = _chosen(rows, request)
        sample = batch.samples[index]
        given: dict[str, Any] = {"notes": "\n".join(filter(None, [sample.notes, request.notes]))[: limits.NOTES_LENGTH]}
        given |= request.model_dump(include={"max_exposure_s"}, exclude_none=True)
        return self._runs.measure(self._request(batch, sample, **given), batch_id=batch_id, batch_index=index)

    def rows(self, batch: BatchRecord) -> list[schema.BatchRow]:
        tries: dict[int | None, list[RunSummary]] = defaultdict(list)
        for listed in reversed(self._jobs.summaries(RunRecord, Filter(series_id=batch.id), NO_LIMIT)):
            run = RunSummary.model_validate(dict(listed))
            tries[run.batch_index].append(run)
        return [_row(index, sample, tries[index]) for index, sample in enumerate(batch.samples)]

    def view(self, batch: BatchRecord) -> schema.Batch:
        rows = self.rows(batch)
        states = Counter(row.state for row in rows)
        settled = "undecided" if states["undecided"] else "pass" if states["pass"] else ""
        return schema.Batch.model_validate(
            dict(batch)
            | {
                "samples": rows,
                "outcome": "fail" if states["fail"] else "" if states["pending"] else settled,
                "n_measured": len(rows) - states["pending"],
                "n_passed": states["pass"],
                "n_failed": states["fail"],
                "n_undecided": states["undecided"],
                "next_index": next((row.index for row in rows if row.state == "pending"), None),
            }
        )

    def _request(
        self, batch: BatchRecord, sample: schema.BatchSample, design_id: str = "", **given: Any
    ) -> MeasureRequest:
        design_id = design_id or self._designs.freshness.rebuilds().newest(batch.design_id)
        asked = MeasureRequest(design_id=design_id, **sample.model_dump(exclude_defaults=True) | given)
        return self._runs.completed(asked, batch.run_settings)

    def _checked(self, batch: BatchRecord, samples: Sequence[schema.BatchSample]) -> list[schema.BatchSample]:
        """With each expected chemical filled in and spelled. A slip shows now, and not with the vial in hand."""
        design, checked = self._designs.load(self._designs.freshness.rebuilds().newest(batch.design_id)).about, []
        model = self._models.load(design.model_id).model
        for number, sample in enumerate(samples, 1):
            try:
                self._thread.located(request := self._request(batch, sample, design.id))
                checked.append(sample.model_copy(update={"expect": for_run(request, design, model)[0].expect}))
            except EXPLAINED as error:
                raise RefusedError(f"Sample {number}, {sample.sample!r}: {error}") from error
        return checked


def _row(index: int, sample: schema.BatchSample, tries: list[RunSummary]) -> schema.BatchRow:
    run = next((each for each in reversed(tries) if each.status == "done"), None)
    return schema.BatchRow(
        index=index,
        sample=(run or sample).sample,
        notes=(run or sample).notes,
        expect=sample.expect,
        position=sample.position,
        state=(run.outcome or "measured") if run else "pending",
        run=run,
        other_runs=[each for each in tries if each is not run],
    )


def _chosen(rows: list[schema.BatchRow], request: schema.StepRequest) -> int:
    if request.index is not None:
        if request.index >= len(rows):
            raise RefusedError(f"The batch has samples 0 to {len(rows) - 1}, and none at index {request.index}.")
        return request.index
    named = [row for row in rows if request.sample is None or folded(row.sample) == folded(request.sample)]
    if not named:
        raise RefusedError(f"The batch has no sample {request.sample!r}. Check the label, or add it to the batch.")
    pending = [row for row in named if row.state == "pending"]
    if not (pending or request.sample):
        raise ConflictError("Every sample of the batch has a result. Name one to measure it again.")
    return (pending or named)[0].index
