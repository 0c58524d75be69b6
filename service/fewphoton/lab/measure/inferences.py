"""Answering counts that were measured elsewhere with a design's masks. Nothing is stored."""

from functools import partial

from pydantic_core import to_json

from fewphoton import limits
from fewphoton.errors import RefusedError
from fewphoton.lab.design.criteria import criteria_of, for_model
from fewphoton.lab.design.designs import Designs
from fewphoton.lab.design.models import Models
from fewphoton.lab.instrument.channels import as_table
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.measure import in_worker
from fewphoton.schemas.runs import InferRequest
from fewphoton_designer.poisson import Detector

_ROWS_IN_REQUEST = 8  # more go to a worker process
_ROWS_AT_A_TIME = 32


class Inferences:
    def __init__(self, pool: ProcessPool, models: Models, designs: Designs) -> None:
        self._pool, self._models, self._designs = pool, models, designs

    def infer(self, design_id: str, request: InferRequest) -> list[bytes]:
        """The pieces of the JSON of a `schemas.runs.Inference`."""
        loaded = self._designs.load(design_id)
        model, masks = self._models.load(loaded.about.model_id).model, loaded.design.masks
        most_rows = limits.INFER_VALUES // (len(model.chemicals) + masks.shape[1])
        if len(request.counts) > most_rows:
            raise RefusedError(f"For a model of this size, send at most {most_rows:,} rows of counts at a time.")
        lone_column = len(masks) == 1 == len(request.counts)  # MATLAB writes a column as a flat list
        rows = [[count] for count in request.counts[0]] if lone_column and request.counts[0] else request.counts
        counts = as_table(rows, len(masks), "counts", "one for each of the design's masks")
        detector = Detector(**request.detector.model_dump()) if request.detector else loaded.detector
        criteria = for_model(criteria_of(request, request.confidence), model)
        pieces = [b'{"synthetic":%b,"results":[' % to_json(loaded.about.synthetic)]
        for start in range(0, len(counts), _ROWS_AT_A_TIME):
            part = counts[start : start + _ROWS_AT_A_TIME]
            task = partial(in_worker.infer_rows, model, detector, masks, loaded.design.dwell_s, part, criteria)
            pieces += [task() if len(counts) <= _ROWS_IN_REQUEST else self._pool.answer(task), b","]
        return [*pieces[:-1], b"]}"]
