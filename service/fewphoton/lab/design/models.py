"""Learning a model from a library, on the instrument's channels."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fewphoton import limits
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.formats import label_key
from fewphoton.lab.design import in_worker
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.library.libraries import Libraries, spelled, spelled_among
from fewphoton.lab.library.on_instrument import LibraryOnInstrument, TrainingSet
from fewphoton.lab.library.properties import property_named
from fewphoton.schemas import models as schema
from fewphoton.schemas.libraries import LibraryDetails
from fewphoton.store import ModelRecord
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson import Channels, Model, ModelOptions
from fewphoton_designer.poisson.axis import centres


@dataclass(frozen=True)
class LoadedModel:
    about: ModelRecord
    channels: Channels  # the instrument's, when the model was learned
    model: Model


class Models:
    def __init__(
        self,
        jobs: Jobs,
        pool: ProcessPool,
        lane: Executor,
        instrument: CalibratedInstrument,
        libraries: Libraries,
        on_instrument: LibraryOnInstrument,
    ) -> None:
        self._jobs, self._pool, self._lane, self._instrument, self._libraries = jobs, pool, lane, instrument, libraries
        self._on_instrument = on_instrument
        self.load = lru_cache(8)(self._load)

    def start(self, request: schema.ModelRequest) -> Job[ModelRecord]:
        library, description = self._libraries.get(request.library_id), self._instrument.description
        channels = Channels(np.array(description.edges_cm1), description.excluded_channels, description.blur_channels)
        options = _options(request, library, description.channels)

        def prepared(*, check: bool) -> TrainingSet:
            """Called again when the work starts, so that a queued model holds no spectra."""
            content = self._libraries.content(library.id)
            return self._on_instrument.training_set(library.id, content, channels, options, check=check)

        def learn(job: Job[ModelRecord]) -> None:
            training = prepared(check=False)  # the worker checks them again
            task = partial(in_worker.learn, training.spectra, training.channels, training.options)
            model, report = self._pool.compute(task, job.check, job.progress)
            with job.editing() as record:
                record.photon_rate_hz, record.response_id = training.photon_rate_hz, training.response_id
                record.n_chemicals, record.packed = len(model.chemicals), model.to_arrays()
                record.report = schema.Report.model_validate(report, from_attributes=True)

        training = prepared(check=True)
        record = ModelRecord(
            parent_id=library.id,
            library_id=library.id,
            name=request.name,
            task=request.task,
            property=options.property,
            unit=options.unit,
            synthetic=library.synthetic,
            simulated=library.simulated,
            channels=description.channels,
            range_cm1=(description.edges_cm1[0], description.edges_cm1[-1]),
            excluded_channels=list(channels.excluded),
            blur_channels=channels.blur_channels,
            photon_rate_hz=training.photon_rate_hz,
            response_id=training.response_id,
            asked_photon_rate_hz=request.photon_rate_hz,
            brightness_spread=options.brightness_spread,
            allow_for=list(options.allow_for),
            blanks=list(options.blanks),
        )
        return self._jobs.start(record, self._lane, learn)

    def relearn(self, model_id: str, add_chemicals: Sequence[str] = ()) -> Job[ModelRecord]:
        """With the same options, from the library's newest version, on the instrument as it is now."""
        old = self.load(model_id)
        then, now = self._libraries.get(old.about.library_id), self._libraries.newest(old.about.library_id)
        if old.about.property:
            return self._like(old.about, now.id, {}, [name for name in old.about.blanks if name in now.chemicals])
        origins = self._origins(then, now)
        old_priors = dict(zip(old.model.chemicals, old.model.priors.tolist(), strict=True))
        blanks = [name for name, were in origins.items() if were and were <= {*old.about.blanks}]
        takes_new = {*then.chemicals} <= {*old_priors, *old.about.blanks}
        added, priors = [spelled(name, now) for name in add_chemicals], {}
        for name in now.chemicals:
            if weights := [old_priors[each] for each in origins[name] if each in old_priors]:
                priors[name] = float(np.mean(weights))
            elif name in added or (takes_new and name not in blanks):
                priors[name] = 1 / len(old_priors)
        if not priors:
            raise ConflictError("The library's newest version has none of this design's chemicals. Make a new design.")
        return self._like(old.about, now.id, priors, blanks)

    def narrowed(self, model_id: str, chemicals: Sequence[str]) -> Job[ModelRecord]:
        """The same model for only these of its library's chemicals."""
        old = self.load(model_id)
        if old.about.property:
            raise RefusedError("A model that predicts a value has no chemicals to choose among. Leave chemicals out.")
        library = self._libraries.get(old.about.library_id)
        priors, usual = dict(zip(old.model.chemicals, old.model.priors.tolist(), strict=True)), old.model.priors.mean()
        names = [spelled_among(name, library.chemicals, "library") for name in chemicals]
        return self._like(old.about, library.id, {name: priors.get(name, usual) for name in names}, old.about.blanks)

    def _origins(self, then: LibraryDetails, now: LibraryDetails) -> dict[str, set[str]]:
        """For each label now, those that its spectra had then. So a chemical is followed through a change of name."""
        keys = {label_key(name): name for name in then.chemicals + then.blanks}
        labels = {one.number: one.chemical for one in self._libraries.content(then.id, intensities=False)}
        origins: dict[str, set[str]] = defaultdict(set)
        for spectrum in self._libraries.content(now.id, intensities=False):
            origin = keys.get(label_key(spectrum.chemical)) or labels.get(spectrum.number)
            origins[spectrum.chemical] |= {origin} if origin else set()
        return origins

    def _like(self, old: ModelRecord, library_id: str, priors: dict[str, float], blanks: list[str]) -> Job[ModelRecord]:
        same = self._jobs.get(ModelRecord, old.id).model_dump(
            include={"name", "task", "property", "brightness_spread", "allow_for"}
        )
        changed = {"library_id": library_id, "photon_rate_hz": old.asked_photon_rate_hz, "blanks": blanks}
        listed = probabilities(list(priors), np.array(list(priors.values())))
        return self.start(schema.ModelRequest.model_validate(same | changed | {"priors": listed or None}))

    def view(self, record: ModelRecord) -> schema.Model:
        fields = dict(record)
        if record.status == "done":
            model = self.load(record.id).model
            spectra = (["Mean sample"], model.own_hz) if model.calibration else (model.chemicals, model.spectra_hz)
            fields |= {
                "chemicals": model.chemicals,
                "priors": probabilities(model.chemicals, model.priors),
                "shift_cm1": centres(model.edges_cm1),
                "spectra": [{"chemical": name, "spectrum_hz": row} for name, row in zip(*spectra, strict=True)],
            }
        return schema.Model.model_validate(fields)

    def _load(self, model_id: str) -> LoadedModel:
        record = self._jobs.done(ModelRecord, model_id)
        model = Model.from_arrays(record.packed)
        channels = Channels(model.edges_cm1, tuple(record.excluded_channels), record.blur_channels)
        return LoadedModel(record, channels, model)


def _options(request: schema.ModelRequest, library: LibraryDetails, channels: int) -> ModelOptions:
    chemicals = len(request.priors) if request.priors else library.n_chemicals
    if request.task != "predict" and chemicals > (most := min(limits.CHEMICALS, limits.MODEL_VALUES // channels)):
        raise RefusedError(
            f"A model on {channels} channels has at most {most} chemicals, and this one would have {chemicals}. "
            "Give replicates the same label, or choose some with priors."
        )
    given = request.model_dump(include={"task", "photon_rate_hz", "brightness_spread"}, exclude_none=True)
    if request.property or request.task == "predict":
        known = property_named(request.property, library)
        if known.n_spectra > (most := limits.CALIBRATION_VALUES // channels):
            raise RefusedError(
                f"A calibration on {channels} channels has at most {most:,} spectra. Average replicates."
            )
        given |= {"property": known.name, "unit": known.unit}
    if request.allow_for is not None:
        given["allow_for"] = tuple(dict.fromkeys(request.allow_for))
    if request.priors:
        given["priors"] = {spelled(prior.chemical, library): prior.probability for prior in request.priors}
        if len(given["priors"]) < len(request.priors):
            raise RefusedError("priors names a chemical twice. Give each one once.")
    blanks = library.blanks + [spelled(name, library) for name in request.blanks]
    return ModelOptions(**given, blanks=tuple(dict.fromkeys(blanks)))


def probabilities(chemicals: Sequence[str], values: Floats) -> list[dict[str, Any]]:
    return [{"chemical": name, "probability": value} for name, value in zip(chemicals, values.tolist(), strict=True)]
