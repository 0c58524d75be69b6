"""Records of every kind: saved, fetched and searched in one way."""

import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, ScalarSelect, Select, bindparam, func, insert, select, update

from fewphoton.errors import NotFoundError, RefusedError
from fewphoton.schemas.base import Stored
from fewphoton.store.database import Database
from fewphoton.store.record import LIFECYCLE, UNFINISHED, Parts, Record, caller, now, stamp
from fewphoton.store.tables import contents, records, tags, tickets

_SEARCHED = ("name", "sample", "notes", "chemical", "expect")
R = TypeVar("R", bound=Record)
_LISTED = [column for column in (*records.c, *contents.c) if column.name in (*LIFECYCLE, "summary")]
_GET = (
    select(*_LISTED, contents.c.detail, contents.c.arrays)
    .join_from(records, contents)
    .where(records.c.id == bindparam("id"), records.c.kind == bindparam("kind"))
)


@dataclass(frozen=True)
class Filter:
    """Every condition that is given must hold."""

    status: str = ""
    ids: Collection[str] | None = None
    parent_id: str = ""
    monitor_id: str = ""
    verdict: str = ""
    outcome: str = ""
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
        index, content = _rows(record)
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

    def get(self, kind: type[R], record_id: str) -> R:
        with self._database.reading() as connection:
            row = connection.execute(_GET, {"id": record_id, "kind": kind.KIND}).first()
        if row is None:
            raise NotFoundError(f"There is no {kind.KIND} with the id {record_id!r}. List them to find the right id.")
        return kind.from_parts(_parts(row))

    def summaries(self, kind: type[Record], where: Filter, limit: int, *, oldest_first: bool = False) -> list[Stored]:
        """As the kind's `SUMMARY`."""
        found = self._page(kind, where, limit, oldest_first)
        return [kind.SUMMARY.model_validate(parts.lifecycle | parts.summary) for parts in found]

    def page(
        self, kind: type[R], where: Filter, limit: int, *, oldest_first: bool = False, arrays: bool = False
    ) -> list[R]:
        """Their arrays are left empty unless they are asked for."""
        found = self._page(kind, where, limit, oldest_first, contents.c.detail, *[contents.c.arrays] * arrays)
        return [kind.from_parts(parts) for parts in found]

    def _page(self, kind: type[Record], where: Filter, limit: int, oldest_first: bool, *also: Any) -> list[Parts]:
        for cursor in filter(None, (where.before, where.after)):
            self.get(kind, cursor)
        query, order = _matching(kind, where, *_LISTED, *also)
        query = query.order_by(order if oldest_first else order.desc()).limit(limit)
        with self._database.reading() as connection:
            return [_parts(row) for row in connection.execute(query)]

    def values_of(self, field: str, kind: type[Record], where: Filter) -> list[str]:
        """The different texts that matching records have in a field of their summary."""
        query, _ = _matching(kind, where, contents.c.summary[field].as_string())
        with self._database.reading() as connection:
            return sorted(connection.scalars(query.distinct()))

    def metadata_keys(self, kind: type[Record], where: Filter, limit: int) -> list[str]:
        query = select(tags.c.key).where(tags.c.record.in_(_matching(kind, where, records.c.number)[0]))
        with self._database.reading() as connection:
            return sorted(connection.scalars(query.distinct().limit(limit)))


def add_record(connection: Connection, record: Record) -> None:
    index, content = _rows(record)
    number = connection.execute(insert(records).returning(records.c.number), index).scalar_one()
    connection.execute(insert(contents), {"record": number, **content})
    if metadata := content["summary"].get("metadata"):
        connection.execute(insert(tags).prefix_with("OR IGNORE"), [{"record": number, **tag} for tag in metadata])


def _matching(kind: type[Record], where: Filter, *columns: Any) -> tuple[Select[*tuple[Any, ...]], ColumnElement[int]]:
    """A query, and the column that puts it in the order of creation."""
    query = select(*columns).join_from(records, contents).where(records.c.kind == kind.KIND, *_conditions(where))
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
    if where.outcome:
        yield contents.c.summary["outcome"].as_string() == where.outcome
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


def _rows(record: Record) -> tuple[dict[str, str], dict[str, Any]]:
    """For the tables `records` and `contents`."""
    lifecycle, summary, detail, arrays = record.parts()
    words = [summary.get(name, "") for name in _SEARCHED] + [tag["value"] for tag in summary.get("metadata", ())]
    words += [part["chemical"] for part in summary.get("components", ()) if part["chemical"] not in words]
    index = {
        "kind": record.KIND,
        **{name: lifecycle.pop(name) for name in ("id", "status", "created_at", "parent_id")},
        **{name: summary.get(name, "") for name in ("monitor_id", "verdict")},
        "chemical": summary.get("chemical", "").casefold(),
        "words": " ".join(filter(None, words)).casefold(),
    }
    packed = io.BytesIO()
    if arrays:
        np.savez_compressed(packed, allow_pickle=False, **arrays)
    return index, {**lifecycle, "summary": summary, "detail": detail, "arrays": packed.getvalue()}


def _parts(row: Row[*tuple[Any, ...]]) -> Parts:
    values, arrays = row._asdict(), {}
    if packed := values.pop("arrays", b""):
        with np.load(io.BytesIO(packed)) as file:
            arrays = dict(file)
    summary, detail = values.pop("summary"), values.pop("detail", {})
    return Parts(values, summary, detail, arrays)
