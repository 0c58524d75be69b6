"""Records of every kind: saved, fetched and searched in one way."""

import io
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Row, ScalarSelect, Select, bindparam, func, insert, select, update

from fewphoton.errors import NotFoundError, RefusedError
from fewphoton.store.database import Database
from fewphoton.store.tables import contents, records, tags, tickets

Arrays = Mapping[str, NDArray[Any]]
UNFINISHED = ("queued", "running", "waiting")
LOCAL = "local"
caller = ContextVar("caller", default=LOCAL)
"""The name of the token behind the request or work in hand. New records and tickets take it."""
_SEARCHED = ("name", "sample", "notes", "chemical")
_LIFECYCLE = ("id", "kind", "status", "progress", "error", "created_at", "finished_at", "started_by", "parent_id")
_LISTED = [column for column in (*records.c, *contents.c) if column.name in (*_LIFECYCLE, "summary")]
_GET = (
    select(*_LISTED, contents.c.detail, contents.c.arrays)
    .join_from(records, contents)
    .where(records.c.id == bindparam("id"), records.c.kind == bindparam("kind"))
)


def now() -> str:
    return stamp(datetime.now(UTC))


@dataclass(frozen=True, eq=False)
class Record:
    """Lists carry `summary` alone. It is also what filters look at."""

    kind: str
    id: str
    summary: Mapping[str, Any]
    detail: Mapping[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    parent_id: str = ""
    status: str = "queued"
    progress: float = 0.0
    error: str = ""
    created_at: str = field(default_factory=now)
    finished_at: str | None = None
    started_by: str = field(default_factory=caller.get)

    @classmethod
    def new(cls, kind: str, summary: Mapping[str, Any], **rest: Any) -> "Record":
        return cls(kind, f"{kind}-{secrets.token_hex(7)}", summary, **rest)

    @property
    def fields(self) -> dict[str, Any]:
        """All but the arrays, as one mapping."""
        return {**{name: getattr(self, name) for name in _LIFECYCLE}, **self.summary, **self.detail}


@dataclass(frozen=True)
class Filter:
    """Every condition that is given must hold."""

    status: str = ""
    ids: Collection[str] | None = None
    parent_id: str = ""
    monitor_id: str = ""
    verdict: str = ""
    chemical: str = ""
    search: str = ""
    metadata: Sequence[tuple[str, str]] = ()
    since: datetime | None = None
    until: datetime | None = None
    before: str = ""  # a record's id
    after: str = ""
    up_to: str = ""  # like `before`, with that record


@dataclass(frozen=True)
class Ticket:
    """A client's idempotency key, and a digest of the request that carried it."""

    key: str
    request: str
    caller: str = field(default_factory=caller.get)


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, record: Record, ticket: Ticket | None = None) -> None:
        """In one transaction, so that no crash leaves work without the key that a retry looks for."""
        with self._database.writing() as connection:
            add_record(connection, record)
            if ticket:
                connection.execute(insert(tickets), {**asdict(ticket), "record": record.id})

    def record_of(self, ticket: Ticket) -> str:
        """The id of the record that this key has started, if any."""
        with self._database.reading() as connection:
            row = connection.execute(select(tickets).filter_by(caller=ticket.caller, key=ticket.key)).first()
        if row and row.request != ticket.request:
            raise RefusedError(f"This Idempotency-Key started {row.record} with another request. Use a new key.")
        return row.record if row else ""

    def save(self, record: Record) -> None:
        """Replace an unfinished record. A finished one never changes."""
        index, content = _index_row(record), _content_row(record)
        unfinished = update(records).where(records.c.id == record.id, records.c.status.in_(UNFINISHED))
        with self._database.writing() as connection:
            number = connection.execute(unfinished.returning(records.c.number), index).scalar_one()
            connection.execute(update(contents).where(contents.c.record == number), content)

    def fail_unfinished(self, error: str) -> list[str]:
        """Gives their ids. Records that wait for a client's counts are left, as they hold all they need to go on."""
        stopped = records.c.status.in_(("queued", "running"))
        theirs = contents.c.record.in_(select(records.c.number).where(stopped))
        with self._database.writing() as connection:
            connection.execute(update(contents).where(theirs), {"error": error, "finished_at": now()})
            return list(
                connection.scalars(update(records).where(stopped).returning(records.c.id), {"status": "failed"})
            )

    def get(self, kind: str, record_id: str) -> Record:
        with self._database.reading() as connection:
            row = connection.execute(_GET, {"id": record_id, "kind": kind}).first()
        if row is None:
            raise NotFoundError(f"There is no {kind} with the id {record_id!r}. List them to find the right id.")
        return _record(row)

    def page(
        self, kind: str, where: Filter, limit: int, *, oldest_first: bool = False, also: Sequence[str] = ()
    ) -> list[Record]:
        """Without `detail` and `arrays`, unless they are named in `also`."""
        for cursor in filter(None, (where.before, where.after)):
            self.get(kind, cursor)
        query, order = _matching(kind, where, *_LISTED, *(contents.c[name] for name in also))
        query = query.order_by(order if oldest_first else order.desc()).limit(limit)
        with self._database.reading() as connection:
            return [_record(row) for row in connection.execute(query)]

    def values_of(self, field: str, kind: str, where: Filter) -> list[str]:
        """The different texts that matching records have in a field of their summary."""
        query, _ = _matching(kind, where, contents.c.summary[field].as_string())
        with self._database.reading() as connection:
            return sorted(connection.scalars(query.distinct()))

    def metadata_keys(self, kind: str, where: Filter, limit: int) -> list[str]:
        query = select(tags.c.key).where(tags.c.record.in_(_matching(kind, where, records.c.number)[0]))
        with self._database.reading() as connection:
            return sorted(connection.scalars(query.distinct().limit(limit)))


def add_record(connection: Connection, record: Record) -> None:
    number = connection.execute(insert(records).returning(records.c.number), _index_row(record)).scalar_one()
    connection.execute(insert(contents), {"record": number, **_content_row(record)})
    if metadata := record.summary.get("metadata"):
        connection.execute(insert(tags).prefix_with("OR IGNORE"), [{"record": number, **tag} for tag in metadata])


def _matching(kind: str, where: Filter, *columns: Any) -> tuple[Select[*tuple[Any, ...]], ColumnElement[int]]:
    """A query, and the column that puts it in the order of creation."""
    query = select(*columns).join_from(records, contents).where(records.c.kind == kind, *_conditions(where))
    order: ColumnElement[int] = records.c.number
    for key, value in where.metadata:
        tag = tags.alias()
        query = query.join(tag, tag.c.record == records.c.number).where(tag.c.key == key, tag.c.value == value)
        order = tag.c.record  # the same order, but SQLite now walks the matching tags and not every record
    return query, order


def _conditions(where: Filter) -> Iterator[ColumnElement[bool]]:
    for name in ("status", "parent_id", "monitor_id", "verdict"):
        if value := getattr(where, name):
            yield records.c[name] == value
    if where.ids is not None:
        yield records.c.id.in_(where.ids)
    if where.chemical:
        yield records.c.chemical == where.chemical.casefold()
    for word in where.search.casefold().split():
        yield func.instr(records.c.words, word) > 0
    if where.since:
        yield records.c.created_at >= stamp(where.since)
    if where.until:
        yield records.c.created_at < stamp(where.until)
    if where.before:
        yield records.c.number < _number_of(where.before)
    if where.up_to:
        yield records.c.number <= _number_of(where.up_to)
    if where.after:
        yield records.c.number > _number_of(where.after)


def _number_of(record_id: str) -> ScalarSelect[int]:
    other = records.alias()
    return select(other.c.number).where(other.c.id == record_id).scalar_subquery()


def stamp(time: datetime) -> str:
    utc = time.astimezone(UTC) if time.tzinfo else time
    return utc.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def _index_row(record: Record) -> dict[str, str]:
    summary = record.summary
    words = [summary.get(name, "") for name in _SEARCHED] + [tag["value"] for tag in summary.get("metadata", ())]
    return {
        **{name: getattr(record, name) for name in ("id", "kind", "status", "created_at", "parent_id")},
        **{name: summary.get(name, "") for name in ("monitor_id", "verdict")},
        "chemical": summary.get("chemical", "").casefold(),
        "words": " ".join(filter(None, words)).casefold(),
    }


def _content_row(record: Record) -> dict[str, Any]:
    packed = io.BytesIO()
    if record.arrays:
        np.savez_compressed(packed, allow_pickle=False, **record.arrays)
    plain = ("progress", "error", "finished_at", "started_by", "summary", "detail")
    return {**{name: getattr(record, name) for name in plain}, "arrays": packed.getvalue()}


def _record(row: Row[*tuple[Any, ...]]) -> Record:
    values = row._asdict()
    if packed := values.pop("arrays", b""):
        with np.load(io.BytesIO(packed)) as arrays:
            values["arrays"] = dict(arrays)
    return Record(**values)
