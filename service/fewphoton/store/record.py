"""What every stored record has, and how its fields are parted for storage."""

import secrets
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, SkipValidation

from fewphoton.schemas.base import Act, Status, Stored, Work

Arrays = Mapping[str, NDArray[Any]]
UNFINISHED = ("queued", "running", "waiting")
LIFECYCLE = ("id", "status", "progress", "error", "created_at", "finished_at", "started_by", "parent_id")
LOCAL = "local"
caller = ContextVar("caller", default=LOCAL)
"""The name of the token behind the request or work in hand. New records and tickets take it."""


def stamp(time: datetime) -> str:
    """ISO 8601 in UTC, of fixed width, so that times sort as text."""
    utc = time.astimezone(UTC) if time.tzinfo else time
    return utc.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def now() -> str:
    return stamp(datetime.now(UTC))


def act(reason: str) -> Act:
    """The caller's, now."""
    return Act(by=caller.get(), at=datetime.now(UTC), reason=reason)


class Parts(NamedTuple):
    """A record as it is stored. Lists read `summary` alone, and it is what filters look at."""

    lifecycle: dict[str, Any]
    summary: dict[str, Any]
    detail: dict[str, Any]
    arrays: Arrays


class Record(Work):
    """`kinds` has a subclass for each kind. A field's name is its key in storage.

    Other threads read records, so change a `model_copy` and never one that has been handed on.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    KIND: ClassVar[str]
    SUMMARY: ClassVar[type[Stored]]
    ONLY_COMPUTED: ClassVar[bool] = False  # so one that fails has nothing worth keeping

    id: str = ""
    status: Status = "queued"
    progress: float = 0.0
    error: str = ""
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    started_by: str = Field(default_factory=lambda: caller.get())
    parent_id: str = ""

    def model_post_init(self, _: object) -> None:
        self.id = self.id or f"{self.KIND}-{secrets.token_hex(7)}"

    def ended(self, status: Status, error: str = "") -> Self:
        record = self.model_copy()
        record.status, record.error, record.finished_at = status, error, datetime.now(UTC)
        record.progress = 1.0 if status == "done" else self.progress
        return record

    def parts(self) -> Parts:
        """All but the arrays are JSON's values."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        detail = self.model_dump(mode="json", exclude={*arrays, *LIFECYCLE})
        summary = {name: detail.pop(name) for name in self.SUMMARY.model_fields if name in detail}
        lifecycle = {name: getattr(self, name) for name in LIFECYCLE}
        lifecycle |= {name: stamp(time) for name, time in lifecycle.items() if isinstance(time, datetime)}
        return Parts(lifecycle, summary, detail, {name: array for name, array in arrays.items() if array.size})

    def plain(self) -> dict[str, Any]:
        """All but the arrays, as one mapping."""
        lifecycle, summary, detail, _ = self.parts()
        return {"kind": self.KIND, **lifecycle, **summary, **detail}

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        return cls.model_validate({**parts.lifecycle, **parts.summary, **parts.detail, **parts.arrays})


class PackedRecord(Record):
    """Its arrays are a frozen result of the designer's, which alone knows their names."""

    packed: SkipValidation[Arrays] = Field(default_factory=dict, exclude=True)

    def parts(self) -> Parts:
        return super().parts()._replace(arrays=self.packed)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        record = super().from_parts(parts._replace(arrays={}))
        record.packed = parts.arrays
        return record
