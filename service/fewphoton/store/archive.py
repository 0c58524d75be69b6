"""Moving old runs and maps to a file of their own. It is a database too, with all that they were made with."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from fewphoton.errors import RefusedError, UnavailableError
from fewphoton.store.database import Database
from fewphoton.store.folder import ARCHIVED, file_in, new_copy, records_in
from fewphoton.store.record import UNFINISHED, stamp
from fewphoton.store.room import uri_of, use_spare

NEWEST_OF_A_MONITOR = 1000  # stay while it goes on, since its followers ask for what came after one of them
_RUNS_AT_A_TIME = 200

_CHOOSE = f"""
CREATE TEMP TABLE moved AS
WITH old AS (
    SELECT number, id, kind, series_id FROM live.records
    WHERE kind IN ('run', 'map', 'batch') AND status NOT IN {UNFINISHED} AND created_at < :before
), staying(series_id, from_number) AS MATERIALIZED (
    SELECT id, coalesce((
        SELECT number FROM live.records WHERE kind = 'run' AND series_id = monitor.id
        ORDER BY number DESC LIMIT 1 OFFSET :newest - 1
    ), 0) FROM live.records AS monitor WHERE kind = 'monitor' AND status IN {UNFINISHED}
    UNION ALL
    SELECT id, 0 FROM live.records AS batch WHERE kind = 'batch' AND coalesce((
        SELECT max(status IN {UNFINISHED} OR created_at >= :before) FROM live.records
        WHERE kind = 'run' AND series_id = batch.id
    ), TRUE)
)
SELECT number, id, kind, CASE WHEN kind = 'batch' THEN id WHEN series_id LIKE 'batch-%' THEN series_id END AS batch
FROM old
WHERE NOT EXISTS (SELECT 1 FROM staying WHERE series_id IN (old.series_id, old.id) AND from_number <= old.number)
"""
_FOLLOW_SOURCES = """
CREATE TEMP TABLE copied AS
WITH RECURSIVE needed(id) AS (
    SELECT id FROM moved UNION SELECT id FROM live.records WHERE kind = 'calibration'
    UNION
    SELECT source.value FROM needed JOIN live.records USING (id) JOIN live.contents ON record = number, json_each(
        json_array(parent_id, series_id, json_extract(summary, '$.model_id'), json_extract(summary, '$.library_id'),
        json_extract(detail, '$.counts_of'))
    ) AS source
)
SELECT number, id FROM needed JOIN live.records USING (id)
"""
_NUMBERS, _IDS = "(SELECT number FROM copied)", "(SELECT id FROM copied)"
_COPIED = {
    "alembic_version": "TRUE",
    "shared": "TRUE",
    "records": f"number IN {_NUMBERS}",
    "contents": f"record IN {_NUMBERS}",
    "tags": f"record IN {_NUMBERS}",
    "members": f"library IN {_IDS}",
    "spectra": "number IN (SELECT spectrum FROM main.members)",
    "pieces": f"map IN {_IDS}",
    "pictures": f"map IN {_IDS}",
}
_THESE = "(SELECT value FROM json_each(:ids))"
# Those that have not been amended since they were copied, and whose counts no other map reads.
_REMOVABLE = f"""
SELECT id FROM main.records JOIN main.contents AS now ON now.record = number
JOIN archive.contents AS copy ON copy.record = number
WHERE id IN {_THESE} AND (now.summary, now.detail, now.packed) IS (copy.summary, copy.detail, copy.packed)
AND (kind != 'map' OR NOT EXISTS (
    SELECT 1 FROM main.records AS other JOIN main.contents ON record = other.number
    WHERE other.kind = 'map' AND other.number > records.number AND json_extract(detail, '$.counts_of') = records.id
))
"""
_REMOVE = [
    f"tags WHERE record IN (SELECT number FROM main.records WHERE id IN {_THESE})",
    f"contents WHERE record IN (SELECT number FROM main.records WHERE id IN {_THESE})",
    f"tickets WHERE record IN {_THESE}",
    f"pieces WHERE map IN {_THESE}",
    f"pictures WHERE map IN {_THESE}",
    f"records WHERE id IN {_THESE}",
]
_CAN_SHRINK = "SELECT auto_vacuum AND freelist_count FROM pragma_auto_vacuum, pragma_freelist_count"


class Archived(NamedTuple):
    runs: int
    maps: int
    freed_bytes: int
    shrinks: bool  # false for a file that has not had the room to be written anew


def archive(folder: Path, before: datetime, to: Path, on_copied: Callable[[Path], object]) -> Archived:
    """`to` is a new file, or a folder to put one in. The service may be running. Stopping this loses nothing."""
    source = records_in(folder)
    Database(folder, guest=True).close()  # brings it to today's format
    target = file_in(to, "archive")
    with new_copy(source, target) as copy:
        moved = _copy(copy, source, before)
    on_copied(target)
    use_spare(folder)
    try:
        with closing(sqlite3.connect(uri_of(source, "rw"), timeout=60, isolation_level=None, uri=True)) as live:
            live.execute("ATTACH ? AS archive", [f"{target.resolve().as_uri()}?mode=ro"])
            for pragma in ("foreign_keys=ON", "secure_delete=OFF"):  # overwriting would fill the journal
                live.execute(f"PRAGMA {pragma}")
            size_bytes = _size_bytes(live)
            gone = [each.partition("-")[0] for batch, ids in _portions(moved) for each in _remove(live, batch, ids)]
            shrinks = bool(live.execute("PRAGMA main.auto_vacuum").fetchone()[0])
            return Archived(gone.count("run"), gone.count("map"), max(0, size_bytes - _size_bytes(live)), shrinks)
    except sqlite3.Error as error:
        remedy = "Nothing is lost. Free a few megabytes, and archive again."
        raise UnavailableError(
            f"{target} is whole, but its records could not all be removed: {error}. {remedy}"
        ) from None


def _copy(copy: sqlite3.Connection, source: Path, before: datetime) -> list[tuple[str, str, str | None]]:
    """Gives the id, kind and batch of what is to go. Maps come newest first, so before those whose counts they read."""
    copy.execute("PRAGMA temp_store=MEMORY")  # temporary files may be on the disk that is full
    copy.execute("ATTACH ? AS live", [uri_of(source, "ro")])
    copy.execute("BEGIN")  # one moment of the records
    copy.execute(_CHOOSE, {"before": stamp(before), "newest": NEWEST_OF_A_MONITOR})
    if not (moved := copy.execute("SELECT id, kind, batch FROM moved ORDER BY batch, number DESC").fetchall()):
        raise RefusedError(f"No run or map from before {before:%Y-%m-%d %H:%M} can be archived. Nothing was written.")
    copy.execute(_FOLLOW_SOURCES)
    for (statement,) in copy.execute("SELECT sql FROM live.sqlite_master WHERE sql NOT NULL ORDER BY rowid").fetchall():
        copy.execute(statement)
    for table, which in _COPIED.items():
        copy.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table} WHERE {which}")
    copy.execute("INSERT INTO main.preferences VALUES (?, ?)", [ARCHIVED, json.dumps(stamp(before))])
    copy.execute("COMMIT")
    return moved


def _portions(moved: list[tuple[str, str, str | None]]) -> Iterator[tuple[str | None, list[str]]]:
    """What goes in one transaction: a batch with its runs, a map, or some runs."""
    for batch, rows in groupby(moved, lambda row: row[2]):
        kinds = {record_id: kind for record_id, kind, _ in rows}
        if batch:
            yield batch, list(kinds)
            continue
        runs = [record_id for record_id, kind in kinds.items() if kind == "run"]
        yield from ((None, runs[start : start + _RUNS_AT_A_TIME]) for start in range(0, len(runs), _RUNS_AT_A_TIME))
        yield from ((None, [record_id]) for record_id, kind in kinds.items() if kind == "map")


def _remove(live: sqlite3.Connection, batch: str | None, ids: list[str]) -> list[str]:
    """Gives those that went."""
    live.execute("BEGIN IMMEDIATE")
    started = time.monotonic()
    going = [record_id for (record_id,) in live.execute(_REMOVABLE, {"ids": json.dumps(ids)})]
    if batch:
        runs = live.execute("SELECT count(*) FROM main.records WHERE kind = 'run' AND series_id = ?", [batch])
        going = going if len(going) == len(ids) == runs.fetchone()[0] + 1 else []
    for rows in _REMOVE:
        live.execute(f"DELETE FROM main.{rows}", {"ids": json.dumps(going)})
    live.execute("COMMIT")
    while live.execute(_CAN_SHRINK).fetchone()[0]:
        # A little at a time, as each page that moves goes through the journal.
        live.executescript("PRAGMA main.incremental_vacuum(500); PRAGMA main.wal_checkpoint(PASSIVE)")
        started = _make_way(started)
    _make_way(started)
    return going


def _make_way(since: float) -> float:
    """The service only tries now and then for its turn to write, so it is left as long as was taken."""
    time.sleep(time.monotonic() - since)
    return time.monotonic()


def _size_bytes(live: sqlite3.Connection) -> int:
    return int(live.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0])
