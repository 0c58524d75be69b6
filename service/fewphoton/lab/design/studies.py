"""How good designs are: on another library, against exposure, and across goals."""

import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

from fewphoton.errors import RefusedError, UnavailableError
from fewphoton.formats import label_key
from fewphoton.lab.design import in_worker
from fewphoton.lab.design.criteria import for_run, with_settings
from fewphoton.lab.design.designs import Designs, confusions, goal_of, made_from, show_plan, show_predictions
from fewphoton.lab.design.models import LoadedModel, Models
from fewphoton.lab.instrument.hardware import for_designer
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.library.libraries import Libraries
from fewphoton.lab.library.on_instrument import LibraryOnInstrument, TrainingSet
from fewphoton.lab.library.properties import property_named
from fewphoton.schemas import designs as schema
from fewphoton.schemas.run_options import RunOptions
from fewphoton.store import DesignRecord, LibraryRecord, ScoreRecord, SweepRecord
from fewphoton_designer import poisson
from fewphoton_designer.poisson import DesignGoal, ModelOptions


class Studies:
    def __init__(
        self,
        jobs: Jobs,
        pool: ProcessPool,
        lane: Executor,
        libraries: Libraries,
        on_instrument: LibraryOnInstrument,
        models: Models,
        designs: Designs,
    ) -> None:
        self._jobs, self._pool, self._lane = jobs, pool, lane
        self._libraries, self._models, self._designs = libraries, models, designs
        self._on_instrument = on_instrument
        self._curves = lru_cache(32)(self._curve)
        self._one_at_a_time = threading.Lock()  # so that those who ask at once share an answer

    def score(self, design_id: str, request: schema.ScoreRequest) -> Job[ScoreRecord]:
        """Draw the samples from another library, for what it shares with the design's model."""
        loaded, library = self._designs.load(design_id), self._libraries.get(request.library_id)
        own = self._models.load(loaded.about.model_id)
        training = self._like(own, library, request.photon_rate_hz)

        def score(job: Job[ScoreRecord]) -> None:
            learn = partial(poisson.learn_model, training.spectra, training.channels, training.options)
            truth = self._pool.compute(learn, job.check, lambda share: job.progress(share / 2))
            plan = (loaded.design.masks, loaded.design.dwell_s)
            task = partial(poisson.score_masks, own.model, loaded.detector, *plan, seed=request.seed, truth=truth)
            scored = self._pool.compute(task, job.check)
            confused = confusions(scored, own.model.chemicals)
            with job.editing() as record:
                show_predictions(record, scored)
                record.confusion, record.confused_pairs = confused.confusion, confused.confused_pairs

        record = ScoreRecord(
            parent_id=design_id,
            design_id=design_id,
            library_id=library.id,
            synthetic=library.synthetic or own.about.synthetic,
            simulated=library.simulated or own.about.simulated,
        )
        return self._jobs.start(record, self._lane, score)

    def _like(self, own: LoadedModel, library: LibraryRecord, photon_rate_hz: float | None) -> TrainingSet:
        """What to learn from, for a model of this library with the same chemicals or property and the same options."""
        content, about = self._libraries.content(library.id), own.about
        shared: dict[str, Any]
        if about.property:
            if (known := property_named(about.property, library)).unit != about.unit:
                raise RefusedError(f"The library has {known.name} in {known.unit!r}, and the model in {about.unit!r}.")
            shared = {"property": known.name, "unit": known.unit, "blanks": tuple(library.blanks)}
        else:
            names = {label_key(name): name for name in (*library.blanks, *own.model.chemicals)}
            content = [
                replace(one, chemical=names[key]) for one in content if (key := label_key(one.chemical)) in names
            ]
            labels = {spectrum.chemical for spectrum in content}
            priors = {name: p for name, p in zip(own.model.chemicals, own.model.priors, strict=True) if name in labels}
            if len(priors) < 2:
                raise RefusedError(
                    "The library shares fewer than two chemicals with the design's model. Match the labels."
                )
            shared = {"priors": priors, "blanks": tuple(sorted(labels - priors.keys()))}
        rate_hz = photon_rate_hz or about.photon_rate_hz
        options = ModelOptions(about.task, rate_hz, about.brightness_spread, tuple(about.allow_for), **shared)
        return self._on_instrument.training_set(library.id, content, own.channels, options)

    def sweep(self, request: schema.SweepRequest) -> Job[SweepRecord]:
        loaded, (detector, timing) = self._models.load(request.model_id), for_designer(self._designs.hardware(request))
        axes: dict[str, Any] = {name: getattr(request, name) or [None] for name in ("beta", "n_masks", "exposure_s")}
        goals = [
            goal_of(request, loaded.about.task, **dict(zip(axes, values, strict=True)))
            for values in product(*axes.values())
        ]
        for goal in goals:
            poisson.check_goal(loaded.model, timing, goal)

        def sweep(job: Job[SweepRecord]) -> None:
            def point(goal: DesignGoal) -> schema.Plan:
                job.check()
                task = partial(poisson.design_masks, loaded.model, detector, timing, goal)
                show_plan(plan := schema.Plan(goal=schema.Goal(**asdict(goal))), self._pool.compute(task, job.check))
                return plan

            # Each worker is given one point at a time, so other designs get their turn in between.
            with ThreadPoolExecutor(self._pool.size, "sweep") as feeders:
                for finished in feeders.map(point, goals):
                    with job.editing() as record:
                        record.points = [*record.points, finished]
                    job.progress(len(record.points) / len(goals))

        record = SweepRecord(
            **made_from(loaded.about), parent_id=request.model_id, name=request.name, n_points=len(goals)
        )
        return self._jobs.start(record, self._lane, sweep)

    def typical(self, design_id: str) -> schema.TypicalRun:
        """Worked out when it is first asked for, as it takes a few runs' computing, and then kept with the design."""
        if known := self._designs.load(design_id).about.typical:
            return known
        with self._one_at_a_time:
            return self._typical(design_id)

    def curve(self, design_id: str) -> schema.Curve:
        with self._one_at_a_time:
            return self._curves(design_id)

    def _typical(self, design_id: str) -> schema.TypicalRun:
        loaded = self._designs.load(design_id)
        if loaded.about.typical:
            return loaded.about.typical
        model, settings = self._models.load(loaded.about.model_id).model, loaded.about.run_settings
        # Each sample is of another chemical, so none is expected.
        options = with_settings(RunOptions(expect=""), settings)
        run = (
            model,
            loaded.design,
            loaded.detector,
            loaded.timing,
            options.mode,
            *for_run(options, loaded.about, model),
        )
        typical = schema.TypicalRun(**asdict(self._pool.answer(partial(poisson.typical_run, *run))))

        def keep(record: DesignRecord) -> None:
            record.typical = typical if record.run_settings == settings else record.typical

        with suppress(UnavailableError):  # on a full disk it is only worked out again
            self._jobs.records.amend(DesignRecord, [design_id], keep)
        self._designs.load.cache_clear()
        return typical

    def _curve(self, design_id: str) -> schema.Curve:
        loaded = self._designs.load(design_id)
        if loaded.design.score.accuracy is None:
            raise RefusedError(
                "This design names no chemical, so it has no accuracy. Sweep over exposure_s to see its precision."
            )
        model, design = self._models.load(loaded.about.model_id).model, loaded.design
        points = self._pool.answer(partial(in_worker.curve, model, loaded.detector, design.masks, design.dwell_s))
        return schema.Curve.model_validate({"points": points})
