"""Batches: lists of samples that are measured one by one, and reported together."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fewphoton import limits
from fewphoton.schemas.base import DesignRef, Many, Name, Named, Notes, Reply, Request, Seconds, Stored, Text
from fewphoton.schemas.choices import Outcome
from fewphoton.schemas.run_options import Labels, RunSettings
from fewphoton.schemas.runs import RunSummary


class BatchSample(Request, Labels):
    sample: Name
    expect: Text = ""
    """Default: that of the batch's run settings."""
    position: Text = ""
    """The name of a position in the instrument's file."""


class SampleList(Request):
    samples: Many[BatchSample] = Field(min_length=1, max_length=limits.BATCH_SAMPLES)


class BatchRequest(SampleList):
    name: Text = ""
    design_id: DesignRef
    run_settings: RunSettings = RunSettings()
    """These come before the design's."""


class StepRequest(Request):
    """Which sample is in place. Default: the first that has no result."""

    index: int | None = Field(default=None, ge=0)
    sample: Name | None = None
    """Its name in the batch, as a barcode gives it."""
    notes: Notes = ""
    """For this run, after those of the list."""
    max_exposure_s: Seconds | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.index is not None and self.sample:
            raise ValueError("Give either index or sample")
        return self


class BatchSummary(Stored, Named):
    design_id: str
    """Once it has been rebuilt, further samples are measured with the new one."""
    n_samples: int
    run_settings: RunSettings


class ListedBatch(BatchSummary):
    outcome: Outcome
    """`fail` once any sample has. Otherwise empty until all are measured, and where nothing was expected."""
    n_measured: int
    n_passed: int
    n_failed: int
    n_undecided: int
    next_index: int | None
    """The first sample with no result."""


class BatchRow(Reply):
    index: int
    sample: str
    """Its run's, with any amendment."""
    expect: str
    notes: str
    position: str
    state: Literal["pending", "measured", "pass", "fail", "undecided"]
    run: RunSummary | None
    """The newest that is done, which gives the state."""
    other_runs: list[RunSummary]
    """Every other try, oldest first."""


class Batch(ListedBatch):
    samples: list[BatchRow]
