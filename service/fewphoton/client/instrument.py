"""Reservations, calibration, audits, direct control and faults as Python calls."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from fewphoton.address import RESERVATION_HEADER
from fewphoton.client.arguments import Ref, as_tags, id_of, in_path
from fewphoton.client.connection import Connection, ServiceError
from fewphoton.schemas.audits import Audit
from fewphoton.schemas.calibration import Alignment, Calibration, ListedCalibration, Pattern, Play
from fewphoton.schemas.choices import Standard
from fewphoton.schemas.designs import Design
from fewphoton.schemas.instrument import CalibrationKind, Check, Diagnosis, Faults, Sample
from fewphoton.schemas.service import HeldReservation

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_RESERVATION = "/instrument/reservation"


class InstrumentCalls(Connection):
    """`options` are the request's further fields, as in docs/calibration.md."""

    def reserve(self, holder: str | None = None, *, duration_s: float | None = None) -> HeldReservation:
        """Keep the instrument for this client. While it holds a reservation, this renews it."""
        try:
            held = self._send(HeldReservation, "POST", _RESERVATION, {"holder": holder, "duration_s": duration_s})
        except ServiceError as error:
            if error.status == 409:  # any old key is dead, and the caller now knows
                self._always_send(RESERVATION_HEADER, None)
            raise
        self._always_send(RESERVATION_HEADER, held.key)
        return held

    def release(self, *, force: bool = False) -> None:
        """With `force`, end anyone's reservation."""
        try:
            self.request("DELETE", _RESERVATION, params={"force": force})
        finally:
            self._always_send(RESERVATION_HEADER, None)

    @contextmanager
    def reserved(self, holder: str | None = None, *, duration_s: float | None = None) -> Iterator[HeldReservation]:
        """Keep the instrument while the block lasts, and for `duration_s` at most."""
        held = self.reserve(holder, duration_s=duration_s)
        try:
            yield held
        finally:
            with suppress(ServiceError):  # it has passed to someone else, or will expire
                self.release()

    def doctor(self) -> Diagnosis:
        return self._send(Diagnosis, "POST", "/instrument/doctor", {})

    def calibrate(self, kind: CalibrationKind, *, wait: bool = True, **options: Any) -> Calibration:
        return self._start(Calibration, "/calibrations", {"kind": kind, **options}, wait)

    def calibrate_response(self, library: Ref, scans: Mapping[str, Ref], *, wait: bool = True) -> Calibration:
        """`scans` maps chemicals of the library to their scans on this instrument."""
        listed = [{"chemical": chemical, "scan_id": id_of(scan)} for chemical, scan in scans.items()]
        return self.calibrate("response", library_id=id_of(library), scans=listed, wait=wait)

    def calibrations(self, limit: int = 50, **filters: Any) -> list[ListedCalibration]:
        return self._list(ListedCalibration, "/calibrations", limit, **filters)

    def confirm_calibration(self, calibration: Ref, reason: str) -> Calibration:
        """Put in force one whose `standing` is `unconfirmed`."""
        return self._send(Calibration, "POST", f"/calibrations/{in_path(calibration)}/confirm", {"reason": reason})

    def withdraw_calibration(self, calibration: Ref, reason: str) -> Calibration:
        return self._send(Calibration, "POST", f"/calibrations/{in_path(calibration)}/withdraw", {"reason": reason})

    def override_check(self, reason: str) -> Check:
        """Let runs go on after a failed check."""
        return self._send(Check, "POST", "/instrument/override", {"reason": reason})

    def audit(
        self, design: Ref, *, metadata: Mapping[str, str | float] | None = None, wait: bool = True, **options: Any
    ) -> Audit:
        """Whether the model still describes the instrument, from fixed runs that are named for their chemical."""
        return self._start(
            Audit, f"/designs/{in_path(design)}/audits", {"metadata": as_tags(metadata), **options}, wait
        )

    def rebuild(self, design: Ref, *, add_chemicals: Sequence[str] = (), wait: bool = True) -> Design:
        """A new design of the same name, from the library's newest version and the calibrations in force."""
        return self._start(Design, f"/designs/{in_path(design)}/rebuild", {"add_chemicals": add_chemicals}, wait)

    def align(self, pattern: Pattern = "on", **options: Any) -> Generator[Alignment, None, None]:
        """The alignment at each new reading. Closing the generator stops it."""
        alignment, shown = self._start(Alignment, "/alignments", {"pattern": pattern, **options}, wait=False), 0
        try:
            while alignment.status in ("queued", "running"):
                alignment = self._get(Alignment, f"/alignments/{alignment.id}", wait=alignment.dwell_s / 2)
                if alignment.readings > shown:
                    shown = alignment.readings
                    yield alignment
        finally:
            with suppress(ServiceError):
                self.cancel(alignment)
        if alignment.status == "failed":
            raise ServiceError(alignment.error, record=alignment)

    def play(self, masks: ArrayLike, dwell_s: ArrayLike, *, wait: bool = True, **options: Any) -> Play:
        """Raw counts through your own masks, with one dwell for each or one for all."""
        import numpy as np

        rows = np.asarray(masks)
        body = {"masks": rows.astype(int) if rows.dtype == bool else rows, "dwell_s": dwell_s}
        return self._start(Play, "/plays", body | options, wait)

    def set_standard(self, standard: Standard, **options: Any) -> Sample:
        """Have a simulated instrument look at a synthetic calibration standard."""
        return self._send(Sample, "PUT", "/instrument/sample", {"standard": standard, **options})

    def faults(self) -> Faults:
        return self._get(Faults, "/instrument/faults")

    def set_faults(self, **faults: Any) -> Faults:
        """Break the simulator. With no arguments, mend it."""
        return self._send(Faults, "PUT", "/instrument/faults", faults)
