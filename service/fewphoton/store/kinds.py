"""The kinds of record. Each has the fields of its replies, less those worked out to show it, and a few of its own."""

from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SkipValidation

from fewphoton import limits
from fewphoton.schemas import audits, batches, calibration, designs, libraries, maps, models, runs
from fewphoton.schemas.arrays import Vector, empty
from fewphoton.schemas.base import Status
from fewphoton.schemas.instrument import Hardware
from fewphoton.store.record import PackedRecord, Record

Table = SkipValidation[NDArray[Any]]
EXPOSURE = np.dtype([("trip", "<i4"), ("mask", "<i4"), ("dwell_s", "<f8"), ("counts", "<i8")])
"""`mask` indexes the design's bank."""
CHEMICAL = np.dtype([(name, "<f8") for name in ("posterior", "amount", "amount_sd", "fraction", "fraction_sd")])


class LibraryRecord(Record, libraries.LibraryDetails):
    KIND, SUMMARY = "library", libraries.LibrarySummary


class ModelRecord(PackedRecord, models.ModelDetails):
    KIND, SUMMARY, ONLY_COMPUTED = "model", models.ModelSummary, True

    blur_channels: float = Field(ge=0, le=limits.CHANNELS)


class DesignRecord(PackedRecord, designs.DesignSummary, Hardware):
    KIND, SUMMARY, ONLY_COMPUTED = "design", designs.DesignSummary, True


class External(Record):
    """Work that can wait for a client's counts."""

    waiting_since: datetime | None = None


class RunRecord(External, runs.RunDetails):
    KIND, SUMMARY = "run", runs.RunSummary

    setup: str
    """The key to its `RunSetup`, which many runs share."""
    exposures: Table = np.empty(0, EXPOSURE)
    next: Table = np.empty(0, EXPOSURE)
    belief: Vector = empty()
    channels: Table = np.empty(0)
    """The result's columns, like `chemicals`. A monitor's run leaves out what is not needed to list it."""
    chemicals: Table = np.empty(0)

    def ended(self, status: Status, error: str = "") -> Self:
        """Only one that is done has an answer."""
        record = super().ended(status, error)
        if status == "done":
            return record
        none = runs.Answer(closed_set=self.closed_set, property=self.property, unit=self.unit)
        return record.model_copy(update=dict(none) | {"channels": np.empty(0), "chemicals": np.empty(0)})


class MapRecord(External, maps.MapDetails):
    KIND, SUMMARY = "map", maps.MapSummary

    counts_of: str = ""
    """The map that has its pieces, if that is another."""
    masks: Table = np.empty(0)
    next_pixel: Table = np.empty(0, int)
    """What an external map waits for, like the next three."""
    next_mask: Table = np.empty(0, int)
    next_dwell_s: Table = np.empty(0)
    next_order: maps.Order = "pixel"


class MonitorRecord(Record, runs.Monitor):
    KIND, SUMMARY = "monitor", runs.Monitor

    def with_run(self, run: runs.RunSummary) -> Self:
        """A copy that counts one more run, which has ended."""
        record = self.model_copy(update={"n_runs": self.n_runs + 1, "last_run_id": run.id})
        if run.status == "cancelled":
            return record
        record = record.alarmed(run.alarm or runs.UNCHECKED * (run.status == "failed"), run.finished_at)
        record.n_alarms += record.alarm
        return record

    def alarmed(self, cause: str, at: datetime | None = None) -> Self:
        """A copy whose alarm is raised if there is a cause, and if it has something to watch for."""
        if not (cause and (self.limits or self.expect)):
            return self.model_copy(update={"alarm": False})
        return self.model_copy(update={"alarm": True, "last_alarm": cause, "last_alarm_at": at or datetime.now(UTC)})

    def ended(self, status: Status, error: str = "") -> Self:
        record = super().ended(status, error).model_copy(update={"held_up_by": ""})
        return record.alarmed(f"The monitor has stopped. {error}") if status == "failed" else record


class BatchRecord(Record, batches.BatchSummary):
    KIND, SUMMARY = "batch", batches.BatchSummary

    samples: list[batches.BatchSample]


class ScanRecord(Record, libraries.Scan):
    KIND, SUMMARY = "scan", libraries.ScanSummary


class ScoreRecord(Record, designs.Score):
    KIND, SUMMARY, ONLY_COMPUTED = "score", designs.ScoreSummary, True


class SweepRecord(Record, designs.Sweep):
    KIND, SUMMARY = "sweep", designs.SweepSummary


class AuditRecord(Record, audits.Audit):
    KIND, SUMMARY, ONLY_COMPUTED = "audit", audits.AuditSummary, True


class CalibrationRecord(Record, calibration.CalibrationDetails):
    KIND, SUMMARY = "calibration", calibration.CalibrationSummary

    spectrum_sd_hz: Vector = empty()
    """Of the standard's scan, like the raw `dwell_s` and `counts`."""
    dwell_s: Vector = empty()
    counts: list[int] = Field(default_factory=list)

    def ended(self, status: Status, error: str = "") -> Self:
        """One that fails does not say that it passed."""
        cleared = {"passed": None, "outcome": ""} if status == "failed" and self.passed is not False else {}
        return super().ended(status, error).model_copy(update=cleared)


class AlignmentRecord(Record, calibration.Alignment):
    KIND, SUMMARY = "alignment", calibration.AlignmentSummary


class PlayRecord(Record, calibration.Play):
    KIND, SUMMARY = "play", calibration.PlaySummary


EXTERNAL: tuple[type[External], ...] = (RunRecord, MapRecord)
LONG_WORK: tuple[type[Record], ...] = (
    *(RunRecord, MapRecord, MonitorRecord, ScanRecord, CalibrationRecord, AlignmentRecord, PlayRecord),
    *(ModelRecord, DesignRecord, ScoreRecord, SweepRecord, AuditRecord),
)
