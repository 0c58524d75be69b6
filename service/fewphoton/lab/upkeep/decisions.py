"""What operators decide about the instrument: confirming or withdrawing a calibration, and overriding a check."""

import threading
from typing import Any

from fewphoton.errors import ConflictError
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.jobs.lifecycle import Jobs, log
from fewphoton.schemas.calibration import RecordedKind
from fewphoton.schemas.instrument import Check
from fewphoton.store import CalibrationRecord, act
from fewphoton_drivers.doctor import Finding


class Decisions:
    def __init__(self, jobs: Jobs, instrument: CalibratedInstrument) -> None:
        self._jobs, self._instrument, self._turn = jobs, instrument, threading.Lock()

    def confirm(self, calibration_id: str, reason: str) -> None:
        with self._turn:
            self._require(calibration_id, "unconfirmed")
            self._amend([calibration_id], "confirmed", reason)

    def withdraw(self, calibration_id: str, reason: str) -> None:
        """The one before it is in force again. A leakage goes with the dark rate that it was worked out from."""
        with self._turn:
            record = self._require(calibration_id, "in_force", "superseded", "unconfirmed")
            resting = [
                one.id
                for one in self._instrument.calibrations
                if (record.kind, one.kind) == ("dark", "leakage") and record.id in one.instrument.calibration_ids
            ]
            self._amend([calibration_id, *resting], "withdrawn", reason)

    def override(self, reason: str) -> Check:
        with self._turn:
            if self._instrument.checks.now().state != "failed":
                raise ConflictError("No failed check stands, so there is nothing to override.")
            self._record("override", confirmed=act(reason), outcome=f"The failed check was overridden: {reason}")
            return self._instrument.checks.now()

    def examine(self) -> list[Finding]:
        """The connection test, which is recorded if it fails or ends a failure. Only on the instrument's lane."""
        findings = self._instrument.thread.examine(self._instrument.description.dark_rate_hz)
        faults = [f"{one.detail} {one.remedy}".strip() for one in findings if one.status == "failed"]
        if faults or self._instrument.checks.doubts_connections:
            self._record("connections", passed=not faults, outcome=" ".join(faults) or "Every connection works.")
        return findings

    def _require(self, calibration_id: str, *standings: str) -> CalibrationRecord:
        record = self._jobs.done(CalibrationRecord, calibration_id)
        if (standing := self._instrument.standing(record)) not in standings:
            why = f"is {standing.replace('_', ' ')} already" if standing else "sets no value of this instrument"
            raise ConflictError(f"{calibration_id} {why}.")
        return record

    def _amend(self, ids: list[str], field: str, reason: str) -> None:
        decided = act(reason)
        self._jobs.records.amend(CalibrationRecord, ids, lambda record: setattr(record, field, decided))
        self._instrument.note(*(self._jobs.get(CalibrationRecord, each) for each in ids))
        log.info("%s %s by %s", ", ".join(ids), field, decided.by)

    def _record(self, kind: RecordedKind, **fields: Any) -> None:
        now = self._instrument.describe()
        record = CalibrationRecord(
            parent_id=now.id, kind=kind, instrument_id=now.id, instrument=now, simulated=now.simulated, **fields
        ).ended("done")
        self._jobs.add(record)
        self._instrument.note(record)
