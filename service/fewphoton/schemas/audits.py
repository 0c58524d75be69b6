"""Audits: whether a design's model still describes the instrument."""

from datetime import datetime

from pydantic import Field

from fewphoton import limits
from fewphoton.schemas.base import Many, Reply, Request, Seed, Time, Work
from fewphoton.schemas.run_options import Tag


class AuditRequest(Request):
    runs_per_chemical: int = Field(default=20, ge=5, le=1000)
    """The newest are taken."""
    since: Time | None = None
    until: Time | None = None
    metadata: Many[Tag] = Field(default=[], max_length=limits.METADATA_ITEMS)
    """Only runs with all of these."""
    false_alarm: float = Field(default=0.01, ge=0.002, le=0.2)
    """How often a sound model may be called stale."""
    seed: Seed = 0


class AuditSummary(Work):
    design_id: str
    model_id: str
    n_runs: int
    first_run_at: datetime
    last_run_at: datetime
    stale: bool | None = None
    """Null until done, like the figures."""
    measured_bits: float | None = None
    """What the counts tell about the chemical, estimated without the model."""
    predicted_bits: float | None = None
    """The same estimate on the model's own counts."""


class AuditTest(Reply):
    name: str
    p_value: float
    failed: bool


class AuditedChemical(Reply):
    chemical: str
    n_runs: int
    divergence_bits: float


class Audit(AuditSummary):
    run_ids: list[str]
    notes: list[str]
    """Which runs were left out, and why."""
    false_alarm: float
    seed: int
    accuracy: float
    """How often these runs' best match was right."""
    predicted_accuracy: float | None
    predicted_spread_bits: float | None = None
    ceiling_bits: float | None = None
    divergence_bits: float | None = None
    brightness_ratio: float | None = None
    tests: list[AuditTest] = Field(default_factory=list)
    chemicals: list[AuditedChemical] = Field(default_factory=list)
