"""A designer's result, as it is stored and as it is sent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewphoton.lab.design.models import probabilities
from fewphoton.schemas.runs import Answer
from fewphoton.store.kinds import CHEMICAL
from fewphoton_designer.poisson import Result

# Seven digits are plenty for a spectrum, and halve the size of a stored run.
_CHANNELS = np.dtype([("spectrum_hz", "<f4"), ("spectrum_sd_hz", "<f4")])


def answer_of(result: Result, closed_set: bool) -> Answer:
    """The fields that this question's result lacks keep their defaults."""
    return Answer.model_validate(vars(result) | {"closed_set": closed_set}, from_attributes=True)


def has_fractions(answer: Answer) -> bool:
    return answer.verdict in ("quantified", "mixture")


def tables_of(result: Result) -> tuple[NDArray[Any], NDArray[Any]]:
    """One row for each channel, and one for each chemical. Tables, since each array in a file has its own header."""
    channels, chemicals = (
        np.rec.fromarrays([getattr(result, column) for column in table.names or ()], table).view(np.ndarray)
        for table in (_CHANNELS, CHEMICAL)
    )
    return channels, chemicals


def shortened(chemicals: NDArray[Any]) -> NDArray[Any]:
    """As a monitor's run keeps it: with no posterior, and to a hundredth of its smallest error or better."""
    short, errors = np.zeros_like(chemicals), np.concatenate([chemicals["amount_sd"], chemicals["fraction_sd"]])
    decimals = 2 - int(np.floor(np.log10(errors[errors > 0].min(initial=1e-2))))
    for column in ("amount", "amount_sd", "fraction", "fraction_sd"):
        short[column] = chemicals[column].round(min(decimals, 15))
    return short


def table_fields(channels: NDArray[Any], chemicals: NDArray[Any], names: Sequence[str]) -> dict[str, Any]:
    """The reply's fields from `tables_of`."""
    chemicals = chemicals if names else np.empty(0, CHEMICAL)  # an empty table is not stored
    return {
        "posterior": probabilities(names, chemicals["posterior"]),
        "spectrum_hz": channels["spectrum_hz"].tolist(),
        "spectrum_sd_hz": channels["spectrum_sd_hz"].tolist(),
        "abundances": abundances_of(chemicals, names),
    }


def abundances_of(chemicals: NDArray[Any], names: Sequence[str]) -> list[dict[str, Any]]:
    rows, keys = (
        chemicals[["amount", "amount_sd", "fraction", "fraction_sd"]].tolist(),
        ("amount", "amount_sd", "fraction", "sd"),
    )
    return [{"chemical": name, **dict(zip(keys, row, strict=True))} for name, row in zip(names, rows, strict=True)]
