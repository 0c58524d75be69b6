"""The kinds of record. Each has the fields of its replies, less those worked out to show it, and a few of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SkipValidation

from fewphoton import limits
from fewphoton.schemas import audits, batches, calibration, designs, libraries, maps, models, runs
from fewphoton.schemas.arrays import Vector, empty
from fewphoton.schemas.instrument import Hardware
from fewphoton.store.record import PackedRecord, Record

Table = SkipValidation[NDArray[Any]]
EXPOSURE = np.dtype([("trip", "<i4"), ("mask", "<i4"), ("dwell_s", "<f8"), ("counts", "<i8")])
"""`mask` indexes the design's bank."""


class LibraryRecord(Record, libraries.LibraryDetails):
    KIND, SUMMARY = "library", libraries.LibrarySummary


class ModelRecord(PackedRecord, models.ModelDetails):
    KIND, SUMMARY = "model", models.ModelSummary

    blur_channels: float = Field(ge=0, le=limits.CHANNELS)


class DesignRecord(PackedRecord, designs.DesignSummary, Hardware):
    KIND, SUMMARY = "design", designs.DesignSummary


class RunRecord(Record, runs.RunDetails):
    KIND, SUMMARY = "run", runs.RunSummary

    setup: str
    """The key to its `RunSetup`, which many runs share."""
    exposures: Table = np.empty(0, EXPOSURE)
    next: Table = np.empty(0, EXPOSURE)
    belief: Vector = empty()
    channels: Table = np.empty(0)
    """The result's columns, like `chemicals`."""
    chemicals: Table = np.empty(0)


class MapRecord(Record, maps.MapDetails):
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


class BatchRecord(Record, batches.BatchSummary):
    KIND, SUMMARY = "batch", batches.BatchSummary

    samples: list[batches.BatchSample]


class ScanRecord(Record, libraries.Scan):
    KIND, SUMMARY = "scan", libraries.ScanSummary


class ScoreRecord(Record, designs.Score):
    KIND, SUMMARY = "score", designs.ScoreSummary


class SweepRecord(Record, designs.Sweep):
    KIND, SUMMARY = "sweep", designs.SweepSummary


class AuditRecord(Record, audits.Audit):
    KIND, SUMMARY = "audit", audits.AuditSummary


class CalibrationRecord(Record, calibration.CalibrationDetails):
    KIND, SUMMARY = "calibration", calibration.CalibrationSummary

    spectrum_sd_hz: Vector = empty()
    """Of the standard's scan, like the raw `dwell_s` and `counts`."""
    dwell_s: Vector = empty()
    counts: list[int] = Field(default_factory=list)


class AlignmentRecord(Record, calibration.Alignment):
    KIND, SUMMARY = "alignment", calibration.AlignmentSummary


class PlayRecord(Record, calibration.Play):
    KIND, SUMMARY = "play", calibration.PlaySummary
