"""The service itself: its health, who is calling, and who has reserved the instrument."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from fewphoton import limits
from fewphoton.schemas.base import Reply, Request, Text, Work


class Health(Reply):
    status: Literal["ok", "degraded"]
    """`degraded` unless all of the others are `ok`."""
    version: str
    database: Literal["ok"] = "ok"
    """Otherwise the reply is a 503 that names the cause."""
    free_bytes: int
    """On the data folder's disk."""
    disk: Literal["ok", "low"] = "ok"
    """`low` under 2 GB, or under a tenth of a small disk."""
    monitors: Literal["ok", "held_up"] = "ok"
    """`held_up` while one cannot start its runs. Its `held_up_by` says why."""
    workers: Literal["ok", "fault"]
    """`fault` lasts from the death of a worker process until another has answered."""
    device: Literal["ok", "fault"]
    """`GET /instrument` has the fault and its remedy."""


class UnfinishedWork(Work):
    name: str = ""
    """Its own, or its sample's."""


class SignIn(Request):
    token: Annotated[str, StringConstraints(max_length=limits.NAME_LENGTH)]


class Session(Reply):
    name: str
    """Empty for a caller who has yet to sign in, like `role`."""
    role: Literal["", "read-only", "operator"]
    tokens_required: bool


class ReservationRequest(Request):
    holder: Text = ""
    """What others are told. Default: your token's name."""
    duration_s: float = Field(default=600, gt=0, le=limits.RESERVATION_S)


class Reservation(Reply):
    holder: str
    started_by: str
    expires_at: datetime


class HeldReservation(Reservation):
    key: str
    """Send it as the header Reservation-Key, to use the instrument and to renew or end the reservation."""
