"""The instrument as its calibrations describe it."""

import hashlib
import json
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import get_args

import numpy as np

from fewphoton.errors import ConflictError
from fewphoton.lab.instrument.channels import in_words, same_axis
from fewphoton.lab.instrument.checks import Checks
from fewphoton.lab.instrument.hardware import for_designer
from fewphoton.lab.instrument.thread import InstrumentThread
from fewphoton.schemas.calibration import CalibrationSummary, RecordedKind, Standing
from fewphoton.schemas.instrument import CalibrationKind, Detector, Instrument, Timing
from fewphoton.store import NO_LIMIT, UNFINISHED, CalibrationRecord, Filter, Records
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Bools, Floats
from fewphoton_drivers.instrument import Description

_LAID_OVER: dict[RecordedKind, str] = {"dark": "dark_rate_hz", "leakage": "leakage", "axis": "edges_cm1"}


def _counts(record: CalibrationSummary, at: datetime | None = None) -> bool:
    """Whether one that is done has been accepted and not withdrawn, now or at that time."""
    at = at or datetime.max.replace(tzinfo=UTC)
    accepted_at = record.confirmed.at if record.confirmed else None if record.doubt else record.finished_at
    return accepted_at is not None and accepted_at <= at and not (record.withdrawn and record.withdrawn.at <= at)


class CalibratedInstrument:
    """`description` is the device's own with its `calibrations`, which are oldest first, laid over it."""

    def __init__(self, thread: InstrumentThread, records: Records) -> None:
        self.thread, self._records, self._changing = thread, records, threading.Lock()
        self._history: dict[str, CalibrationRecord] = {}
        self.follow_device()

    def follow_device(self) -> None:
        """Take up the calibrations of the device that the thread has now. Only on its lane."""
        digest = hashlib.sha256(json.dumps(self.thread.device.identity, sort_keys=True).encode()).hexdigest()
        with self._changing:
            self.id, self._history = f"instrument-{digest[:14]}", {}
        made = self._records.page(CalibrationRecord, Filter(), NO_LIMIT, oldest_first=True)
        # Daily checks are many, and nothing rests on their arrays.
        self.note(*(self._records.get(CalibrationRecord, one.id) if self._sets_a_value(one) else one for one in made))

    def note(self, *stored: CalibrationRecord) -> None:
        """Take in calibrations that have ended or been amended."""
        with self._changing:
            self._history = self._history | {one.id: one for one in stored}
            simulated = self.thread.device.description.simulated
            ended = [one for one in self._history.values() if one.status not in UNFINISHED]
            own = [one for one in ended if one.instrument_id == self.id and one.status == "done"]
            self.calibrations = [one for one in own if one.kind in get_args(CalibrationKind) and _counts(one)]
            self.description = self.described_by(self.calibrations)
            self.checks = Checks((one for one in ended if one.simulated == simulated), self.id)

    def standing(self, record: CalibrationSummary) -> Standing:
        if not self._sets_a_value(record):
            return ""
        if record.withdrawn:
            return "withdrawn"
        rivals = [one for one in self.calibrations if (one.kind, one.library_id) == (record.kind, record.library_id)]
        if rivals and rivals[-1].created_at > record.created_at:
            return "superseded"
        return "in_force" if _counts(record) else "unconfirmed"

    def changed_since(self, time: datetime) -> list[RecordedKind]:
        """The kinds of which another calibration is in force now than was then."""
        then = {one.kind: one.id for one in self._history.values() if self._sets_a_value(one) and _counts(one, time)}
        return [kind for kind in _LAID_OVER if getattr(self.calibration(kind), "id", None) != then.get(kind)]

    def require_checked(self) -> None:
        if (check := self.checks.now()).state == "failed":
            raise ConflictError(check.detail)

    def _sets_a_value(self, record: CalibrationSummary) -> bool:
        return (record.instrument_id, record.status) == (self.id, "done") and record.kind in (*_LAID_OVER, "response")

    def described_by(self, calibrations: Sequence[CalibrationRecord]) -> Description:
        """The last of each kind counts."""
        measured = {name: getattr(one, name) for one in calibrations if (name := _LAID_OVER.get(one.kind))}
        return self.thread.device.description.calibrated(**measured)

    def calibration(self, kind: RecordedKind) -> CalibrationRecord | None:
        """The newest of its kind."""
        return next((record for record in reversed(self.calibrations) if record.kind == kind), None)

    @property
    def edges_cm1(self) -> Floats:
        return np.array(self.description.edges_cm1)

    @property
    def detector(self) -> poisson.Detector:
        return for_designer(self.describe())[0]

    @property
    def timing(self) -> poisson.Timing:
        return for_designer(self.describe())[1]

    def describe(self) -> Instrument:
        """As replies and records show it."""
        description = self.description
        return Instrument(
            id=self.id,
            calibration_ids=[record.id for kind in _LAID_OVER if (record := self.calibration(kind))],
            name=description.name,
            simulated=description.simulated,
            channels=description.channels,
            edges_cm1=self.edges_cm1,
            excluded_channels=list(description.excluded_channels),
            blur_channels=description.blur_channels,
            check=self.checks.now(),
            detector=Detector.model_validate(description, from_attributes=True),
            timing=Timing.model_validate(description.limits, from_attributes=True),
        )

    def require_channels(self, channels: poisson.Channels) -> None:
        """Refuse a design whose model is on other channels."""
        same_gaps = self.description.excluded_channels == channels.excluded
        if not (same_gaps and same_axis(channels.edges_cm1, self.edges_cm1)):
            raise ConflictError(
                f"The design was made for other channels or under another axis calibration: "
                f"{in_words(channels.edges_cm1)} with {len(channels.excluded)} excluded, where the instrument has "
                f"{in_words(self.edges_cm1)}. Rebuild it, which takes one step."
            )

    def mirror_picture(self, mask: Bools) -> Bools:
        """(rows, columns) of the whole chip, true for an "on" mirror."""
        if len(mask) != self.description.channels:
            raise ConflictError(f"The mask has {len(mask)} channels, and the instrument {in_words(self.edges_cm1)}.")
        return self.thread.device.picture(mask.astype(bool))
