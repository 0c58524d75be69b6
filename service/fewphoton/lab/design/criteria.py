"""A request's or a record's criteria, in the designer's terms."""

from dataclasses import replace
from typing import Any, TypeVar

from fewphoton.lab.library.libraries import spelled_among
from fewphoton.schemas.designs import DesignSummary
from fewphoton.schemas.run_options import KeptCriteria, RunOptions, RunSettings
from fewphoton_designer import poisson

Options = TypeVar("Options", bound=RunOptions)
DEFAULT_MAX_EXPOSURE_S = 10.0


def criteria_of(kept: KeptCriteria, confidence: float) -> poisson.Criteria:
    return poisson.Criteria(confidence, **{name: getattr(kept, name) for name in KeptCriteria.model_fields})


def for_model(criteria: poisson.Criteria, model: poisson.Model) -> poisson.Criteria:
    """With the expected chemical as the model spells it. Raises if they mean nothing for this model."""
    if criteria.expect and model.chemicals:
        criteria = replace(criteria, expect=spelled_among(criteria.expect, model.chemicals, "design's model"))
    poisson.check_criteria(model, criteria)
    return criteria


def for_run(options: RunOptions, design: DesignSummary, model: poisson.Model) -> tuple[poisson.Criteria, float]:
    """What a run works to, and its most exposure."""
    asked, goal = for_model(criteria_of(options, options.confidence), model), poisson.DesignGoal(**dict(design.goal))
    criteria = poisson.question_of(design.task).criteria_for(asked, options.mode, goal)
    return criteria, options.max_exposure_s or max(DEFAULT_MAX_EXPOSURE_S, design.exposure_s)


def as_kept(criteria: poisson.Criteria) -> dict[str, Any]:
    """The fields of a run's record."""
    return {name: getattr(criteria, name) for name in KeptCriteria.model_fields} | {
        "target_confidence": criteria.confidence
    }


def with_settings(options: Options, *settings: RunSettings) -> Options:
    """With what it leaves out filled from the first of these that has it."""
    for each in settings:
        gaps = {name: value for name, value in each if value is not None and name not in options.model_fields_set}
        # The two exclude each other, and what was asked for comes before what was kept.
        if options.closed_set:
            gaps.pop("max_impurity", None)
        if options.max_impurity:
            gaps.pop("closed_set", None)
        options = options.model_copy(update=gaps)
    return options


def checked_settings(settings: RunSettings, model: poisson.Model) -> RunSettings:
    """With any expected chemical as the model spells it. Raises if runs could not take them."""
    options = with_settings(RunOptions(), settings)
    criteria = for_model(criteria_of(options, options.confidence), model)
    return RunSettings(**dict(settings) | {"expect": criteria.expect or None})
