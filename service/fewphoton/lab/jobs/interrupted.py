"""The work that a killed service left unfinished, brought up to date with what it had stored."""

from collections.abc import Iterator
from contextlib import suppress

from fewphoton.errors import NotFoundError
from fewphoton.store import (
    LONG_WORK,
    NO_LIMIT,
    UNFINISHED,
    Database,
    Filter,
    MapRecord,
    MapStore,
    MonitorRecord,
    Record,
    Records,
    RunRecord,
)

INTERRUPTED = "Interrupted: the service stopped before this work ended. Start it again."


def interrupted(database: Database) -> Iterator[Record]:
    """As failed. What waits for a client's counts is left, as it holds all that it needs to go on."""
    records = Records(database)
    for kind in LONG_WORK:
        for record in records.page(kind, Filter(status="queued"), NO_LIMIT, arrays=True):
            if isinstance(record, MonitorRecord):
                record = _with_later_runs(record, records)
            elif isinstance(record, MapRecord) and not record.counts_of:
                record.trips, record.exposure_s, record.photons = MapStore(database).totals(record.id)
            yield record.ended("failed", INTERRUPTED)


def _with_later_runs(monitor: MonitorRecord, records: Records) -> MonitorRecord:
    with suppress(NotFoundError):  # in an archive, its last run is not there
        for run in records.page(
            RunRecord, Filter(series_id=monitor.id, after=monitor.last_run_id), NO_LIMIT, oldest_first=True
        ):
            monitor = monitor.with_run(run.ended("failed") if run.status in UNFINISHED else run)
    return monitor
