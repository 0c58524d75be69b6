"""A request's or a record's criteria, in the designer's terms."""

from dataclasses import replace
from typing import Any

from fewphoton.lab.library.libraries import spelled_among
from fewphoton.schemas.run_options import KeptCriteria
from fewphoton_designer import poisson


def criteria_of(kept: KeptCriteria, confidence: float) -> poisson.Criteria:
    return poisson.Criteria(confidence, **{name: getattr(kept, name) for name in KeptCriteria.model_fields})


def for_model(criteria: poisson.Criteria, model: poisson.Model) -> poisson.Criteria:
    """With the expected chemical as the model spells it. Raises if they mean nothing for this model."""
    if criteria.expect:
        criteria = replace(criteria, expect=spelled_among(criteria.expect, model.chemicals, "design's model"))
    poisson.check_criteria(model, criteria)
    return criteria


def as_kept(criteria: poisson.Criteria) -> dict[str, Any]:
    """The fields of a run's record."""
    return {name: getattr(criteria, name) for name in KeptCriteria.model_fields} | {
        "target_confidence": criteria.confidence
    }
