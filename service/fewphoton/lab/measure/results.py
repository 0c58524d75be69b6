"""A designer's result, as it is stored and as it is sent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewphoton.lab.design.models import probabilities
from fewphoton_designer.poisson import Result

_ANSWER = ("verdict", "reason", "advice", "chemical", "best_match", "confidence", "stranger_probability")
# Seven digits are plenty for a spectrum, and halve the size of a stored run.
_CHANNELS = np.dtype([("spectrum_hz", "<f4"), ("spectrum_sd_hz", "<f4")])
_CHEMICALS = np.dtype([(name, "<f8") for name in ("posterior", "amount", "amount_sd", "fraction", "fraction_sd")])


def answer(result: Result) -> dict[str, Any]:
    return {name: getattr(result, name) for name in _ANSWER}


def result_arrays(result: Result) -> dict[str, NDArray[Any]]:
    """Two tables, since each array in a file has a header of its own."""
    return {
        name: np.rec.fromarrays([getattr(result, column) for column in table.names or ()], table).view(np.ndarray)
        for name, table in [("channels", _CHANNELS), ("chemicals", _CHEMICALS)]
    }


def array_fields(arrays: Mapping[str, NDArray[Any]], chemicals: Sequence[str]) -> dict[str, Any]:
    """The reply's fields from `result_arrays`."""
    keys = ("amount", "amount_sd", "fraction", "sd")
    abundances = arrays["chemicals"][["amount", "amount_sd", "fraction", "fraction_sd"]].tolist()
    return {
        "posterior": probabilities(chemicals, arrays["chemicals"]["posterior"]),
        "spectrum_hz": arrays["channels"]["spectrum_hz"].tolist(),
        "spectrum_sd_hz": arrays["channels"]["spectrum_sd_hz"].tolist(),
        "abundances": [
            {"chemical": chemical, **dict(zip(keys, row, strict=True))}
            for chemical, row in zip(chemicals, abundances, strict=True)
        ],
    }


def result_fields(result: Result, chemicals: Sequence[str]) -> dict[str, Any]:
    return answer(result) | array_fields(result_arrays(result), chemicals)
