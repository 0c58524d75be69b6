"""Renaming, hiding and deleting what runs are made from, and amending what was said of a measurement."""

from collections.abc import Iterator
from typing import Any

from fewphoton import limits
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.design.designs import Designs
from fewphoton.lab.design.models import Models
from fewphoton.lab.jobs.lifecycle import Jobs, log
from fewphoton.lab.library.libraries import Libraries
from fewphoton.schemas.base import Amendment, AmendmentRequest, Renaming
from fewphoton.store import (
    UNFINISHED,
    AuditRecord,
    BatchRecord,
    CalibrationRecord,
    DesignRecord,
    Filter,
    LibraryRecord,
    MapRecord,
    ModelRecord,
    MonitorRecord,
    Record,
    RunRecord,
    ScoreRecord,
    SweepRecord,
    act,
    caller,
)

# For each kind, those that can rest on it, and the field by which they do.
_RESTING: dict[type[Record], list[tuple[type[Record], str]]] = {
    LibraryRecord: [
        *((kind, "parent_id") for kind in (LibraryRecord, ModelRecord)),
        *((kind, "library_id") for kind in (ScoreRecord, CalibrationRecord)),
    ],
    ModelRecord: [
        *((kind, "parent_id") for kind in (DesignRecord, SweepRecord)),
        *((kind, "model_id") for kind in (RunRecord, MapRecord)),
    ],
    DesignRecord: [
        (kind, "parent_id") for kind in (RunRecord, MapRecord, MonitorRecord, BatchRecord, ScoreRecord, AuditRecord)
    ],
    BatchRecord: [(RunRecord, "series_id")],
}


class Catalogue:
    def __init__(self, jobs: Jobs, libraries: Libraries, models: Models, designs: Designs) -> None:
        self._jobs, self._libraries, self._models, self._designs = jobs, libraries, models, designs

    def change(self, kind: type[Record], record_id: str, request: Renaming) -> None:
        """A library's name and its hiding are those of all its versions."""
        changes: dict[str, Any] = {name: value for name, value in request if value is not None}
        if "run_settings" in changes:
            changes |= {
                "run_settings": self._designs.checked_settings(record_id, changes["run_settings"]),
                "typical": None,
            }

        def apply(record: Record) -> None:
            for name, value in changes.items():
                setattr(record, name, value)

        ids = (
            self._libraries.lines().versions(self._libraries.get(record_id).id)
            if kind is LibraryRecord
            else [record_id]
        )
        self._jobs.records.amend(kind, ids, apply)
        self._designs.load.cache_clear()
        log.info("%s had its %s changed by %s", record_id, " and ".join(changes), caller.get())

    def delete(self, kind: type[Record], record_id: str) -> None:
        def require_unused() -> None:
            if resting := list(self._resting_on(kind, record_id)):
                raise ConflictError(
                    f"It cannot be deleted, since these rest on it: {'; '.join(resting)}. Hide it instead."
                )

        if self._jobs.get(kind, record_id).status in UNFINISHED:
            raise ConflictError(f"{record_id} has not ended yet. Cancel it first.")
        self._jobs.records.delete(record_id, require_unused)
        self._designs.load.cache_clear()
        self._models.load.cache_clear()
        log.info("%s deleted by %s", record_id, caller.get())

    def amend(self, kind: type[Record], record_id: str, request: AmendmentRequest) -> None:
        decided = dict(act(request.reason))

        def apply(record: Any) -> None:
            given = request.model_dump(exclude={"reason"}, exclude_none=True)
            made = [
                Amendment.model_validate(decided | {"field": name, "was": getattr(record, name), "now": value})
                for name, value in given.items()
                if value != getattr(record, name)
            ]
            if not made:
                raise RefusedError("Nothing would change. Give another sample name, or other notes.")
            if len(record.amendments) + len(made) > limits.AMENDMENTS:
                raise RefusedError(f"A record takes at most {limits.AMENDMENTS} amendments.")
            record.amendments = [*record.amendments, *made]
            for each in made:
                setattr(record, each.field, each.now)

        self._jobs.records.amend(kind, [record_id], apply)
        log.info("%s amended by %s", record_id, caller.get())

    def _resting_on(self, kind: type[Record], record_id: str) -> Iterator[str]:
        for other, field in _RESTING[kind]:
            by_field: dict[str, Any] = (
                {field: record_id} if hasattr(Filter, field) else {"summary": [(field, record_id)]}
            )
            if found := self._jobs.records.summaries(other, Filter(**by_field), 1):
                more = self._jobs.records.count(other, Filter(**by_field)) - 1
                yield found[0].id + f" and {more:,} more" * bool(more)
