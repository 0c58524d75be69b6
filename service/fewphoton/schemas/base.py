"""The conventions of every request and reply."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from fewphoton import limits

T = TypeVar("T")
Status = Literal["queued", "running", "waiting", "done", "failed", "cancelled"]


def _as_list(value: Any) -> Any:
    if isinstance(value, list) and len(value) > limits.LIST_ITEMS:  # before each item is checked and copied
        raise ValueError(f"A list has at most {limits.LIST_ITEMS:,} items")
    return value if isinstance(value, list | tuple) else [value]


def _as_rows(value: Any) -> Any:
    rows = _as_list(value)
    return [rows] if rows and not any(isinstance(row, list | tuple) for row in rows) else rows


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC) if time.tzinfo else time
    except OverflowError:
        raise ValueError("The time is outside the years 1 to 9999") from None


# MATLAB writes a list of one as its lone value, and a matrix of one row as that row.
Many = Annotated[list[T], Field(fail_fast=True), BeforeValidator(_as_list)]
Rows = Annotated[list[Annotated[list[T], Field(fail_fast=True)]], Field(fail_fast=True), BeforeValidator(_as_rows)]

Id = Annotated[str, StringConstraints(min_length=1, max_length=64)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.NAME_LENGTH)]
Name = Annotated[Text, StringConstraints(min_length=1)]
Seconds = Annotated[float, Field(ge=1e-9, le=limits.EXPOSURE_S)]
Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=0, le=limits.COUNTS)]
Rate = Annotated[float, Field(ge=0, le=limits.RATE_HZ)]
PhotonRate = Annotated[float, Field(ge=1e-3, le=limits.RATE_HZ)]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]

# In a reply these are lists of numbers on the wire, and NumPy arrays in Python.
_LISTED = PlainSerializer(lambda array: array.tolist(), when_used="json")
Vector = Annotated[
    NDArray[np.float64],
    PlainValidator(partial(np.asarray, dtype=np.float64), json_schema_input_type=list[float]),
    _LISTED,
    WithJsonSchema({"type": "array", "items": {"type": "number"}}),
]
_BITS = {"type": "array", "items": {"type": "integer", "enum": [0, 1]}}
_Bits = Annotated[NDArray[np.uint8], PlainValidator(partial(np.asarray, dtype=np.uint8)), _LISTED]
Mask = Annotated[_Bits, WithJsonSchema(_BITS)]
Masks = Annotated[_Bits, WithJsonSchema({"type": "array", "items": _BITS})]


def empty() -> Any:
    """The default of an array that the work has not made yet."""
    return Field(default_factory=list, validate_default=True)


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _a_switch_is_no_number(cls, value: Any, field: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(field.field_name)].annotation not in (bool, bool | None):
            raise ValueError("This field does not take true or false")
        return value


class Reply(BaseModel):
    """Unknown fields are passed over, so that a client can read a newer service."""

    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class Stored(Reply):
    id: str
    created_at: datetime
    started_by: str
    """The name of the caller's token, or `local` where none was needed."""
    synthetic: bool = False
    """The library's spectra were made up, as the demo's are."""
    simulated: bool = False
    """The counts behind it came from a simulated or emulated instrument."""


class Work(Stored):
    status: Status
    progress: float
    error: str
    finished_at: datetime | None


class Page(Reply, Generic[T]):
    items: list[T]
    next_before: str = ""
    """Pass it as `before` for the next page. Empty on the last."""


class Problem(Reply):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
