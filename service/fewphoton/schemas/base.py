"""The conventions of every request and reply."""

from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    create_model,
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
DesignRef = Annotated[Name, Field(description="A design's id, or a name, which means the newest design of that name.")]
Notes = Annotated[str, StringConstraints(max_length=limits.NOTES_LENGTH)]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.REASON_LENGTH)]
Seconds = Annotated[float, Field(ge=1e-9, le=limits.EXPOSURE_S)]
Micrometres = Annotated[float, Field(ge=-1e9, le=1e9)]
Share = Annotated[float, Field(gt=0, lt=1)]
Value = Annotated[float, Field(gt=-1e30, lt=1e30)]
Precision = Annotated[float, Field(gt=0, lt=1e30)]
Count = Annotated[int, Field(ge=0, le=limits.COUNTS)]
Rate = Annotated[float, Field(ge=0, le=limits.RATE_HZ)]
PhotonRate = Annotated[float, Field(ge=1e-3, le=limits.RATE_HZ)]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]


class Fields(BaseModel):
    """Fields that are declared once, for the requests, replies and records that have them."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Request(Fields):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _a_switch_is_no_number(cls, value: Any, field: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(field.field_name)].annotation not in (bool, bool | None):
            raise ValueError("This field does not take true or false")
        return value


def all_optional(fields: type[Fields]) -> type[Request]:
    """A request with the same fields and limits, in which each is null unless it is given."""
    declared: dict[str, Any] = {
        name: (field.rebuild_annotation() | None, Field(default=None, description=field.description))
        for name, field in fields.model_fields.items()
    }
    return create_model(f"Optional{fields.__name__}", __base__=Request, **declared)


class Reply(Fields):
    """Unknown fields are passed over, so that a client can read a newer service."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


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


class Named(Reply):
    name: str
    hidden: bool = False
    """Lists leave it out unless they are asked for it. What rests on it is not affected."""


class OfProperty(Reply):
    property: str = ""
    """What is predicted, if anything."""
    unit: str = ""


class Renaming(Request):
    """What is left out stays as it is."""

    name: Name | None = None
    hidden: bool | None = None


class Why(Request):
    reason: Reason


class Act(Reply):
    """Who decided something, when and why."""

    by: str
    at: datetime
    reason: str


class Amendment(Act):
    field: Literal["sample", "notes"]
    was: str
    now: str


class Amendable(Reply):
    amendments: list[Amendment] = Field(default_factory=list)
    """Oldest first, so the first of a field holds its original."""


class AmendmentRequest(Why):
    """What is left out stays as it is."""

    sample: Text | None = None
    notes: Notes | None = None


class Page(Reply, Generic[T]):
    items: list[T]
    next_before: str = ""
    """Pass it as `before` for the next page. Empty on the last."""
    total: int | None = None
    """How many match on all pages. Null unless `count` asks for it."""


class FieldProblem(Reply):
    field: str
    """As in `detail`, such as `limits[0].at_most`."""
    problem: str
    """What follows the field's name in a sentence, up to any `limit`."""
    limit: float | None = None
    """In the field's unit."""


class Problem(Reply):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    fields: list[FieldProblem] = Field(default_factory=list)
    """Those of the request that are wrong in themselves."""
