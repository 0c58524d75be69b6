import pytest

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError


@pytest.mark.parametrize(
    ("options", "given", "cause"),
    [
        (poisson.ModelOptions, {"task": "identfy"}, "task must be one of identify, quantify"),
        (poisson.ModelOptions, {"allow_for": ("flourescence",)}, "not 'flourescence'"),
        (poisson.ModelOptions, {"allow_for": "drift"}, "tuples of names"),
        (poisson.ModelOptions, {"priors": {"a": float("nan")}}, "zero or more"),
        (poisson.DesignGoal, {"method": "ITM"}, "method must be one of itm"),
        (poisson.DesignGoal, {"precision": 0}, "precision must be above zero"),
        (poisson.Criteria, {"confidence": 0}, "confidence must be between"),
        (poisson.Criteria, {"confidence": 99}, "confidence must be between"),
        (poisson.Criteria, {"precision": float("nan")}, "precision must be above zero"),
    ],
)
def test_wrong_options_are_refused_as_they_are_made(options, given, cause):
    with pytest.raises(InputError, match=cause):
        options(**given)
