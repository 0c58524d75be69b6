"""What worker processes run for batches of counts. Nothing here touches the database or the instrument."""

import numpy as np
from pydantic_core import to_json

from fewphoton.lab.measure.results import answer_of, table_fields, tables_of
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import Criteria, Detector, Exposures, Model


def infer_rows(
    model: Model, detector: Detector, masks: Bools, dwell_s: Floats, counts: Ints, criteria: Criteria
) -> bytes:
    """The results as JSON objects between commas. Writing them out is much of the work."""
    results = poisson.infer(model, detector, masks, Exposures(np.arange(len(masks)), dwell_s), counts, criteria)
    rows = (
        dict(answer_of(result, criteria.closed_set)) | table_fields(*tables_of(result), model.chemicals)
        for result in results
    )
    return b",".join(to_json(row, inf_nan_mode="null") for row in rows)
