"""A request's or a record's criteria, in the designer's terms."""

from typing import Any

from fewphoton.schemas.run_options import KeptCriteria
from fewphoton_designer import poisson


def criteria_of(kept: KeptCriteria, confidence: float) -> poisson.Criteria:
    return poisson.Criteria(confidence, **{name: getattr(kept, name) for name in KeptCriteria.model_fields})


def as_kept(criteria: poisson.Criteria) -> dict[str, Any]:
    """The fields of a run's record."""
    return {name: getattr(criteria, name) for name in KeptCriteria.model_fields} | {
        "target_confidence": criteria.confidence
    }
