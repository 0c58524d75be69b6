"""Designing masks for a model, and answering counts that were measured with them elsewhere."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, fields
from functools import lru_cache, partial
from typing import Any

import numpy as np
from pydantic_core import to_json

from fewphoton.errors import RefusedError
from fewphoton.lab import tasks
from fewphoton.lab.bench import Bench, centres
from fewphoton.lab.models import LoadedModel, Models
from fewphoton.lab.work import Job, Work
from fewphoton.lab.workers import Workers
from fewphoton.schemas import designs as schema
from fewphoton.schemas.runs import InferRequest
from fewphoton.store import Record
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import Criteria, Design, DesignGoal, Detector, Model, Score, Timing

_ROWS_IN_REQUEST = 8  # more go to a worker process
_ROWS_AT_A_TIME = 32


@dataclass(frozen=True)
class LoadedDesign:
    about: schema.DesignSummary
    design: Design
    detector: Detector  # what it was made for, like `timing`
    timing: Timing


class Designs:
    def __init__(self, work: Work, workers: Workers, lane: Executor, bench: Bench, models: Models) -> None:
        self._work, self._workers, self._lane, self._bench, self._models = work, workers, lane, bench, models
        self.load = lru_cache(8)(self._load)

    def start(self, request: schema.DesignRequest) -> Job:
        loaded = self._models.load(request.model_id)
        (detector, timing), goal = self.hardware(request), goal_of(request)
        if request.masks:
            masks = _table(request.masks, loaded.about.channels, "masks", "one for each channel").astype(bool)
            dwell_s = np.array(request.dwell_s)
            _check_own_masks(loaded.model, timing, masks, dwell_s)
            task = partial(poisson.adopt_masks, loaded.model, detector, timing, masks, dwell_s, goal)
        else:
            poisson.check_goal(loaded.model, timing, goal)
            task = partial(poisson.design_masks, loaded.model, detector, timing, goal)

        def design(job: Job) -> None:
            made: Design = self._workers.compute(task, job.check, None if request.masks else job.progress)
            job.update(plan_fields(made) | {"bank_size": len(made.bank)}, arrays=made.to_arrays())

        summary = {
            **made_from(loaded),
            "name": request.name,
            "task": loaded.about.task,
            "goal": asdict(goal),
            "own_masks": bool(request.masks),
        }
        detail = {"detector": asdict(detector), "timing": asdict(timing)}
        record = Record.new("design", summary, detail=detail, parent_id=request.model_id)
        return self._work.start(record, self._lane, design)

    def hardware(self, request: schema.GoalRequest) -> tuple[Detector, Timing]:
        return (
            Detector(**request.detector.model_dump()) if request.detector else self._bench.detector,
            Timing(**request.timing.model_dump()) if request.timing else self._bench.timing,
        )

    def view(self, record: Record) -> schema.Design:
        model = self._models.load(record.parent_id).model
        shown = record.fields | {"shift_cm1": centres(model.edges_cm1)}
        if record.status == "done":
            design = self.load(record.id).design
            shown |= {"masks": design.masks, "dwell_s": design.dwell_s, **confusions(design.score, model.chemicals)}
        return schema.Design.model_validate(shown)

    def infer(self, design_id: str, request: InferRequest) -> list[bytes]:
        """The pieces of the JSON of a `schemas.runs.Inference`."""
        loaded = self.load(design_id)
        model, masks = self._models.load(loaded.about.model_id).model, loaded.design.masks
        lone_column = len(masks) == 1 == len(request.counts)  # MATLAB writes a column as a flat list
        rows = [[count] for count in request.counts[0]] if lone_column and request.counts[0] else request.counts
        counts = _table(rows, len(masks), "counts", "one for each of the design's masks")
        detector = Detector(**request.detector.model_dump()) if request.detector else loaded.detector
        criteria = Criteria(request.confidence, request.closed_set, request.precision)
        pieces = [b'{"synthetic":%b,"results":[' % to_json(loaded.about.synthetic)]
        for start in range(0, len(counts), _ROWS_AT_A_TIME):
            part = counts[start : start + _ROWS_AT_A_TIME]
            task = partial(tasks.infer_rows, model, detector, masks, loaded.design.dwell_s, part, criteria)
            pieces += [task() if len(counts) <= _ROWS_IN_REQUEST else self._workers.answer(task), b","]
        return [*pieces[:-1], b"]}"]

    def _load(self, design_id: str) -> LoadedDesign:
        record = self._work.done("design", design_id)
        return LoadedDesign(
            schema.DesignSummary.model_validate(record.fields),
            Design.from_arrays(record.arrays),
            Detector(**record.detail["detector"]),
            Timing(**record.detail["timing"]),
        )


def goal_of(request: schema.GoalRequest, **instead: Any) -> DesignGoal:
    given = request.model_dump(include={field.name for field in fields(DesignGoal)}) | instead
    return DesignGoal(**{name: value for name, value in given.items() if value is not None})


def made_from(model: LoadedModel) -> dict[str, Any]:
    """What every record that rests on a model says of its origin."""
    return {"model_id": model.about.id, **model.about.model_dump(include={"library_id", "synthetic", "simulated"})}


def prediction_fields(score: Score) -> dict[str, Any]:
    figures = ("accuracy", "identified_rate", "spectrum_error", "fraction_sd")
    return {f"predicted_{name}": getattr(score, name) for name in figures}


def plan_fields(design: Design) -> dict[str, Any]:
    return prediction_fields(design.score) | {
        "n_masks": len(design.masks),
        "exposure_s": float(design.dwell_s.sum()),
        "target_met": bool(design.target_met),
        "reduced": asdict(design.reduced) if design.reduced else None,
    }


def confusions(score: Score, chemicals: Sequence[str]) -> dict[str, Any]:
    return {
        "confusion": [
            {"chemical": chemicals[true], "answer": chemicals[answered], "probability": probability}
            for true, row in enumerate(score.confusion)
            for answered, probability in enumerate(row)
            if probability > 0
        ],
        "confused_pairs": [asdict(pair) for pair in score.confused_pairs],
    }


def _check_own_masks(model: Model, timing: Timing, masks: Bools, dwell_s: Floats) -> None:
    if len(masks) > timing.mask_capacity:
        raise RefusedError(f"The mirrors hold {timing.mask_capacity} masks, not {len(masks)}. Send fewer.")
    if dwell_s.min() < timing.min_dwell_s * (1 - 1e-9):
        raise RefusedError(f"dwell_s[{dwell_s.argmin()}] is under the shortest dwell, {timing.min_dwell_s:g} s.")
    if blind := np.flatnonzero(masks.any(axis=0) & ~model.usable).tolist():
        raise RefusedError(f"The masks open channels that the model does not cover, such as {blind[:5]}. Close them.")


def _table(rows: Sequence[Sequence[int]], width: int, name: str, meaning: str) -> Ints:
    for index, row in enumerate(rows):
        if len(row) != width:
            raise RefusedError(f"{name}[{index}] has {len(row)} values, and needs {width}: {meaning}.")
    return np.array(rows, dtype=np.int64)
