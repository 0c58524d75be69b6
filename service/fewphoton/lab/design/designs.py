"""Designing masks for a model."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, fields
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.design.models import LoadedModel, Models
from fewphoton.lab.instrument.bench import Bench
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.schemas import designs as schema
from fewphoton.schemas.models import ModelSummary
from fewphoton.store import Record
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Bools, Ints
from fewphoton_designer.poisson import Design, DesignGoal, Detector, Score, Timing
from fewphoton_designer.poisson.axis import centres

_POLL_S = 0.05


@dataclass(frozen=True)
class LoadedDesign:
    about: schema.DesignSummary
    design: Design
    detector: Detector  # what it was made for, like `timing`
    timing: Timing


class Designs:
    def __init__(self, jobs: Jobs, pool: ProcessPool, lane: Executor, bench: Bench, models: Models) -> None:
        self._jobs, self._pool, self._lane, self._bench, self._models = jobs, pool, lane, bench, models
        self.load = lru_cache(8)(self._load)

    def start(self, request: schema.DesignRequest) -> Job:
        loaded = self._models.load(request.model_id)
        task = self._task(request, loaded)
        return self._start(request, loaded.about, lambda _: task)

    def rebuild(self, design_id: str) -> Job:
        """Learn the model again, then design for the same goal. The user's own masks keep their mirrors."""
        old = self.load(design_id)
        given = old.about.goal.model_dump() | {"name": old.about.name}
        if old.about.own_masks:
            if old.design.masks.shape[1] != self._bench.description.channels:
                raise ConflictError("The design's masks are your own, for another number of channels. Send new ones.")
            given |= {"masks": old.design.masks.astype(int).tolist(), "dwell_s": old.design.dwell_s.tolist()}
            given |= dict.fromkeys(("n_masks", "exposure_s", "method"))
        learning = self._models.relearn(old.about.model_id)
        request = schema.DesignRequest.model_validate(given | {"model_id": learning.record.id})

        def once_learned(job: Job) -> Callable[..., Design]:
            # The model was queued first on the same lane, so it is not waiting for this thread.
            while not learning.ended.wait(_POLL_S):
                if job.stopping.is_set():
                    self._jobs.cancel("model", request.model_id)
            job.check()
            return self._task(request, self._models.load(request.model_id))

        return self._start(request, ModelSummary.model_validate(learning.record.fields), once_learned, design_id)

    def _task(self, request: schema.DesignRequest, loaded: LoadedModel) -> Callable[..., Design]:
        """Raises if the request cannot be met."""
        (detector, timing), goal = self.hardware(request), goal_of(request)
        if request.masks:
            masks, dwell_s = own_masks(request.masks, loaded.about.channels), np.array(request.dwell_s)
            poisson.check_masks(loaded.model, timing, masks, dwell_s)
            return partial(poisson.adopt_masks, loaded.model, detector, timing, masks, dwell_s, goal)
        poisson.check_goal(loaded.model, timing, goal)
        return partial(poisson.design_masks, loaded.model, detector, timing, goal)

    def _start(
        self,
        request: schema.DesignRequest,
        model: ModelSummary,
        task_for: Callable[[Job], Callable[..., Design]],
        rebuilt_from: str = "",
    ) -> Job:
        def design(job: Job) -> None:
            made: Design = self._pool.compute(task_for(job), job.check, None if request.masks else job.progress)
            job.update(plan_fields(made) | {"bank_size": len(made.bank)}, arrays=made.to_arrays())

        summary = {
            **_origin(model),
            "name": request.name,
            "task": model.task,
            "goal": asdict(goal_of(request)),
            "own_masks": bool(request.masks),
            "rebuilt_from": rebuilt_from,
        }
        detector, timing = self.hardware(request)
        detail = {"detector": asdict(detector), "timing": asdict(timing)}
        return self._jobs.start(Record.new("design", summary, detail=detail, parent_id=model.id), self._lane, design)

    def hardware(self, request: schema.GoalRequest) -> tuple[Detector, Timing]:
        return (
            Detector(**request.detector.model_dump()) if request.detector else self._bench.detector,
            Timing(**request.timing.model_dump()) if request.timing else self._bench.timing,
        )

    def view(self, record: Record) -> schema.Design:
        if record.status != "done" and self._jobs.get("model", record.parent_id).status != "done":
            return schema.Design.model_validate(record.fields | {"shift_cm1": []})  # a rebuild, still learning
        model = self._models.load(record.parent_id).model
        shown = record.fields | {"shift_cm1": centres(model.edges_cm1)}
        if record.status == "done":
            design = self.load(record.id).design
            shown |= {"masks": design.masks, "dwell_s": design.dwell_s, **confusions(design.score, model.chemicals)}
        return schema.Design.model_validate(shown)

    def _load(self, design_id: str) -> LoadedDesign:
        record = self._jobs.done("design", design_id)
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
    return _origin(model.about)


def _origin(model: ModelSummary) -> dict[str, Any]:
    return {"model_id": model.id, **model.model_dump(include={"library_id", "synthetic", "simulated"})}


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


def own_masks(rows: Sequence[Sequence[int]], channels: int) -> Bools:
    return as_table(rows, channels, "masks", "one for each channel").astype(bool)


def as_table(rows: Sequence[Sequence[int]], width: int, name: str, meaning: str) -> Ints:
    for index, row in enumerate(rows):
        if len(row) != width:
            raise RefusedError(f"{name}[{index}] has {len(row)} values, and needs {width}: {meaning}.")
    return np.array(rows, dtype=np.int64)
