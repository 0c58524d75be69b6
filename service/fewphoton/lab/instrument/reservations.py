"""Keeping the instrument for one client's series of measurements."""

import secrets
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from fewphoton.errors import ConflictError
from fewphoton.lab.jobs.lifecycle import Jobs, log
from fewphoton.schemas.service import HeldReservation, ReservationRequest
from fewphoton.store import MonitorRecord, caller

T = TypeVar("T")


class Reservations:
    """The holder is whoever has the key, since two programs may share a token or have none. A restart ends it."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._held: tuple[HeldReservation, float] | None = None  # with its end on the monotonic clock
        self._turn = threading.Lock()  # so that nothing admitted before a reservation is queued after it

    @property
    def current(self) -> HeldReservation | None:
        held = self._held
        return held[0] if held and time.monotonic() < held[1] else None

    def admit(self, key: str, use: Callable[..., T], *arguments: Any) -> T:
        """Call what queues work on the instrument or changes it, unless someone else holds it."""
        with self._turn:
            self._check(key)
            return use(*arguments)

    def reserve(self, key: str, request: ReservationRequest) -> HeldReservation:
        """With the key of the reservation in force, renew it."""
        with self._turn:
            held = self._check(key)
            if not held and (monitors := self._jobs.unfinished(MonitorRecord)):
                going = f"{monitors[0].id} of {monitors[0].started_by}"
                raise ConflictError(f"{going} would measure in between. Wait until it ends, or cancel it.")
            reservation = HeldReservation(
                key=key or secrets.token_hex(16),
                holder=request.holder or (held.holder if held else caller.get()),
                started_by=held.started_by if held else caller.get(),
                expires_at=datetime.now(UTC) + timedelta(seconds=request.duration_s),
            )
            self._held = reservation, time.monotonic() + request.duration_s
        log.info("%s reserved the instrument for %g s", caller.get(), request.duration_s)
        return reservation

    def release(self, key: str, *, force: bool = False) -> None:
        with self._turn:
            if self.current:
                if not force:
                    self._check(key)
                log.info("%s ended the reservation%s", caller.get(), " by force" * force)
            self._held = None

    def _check(self, key: str) -> HeldReservation | None:
        held = self.current
        if held and key != held.key:
            who = held.holder if held.holder == held.started_by else f"{held.holder} ({held.started_by})"
            raise ConflictError(
                f"The instrument is reserved by {who} until {held.expires_at:%Y-%m-%d %H:%M:%S} UTC. "
                "Wait, or end the reservation with `fewphoton release --force`."
            )
        if key and not held:
            # Going on would hide that others may have changed the sample or the instrument meanwhile.
            raise ConflictError("Your reservation has ended. Reserve the instrument again, without the old key.")
        return held
