"""Checking a design's model against stored fixed runs on samples of known identity."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from fewphoton import limits
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.formats import label_key
from fewphoton.lab.design.designs import Designs, made_from
from fewphoton.lab.design.models import Models
from fewphoton.lab.instrument.hardware import for_designer
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.measure.runs import Runs
from fewphoton.schemas.audits import AuditRequest
from fewphoton.store import AuditRecord, Filter, RunRecord
from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson import Detector, Model

KNOWN = "known"
"""The metadata key that says what a sample is, where its name does not."""


@dataclass(frozen=True, eq=False)
class _Run:
    chemical: str
    counts: Floats  # the total of each mask, like `dwell_s`
    dwell_s: Floats
    detector: Detector


class Audits:
    def __init__(
        self, jobs: Jobs, pool: ProcessPool, lane: Executor, models: Models, designs: Designs, runs: Runs
    ) -> None:
        self._jobs, self._pool, self._lane = jobs, pool, lane
        self._models, self._designs, self._runs = models, designs, runs

    def start(self, design_id: str, request: AuditRequest) -> Job[AuditRecord]:
        loaded = self._designs.load(design_id)
        model, masks = self._models.load(loaded.about.model_id), loaded.design.masks
        if model.about.property:
            raise RefusedError("An audit is for a design of chemicals. To test a calibration, measure known samples.")
        chosen, notes = self._choose(design_id, model.model.chemicals, request)

        def audit(job: Job[AuditRecord]) -> None:
            runs = [self._totals(run.id, chemical, len(masks)) for chemical, run in chosen]
            task = partial(_audit, model.model, masks, runs, request.false_alarm, request.seed)
            job.record = AuditRecord(**dict(job.record) | self._pool.compute(task, job.check))

        record = AuditRecord(
            **made_from(model.about),
            parent_id=design_id,
            design_id=design_id,
            n_runs=len(chosen),
            first_run_at=chosen[-1][1].created_at,
            last_run_at=chosen[0][1].created_at,
            false_alarm=request.false_alarm,
            seed=request.seed,
            run_ids=[run.id for _, run in chosen],
            notes=notes,
            accuracy=sum(run.best_match == chemical for chemical, run in chosen) / len(chosen),
            predicted_accuracy=loaded.about.predicted_accuracy,
        )
        record.simulated |= any(run.simulated for _, run in chosen)
        return self._jobs.start(record, self._lane, audit)

    def _choose(
        self, design_id: str, chemicals: Sequence[str], request: AuditRequest
    ) -> tuple[list[tuple[str, RunRecord]], list[str]]:
        """Runs with their chemicals, newest first, and notes on the others. A run's own answer never names it."""
        from fewphoton_designer.independence.audit import FEWEST_RUNS, MOST_RUNS

        names = {label_key(name): name for name in chemicals}
        tags = [(tag.key, tag.value) for tag in request.metadata]
        where = Filter(status="done", parent_id=design_id, since=request.since, until=request.until, metadata=tags)
        chosen: list[tuple[str, RunRecord]] = []
        sizes, left_out = Counter[str](), Counter[str]()
        for run in islice(self._newest(where), limits.AUDIT_SEARCH):
            if run.mode != "fixed" or run.source_run_id:
                continue
            known = next((tag.value for tag in run.metadata if tag.key.casefold() == KNOWN), run.sample)
            if not (chemical := names.get(label_key(known))):
                left_out["not named as one of the model's chemicals"] += 1
            elif chosen and _conditions(run) != _conditions(chosen[0][1]):
                left_out["from another instrument or exposure than the newest run"] += 1
            elif sizes[chemical] < request.runs_per_chemical:
                chosen.append((chemical, run))
                sizes[chemical] += 1
        left_out[f"of chemicals with fewer than {FEWEST_RUNS} runs"] = sum(n for n in sizes.values() if n < FEWEST_RUNS)
        notes = [f"Runs left out as {why}: {count}." for why, count in left_out.items() if count]
        chosen = [(chemical, run) for chemical, run in chosen if sizes[chemical] >= FEWEST_RUNS]
        if len({chemical for chemical, _ in chosen}) < 2:
            need = (
                f"An audit needs {FEWEST_RUNS} or more fixed runs of this design on each of two or more chemicals. "
                f"Give each run the chemical's name as its sample, or as the metadata `{KNOWN}`."
            )
            raise ConflictError(" ".join([need, *notes]))
        if len(chosen) > MOST_RUNS:
            raise RefusedError(f"An audit takes at most {MOST_RUNS} runs, not {len(chosen)}. Lower runs_per_chemical.")
        return chosen, notes

    def _newest(self, where: Filter) -> Iterator[RunRecord]:
        while runs := self._jobs.page(RunRecord, where, limits.PAGE_ITEMS):
            yield from runs
            where = replace(where, before=runs[-1].id)

    def _totals(self, run_id: str, chemical: str, masks: int) -> _Run:
        run = self._jobs.get(RunRecord, run_id)
        counts, dwell_s = (
            np.bincount(run.exposures["mask"], run.exposures[name], masks).astype(float)
            for name in ("counts", "dwell_s")
        )
        return _Run(chemical, counts, dwell_s, for_designer(self._runs.setup(run.setup))[0])


def _conditions(run: RunRecord) -> tuple[object, ...]:
    return run.simulated, run.external, f"{run.exposure_s:.3g}"


def _audit(model: Model, masks: Bools, runs: Sequence[_Run], false_alarm: float, seed: int) -> dict[str, Any]:
    """In a worker process. Simulated runs have the dwells and detector calibrations of the real ones."""
    from fewphoton_designer.independence import audit_counts

    rng = np.random.default_rng(seed)

    def simulate(chemical: str, count: int) -> Floats:
        own = [run for run in runs if run.chemical == chemical]
        spectra_hz = model.draw_spectra(np.full(count, model.chemicals.index(chemical)), rng)
        drawn = [
            run.detector.draw_counts(run.detector.rates_hz(masks, part), run.dwell_s, rng)
            for run, part in zip(own, np.array_split(spectra_hz, len(own)), strict=True)
        ]
        return np.vstack(drawn)

    labels = [run.chemical for run in runs]
    found = audit_counts(labels, [run.counts for run in runs], simulate, false_alarm=false_alarm, seed=seed)
    fields = asdict(found)
    failed, p_values, by_chemical = map(fields.pop, ("failed", "p_values", "divergence_by_chemical_bits"))
    return fields | {
        "stale": found.stale,
        "tests": [{"name": name, "p_value": p, "failed": name in failed} for name, p in p_values.items()],
        "chemicals": [
            {"chemical": name, "n_runs": labels.count(name), "divergence_bits": bits}
            for name, bits in by_chemical.items()
        ],
    }
