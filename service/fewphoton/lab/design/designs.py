"""Designing masks for a model."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, fields
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fewphoton.errors import ConflictError, NotFoundError
from fewphoton.lab.design.criteria import checked_settings
from fewphoton.lab.design.freshness import Freshness
from fewphoton.lab.design.models import LoadedModel, Models
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.channels import own_masks
from fewphoton.lab.instrument.hardware import for_designer
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.schemas import designs as schema
from fewphoton.schemas.instrument import Hardware
from fewphoton.schemas.models import ModelSummary
from fewphoton.schemas.run_options import RunSettings
from fewphoton.store import DesignRecord, Filter, ModelRecord
from fewphoton_designer import poisson
from fewphoton_designer.poisson import Design, DesignGoal, Detector, Score, Timing
from fewphoton_designer.poisson.axis import centres

_POLL_S = 0.05


@dataclass(frozen=True)
class LoadedDesign:
    about: DesignRecord
    design: Design
    detector: Detector  # what it was made for, like `timing`
    timing: Timing


class Designs:
    def __init__(
        self,
        jobs: Jobs,
        pool: ProcessPool,
        lane: Executor,
        instrument: CalibratedInstrument,
        models: Models,
        freshness: Freshness,
    ) -> None:
        self._jobs, self._pool, self._lane, self._instrument, self._models = jobs, pool, lane, instrument, models
        self.freshness, self.load = freshness, lru_cache(8)(self._load)

    def id_of(self, id_or_name: str) -> str:
        """A name means the newest finished design that has it and is not hidden."""
        if re.fullmatch(r"design-[0-9a-f]{14}", id_or_name):
            return id_or_name
        named = self._jobs.summaries(DesignRecord, Filter(name=id_or_name, status="done", hidden=False), 1)
        if not (named and id_or_name.strip()):
            raise NotFoundError(
                f"There is no design with the id or name {id_or_name!r}. List them to find the right one."
            )
        return named[0].id

    def checked_settings(self, design_id: str, settings: RunSettings) -> RunSettings:
        return checked_settings(settings, self._models.load(self.load(design_id).about.model_id).model)

    def start(self, request: schema.DesignRequest) -> Job[DesignRecord]:
        loaded = self._models.load(request.model_id)
        request = request.model_copy(update={"run_settings": checked_settings(request.run_settings, loaded.model)})
        if request.chemicals:
            return self._once_learned(request, self._models.narrowed(request.model_id, request.chemicals))
        task = self._task(request, loaded)
        return self._start(request, loaded.about, lambda _: task)

    def rebuild(self, design_id: str, add_chemicals: Sequence[str] = ()) -> Job[DesignRecord]:
        """Learn the model again, then design for the same goal. The user's own masks keep their mirrors."""
        old = self.load(design_id)
        given = old.about.goal.model_dump() | old.about.model_dump(include={"name", "model_id", "run_settings"})
        if old.about.own_masks:
            if old.design.masks.shape[1] != self._instrument.description.channels:
                raise ConflictError("The design's masks are your own, for another number of channels. Send new ones.")
            given |= {"masks": old.design.masks.astype(int).tolist(), "dwell_s": old.design.dwell_s.tolist()}
            given |= dict.fromkeys(("n_masks", "exposure_s", "method"))
        request = schema.DesignRequest.model_validate(given)
        return self._once_learned(request, self._models.relearn(old.about.model_id, add_chemicals), design_id)

    def _once_learned(
        self, request: schema.DesignRequest, learning: Job[ModelRecord], rebuilt_from: str = ""
    ) -> Job[DesignRecord]:
        def task_for(job: Job[DesignRecord]) -> Callable[..., Design]:
            # The model was queued first on the same lane, so it is not waiting for this thread.
            while not learning.ended.wait(_POLL_S):
                if job.stopping.is_set():
                    self._jobs.cancel(ModelRecord, learning.record.id)
            job.check()
            return self._task(request, self._models.load(learning.record.id))

        return self._start(request, learning.record, task_for, rebuilt_from)

    def _task(self, request: schema.DesignRequest, loaded: LoadedModel) -> Callable[..., Design]:
        """Raises if the request cannot be met."""
        (detector, timing), goal = for_designer(self.hardware(request)), goal_of(request, loaded.about.task)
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
        task_for: Callable[[Job[DesignRecord]], Callable[..., Design]],
        rebuilt_from: str = "",
    ) -> Job[DesignRecord]:
        def design(job: Job[DesignRecord]) -> None:
            made: Design = self._pool.compute(task_for(job), job.check, None if request.masks else job.progress)
            with job.editing() as record:
                show_plan(record, made)
                record.bank_size, record.packed = len(made.bank), made.to_arrays()

        record = DesignRecord(
            **made_from(model),
            **dict(self.hardware(request)),
            parent_id=model.id,
            name=request.name,
            **model.model_dump(include={"task", "property", "unit"}),
            goal=schema.Goal(**asdict(goal_of(request, model.task))),
            own_masks=bool(request.masks),
            rebuilt_from=rebuilt_from,
            run_settings=request.run_settings,
        )
        return self._jobs.start(record, self._lane, design)

    def hardware(self, request: schema.GoalRequest) -> Hardware:
        """The client's own, or else the instrument's."""
        own = self._instrument.describe()
        return Hardware(detector=request.detector or own.detector, timing=request.timing or own.timing)

    def view(self, record: DesignRecord) -> schema.Design:
        shown: dict[str, Any] = dict(record) | self.freshness.of([record])[0] | {"shift_cm1": []}
        if record.status != "done" and self._jobs.get(ModelRecord, record.parent_id).status != "done":
            return schema.Design.model_validate(shown)  # its model is still being learned
        model = self._models.load(record.parent_id).model
        shown["shift_cm1"] = centres(model.edges_cm1)
        if record.status == "done":
            design = self.load(record.id).design
            shown |= {
                "masks": design.masks,
                "dwell_s": design.dwell_s,
                **dict(confusions(design.score, model.chemicals)),
            }
        return schema.Design.model_validate(shown)

    def _load(self, design_id: str) -> LoadedDesign:
        record = self._jobs.done(DesignRecord, design_id)
        return LoadedDesign(record, Design.from_arrays(record.packed), *for_designer(record))


def goal_of(request: schema.GoalRequest, task: poisson.Task, **instead: Any) -> DesignGoal:
    given = request.model_dump(include={field.name for field in fields(DesignGoal)}) | instead
    goal = DesignGoal(**{name: value for name, value in given.items() if value is not None})
    return poisson.question_of(task).completed(goal)


def made_from(model: ModelSummary) -> dict[str, Any]:
    """What every record that rests on a model says of its origin."""
    return {"model_id": model.id, **model.model_dump(include={"library_id", "synthetic", "simulated"})}


def show_predictions(shown: schema.Prediction, score: Score) -> None:
    shown.predicted_accuracy, shown.predicted_identified_rate = score.accuracy, score.identified_rate
    shown.predicted_spectrum_error, shown.predicted_fraction_sd = score.spectrum_error, score.fraction_sd
    shown.predicted_value_sd = score.value_sd


def show_plan(shown: schema.Plan, design: Design) -> None:
    show_predictions(shown, design.score)
    shown.n_masks, shown.exposure_s = len(design.masks), float(design.dwell_s.sum())
    shown.target_met = bool(design.target_met)
    shown.reduced = schema.Reduced(**asdict(design.reduced)) if design.reduced else None
    if design.outlook:
        shown.best_value_sd, shown.needed_exposure_s = design.outlook.best_value_sd, design.outlook.needed_exposure_s


def confusions(score: Score, chemicals: Sequence[str]) -> schema.Confusions:
    return schema.Confusions(
        confusion=[
            schema.Confusion(chemical=chemicals[true], answer=chemicals[answered], probability=probability)
            for true, row in enumerate(score.confusion)
            for answered, probability in enumerate(row)
            if probability > 0
        ],
        confused_pairs=[schema.ConfusedPair(**asdict(pair)) for pair in score.confused_pairs],
    )
