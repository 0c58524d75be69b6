"""From a request to a map's record, and from a record to the designer's terms."""

from dataclasses import asdict
from functools import lru_cache
from math import inf
from typing import Any

from fewphoton import limits
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.design.designs import Designs, made_from
from fewphoton.lab.design.models import Models
from fewphoton.lab.imaging import area
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.measure.runs import Runs, check_state_of
from fewphoton.schemas import maps as schema
from fewphoton.schemas.instrument import Moves, Timing
from fewphoton.schemas.run_options import Labels
from fewphoton.store import MapRecord
from fewphoton.version import VERSION
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Bools
from fewphoton_designer.poisson import imaging

MOST_MASKS = 400


class MapSetup:
    def __init__(self, runs: Runs, instrument: CalibratedInstrument, models: Models, designs: Designs) -> None:
        self._runs, self._instrument, self.models, self.designs = runs, instrument, models, designs
        self._masks = lru_cache(8)(self._masks_for)

    def new(self, request: schema.MapRequest, masks: Bools | None = None) -> MapRecord:
        """Not yet stored. Raises if such a map cannot be made. Without `masks` it gets those that suit a map."""
        design = self.designs.load(self.designs.id_of(request.design_id)).about
        place: dict[str, Any]
        if request.external:
            timing = request.timing or schema.MapTiming(**dict(design.timing))
            place = dict(area.as_stated(request)) | {"detector": request.detector or design.detector, "timing": timing}
        else:
            place = dict(area.in_field(request, self._instrument.thread.scanner)) | self.on_instrument(design.id)
        record = MapRecord(
            **{name: getattr(request, name) for name in (*Labels.model_fields, *schema.Limits.model_fields)},
            **request.model_dump(include={"rows", "columns", "external", "closed_set"}),
            **self.under_model(design.model_id, request.rows * request.columns, request.closed_set),
            **place,
            parent_id=design.id,
            design_id=design.id,
            target_confidence=request.confidence,
        )
        detector, most = poisson.Detector(**dict(record.detector)), min(record.timing.mask_capacity, MOST_MASKS)
        record.masks = self._masks(design.id, detector, most) if masks is None else masks
        return record

    def to_measure(self, request: schema.MapRequest) -> MapRecord:
        """The same, for one that the instrument is about to make."""
        self._instrument.require_checked()
        return self.new(request)

    def on_instrument(self, design_id: str) -> dict[str, Any]:
        """A record's fields for the instrument as it is now. Raises if the design was made for other channels."""
        setup = self._runs.instrument_setup(design_id)
        thread, simulated = self._instrument.thread, self._instrument.description.simulated
        stated = {name: getattr(thread.device.scan_limits, name) for name in Timing.model_fields}
        timing = schema.MapTiming(**stated, **{name: getattr(thread.scanner, name) for name in Moves.model_fields})
        return dict(setup) | {"timing": timing, "simulated": simulated, "check_state": check_state_of(setup)}

    def under_model(self, model_id: str, pixels: int, closed_set: bool) -> dict[str, Any]:
        """A record's fields for this model. Raises if the map would be too large for it."""
        loaded = self.models.load(model_id)
        if pixels * len(chemicals := loaded.model.chemicals) > limits.MAP_VALUES:
            raise RefusedError(
                f"With {len(chemicals)} chemicals a map has at most {limits.MAP_VALUES // len(chemicals):,} pixels. "
                "Ask for fewer, or choose some of the chemicals with priors."
            )
        poisson.check_criteria(loaded.model, poisson.Criteria(closed_set=closed_set))
        about = {name: value for name, value in made_from(loaded.about).items() if name != "simulated"}
        about |= loaded.about.model_dump(include={"property", "unit"})
        return about | {"task": loaded.model.task, "chemicals": list(chemicals), "software_version": VERSION}

    def _masks_for(self, design_id: str, detector: poisson.Detector, most: int) -> Bools:
        loaded = self.designs.load(design_id)
        model = self.models.load(loaded.about.model_id).model
        if most < 2:
            raise ConflictError("A map needs mirrors that hold at least two masks.")
        return poisson.question_of(model.task).mapper.masks_for(model, loaded.design, detector, most)

    def _problem(self, record: MapRecord) -> imaging.MapProblem:
        timing = poisson.Timing(**record.timing.model_dump(include=set(Timing.model_fields)))
        scanner = imaging.Scanner(**record.timing.model_dump(include=set(Moves.model_fields)))
        return imaging.MapProblem(
            self.models.load(record.model_id).model,
            record.masks,
            poisson.Detector(**dict(record.detector)),
            imaging.Clock(imaging.Grid(record.rows, record.columns), timing, scanner),
            poisson.Criteria(record.target_confidence, record.closed_set),
        )

    def mapper(self, record: MapRecord) -> imaging.Mapper:
        """With no counts yet."""
        return poisson.question_of(record.task).mapper(self._problem(record))

    def survey(self, record: MapRecord, mapper: imaging.Mapper) -> imaging.Survey:
        """From where the record has got to."""
        spent = imaging.Spent(record.passes, record.exposure_s, record.clock_s)
        return imaging.Survey(mapper, self.designs.load(record.design_id).design, _limit(record), spent)

    def estimate(self, request: schema.MapRequest) -> schema.Estimate:
        record = self.new(request)
        kind, design = poisson.question_of(record.task).mapper, self.designs.load(record.design_id).design
        return schema.Estimate(**asdict(imaging.forecast(kind, self._problem(record), design, _limit(record))))


def _limit(record: MapRecord) -> imaging.Budget:
    return imaging.Budget(record.max_exposure_s or inf, record.max_clock_s or inf)
