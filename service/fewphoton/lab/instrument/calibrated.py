"""The instrument as its calibrations describe it."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from fewphoton.errors import ConflictError
from fewphoton.lab.instrument.channels import in_words, same_axis
from fewphoton.lab.instrument.hardware import for_designer
from fewphoton.lab.instrument.thread import InstrumentThread
from fewphoton.schemas.instrument import CalibrationKind, Detector, Instrument, Timing
from fewphoton.store import CalibrationRecord, Filter, Records
from fewphoton_designer import poisson
from fewphoton_designer.arrays import Bools, Floats
from fewphoton_drivers.instrument import Description

_LAID_OVER: dict[CalibrationKind, str] = {"dark": "dark_rate_hz", "leakage": "leakage", "axis": "edges_cm1"}
_ALL = 10**9


class CalibratedInstrument:
    """`description` is the device's own with its `calibrations`, which are oldest first, laid over it."""

    def __init__(self, thread: InstrumentThread, records: Records) -> None:
        self.thread, self._records = thread, records
        self.follow_device()

    def follow_device(self) -> None:
        """Take up the calibrations of the device that the thread has now. Only on its lane."""
        digest = hashlib.sha256(json.dumps(self.thread.device.identity, sort_keys=True).encode()).hexdigest()
        self.id = f"instrument-{digest[:14]}"
        self.calibrations: list[CalibrationRecord] = []
        made = self._records.page(CalibrationRecord, Filter(status="done", parent_id=self.id), _ALL, oldest_first=True)
        # Daily checks are many, and nothing rests on their arrays.
        self.adopt(*(one if one.kind == "check" else self._records.get(CalibrationRecord, one.id) for one in made))

    def adopt(self, *calibrations: CalibrationRecord) -> None:
        """Put finished calibrations in force. Only on the thread's lane."""
        self.calibrations = [*self.calibrations, *calibrations]
        self.description = self.described_by(self.calibrations)

    def described_by(self, calibrations: Sequence[CalibrationRecord]) -> Description:
        """The last of each kind counts."""
        measured = {name: getattr(one, name) for one in calibrations if (name := _LAID_OVER.get(one.kind))}
        return self.thread.device.description.calibrated(**measured)

    def calibration(self, kind: CalibrationKind) -> CalibrationRecord | None:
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
            detector=Detector.model_validate(description, from_attributes=True),
            timing=Timing.model_validate(description.limits, from_attributes=True),
        )

    def require_channels(self, channels: poisson.Channels, design_id: str) -> None:
        """Refuse a design whose model is on other channels."""
        same_gaps = self.description.excluded_channels == channels.excluded
        if not (same_gaps and same_axis(channels.edges_cm1, self.edges_cm1)):
            raise ConflictError(
                f"The design was made for other channels or under another axis calibration: "
                f"{in_words(channels.edges_cm1)} with {len(channels.excluded)} excluded, where the instrument has "
                f"{in_words(self.edges_cm1)}. Make it again in one step with POST /designs/{design_id}/rebuild, "
                "or `fewphoton rebuild`."
            )

    def mirror_picture(self, mask: Bools) -> Bools:
        """(rows, columns) of the whole chip, true for an "on" mirror."""
        if len(mask) != self.description.channels:
            raise ConflictError(f"The mask has {len(mask)} channels, and the instrument {in_words(self.edges_cm1)}.")
        return self.thread.device.picture(mask.astype(bool))
