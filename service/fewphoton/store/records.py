"""Records of every kind: saved, fetched and searched in one way."""

import io
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from fewphoton.errors import ConflictError, NotFoundError, RefusedError
from fewphoton.schemas.base import Stored
from fewphoton.store import compact
from fewphoton.store.database import Database
from fewphoton.store.filters import Filter, index_of, matching
from fewphoton.store.record import LIFECYCLE, UNFINISHED, Parts, Record, caller
from fewphoton.store.tables import contents, members, records, spectra, tags, tickets

NO_LIMIT = 10**9  # of a page
_DELETABLE = ("library-", "model-", "design-")
R = TypeVar("R", bound=Record)
_LISTED = [
    column for column in (*records.c, *contents.c) if column.name in (*LIFECYCLE, "series_id", "summary", "packed")
]
_GET_WORDS = (
    select(*_LISTED, contents.c.detail)
    .join_from(records, contents)
    .where(records.c.id == bindparam("id"), records.c.kind == bindparam("kind"))
)
_GET = _GET_WORDS.add_columns(contents.c.arrays)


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
            source = select(records.c.number).where(records.c.id == record.parent_id)
            if record.parent_id.startswith(_DELETABLE) and not connection.scalar(source):
                raise NotFoundError(f"{record.parent_id} has been deleted.")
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
        """Replace an unfinished record. What a finished one measured never changes."""
        unfinished = update(records).where(records.c.id == record.id, records.c.status.in_(UNFINISHED))
        with self._database.writing() as connection:
            index, content = _rows(connection, record)
            number = connection.execute(unfinished.returning(records.c.number), index).scalar_one()
            connection.execute(update(contents).where(contents.c.record == number), content)

    def amend(self, kind: type[R], ids: Sequence[str], change: Callable[[R], object]) -> list[R]:
        """Have `change` alter what people have said of ended records, all in one transaction. It sees no arrays."""
        with self._database.writing() as connection:
            found = [self._stored(connection, kind, each, _GET_WORDS) for each in ids]
            for record in found:
                if record.status in UNFINISHED:
                    raise ConflictError(f"{record.id} has not ended yet. Wait for it, or cancel it.")
                change(record)
                index, content = _rows(connection, record)
                changing = update(records).where(records.c.id == record.id).returning(records.c.number)
                words = {name: content[name] for name in ("summary", "detail", "packed")}
                connection.execute(
                    update(contents).where(contents.c.record == connection.scalar(changing, index)), words
                )
        return found

    def delete(self, record_id: str, require_unused: Callable[[], None]) -> None:
        """`require_unused` is called when nothing can be added any more."""
        number = select(records.c.number).where(records.c.id == record_id).scalar_subquery()
        with self._database.writing() as connection:
            require_unused()
            own = connection.scalars(delete(members).filter_by(library=record_id).returning(members.c.spectrum))
            delete_unused_spectra(connection, own.all())
            connection.execute(delete(tickets).where(tickets.c.record == record_id))
            connection.execute(delete(contents).where(contents.c.record == number))
            connection.execute(delete(records).where(records.c.id == record_id))

    def get(self, kind: type[R], record_id: str) -> R:
        with self._database.reading() as connection:
            return self._stored(connection, kind, record_id, _GET)

    def _stored(self, connection: Connection, kind: type[R], record_id: str, query: Select[*tuple[Any, ...]]) -> R:
        row = connection.execute(query, {"id": record_id, "kind": kind.KIND}).first()
        if row is None:
            raise NotFoundError(f"There is no {kind.KIND} with the id {record_id!r}. List them to find the right id.")
        return kind.from_parts(_parts(row, partial(compact.dictionary_of, connection)))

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
        query, order = matching(kind, where, *_LISTED, *also)
        query = query.order_by(order if oldest_first else order.desc()).limit(limit)
        with self._database.reading() as connection:
            for cursor in filter(None, (where.before, where.after)):
                self._stored(connection, kind, cursor, _GET_WORDS)
            dictionary_of = cache(partial(compact.dictionary_of, connection))
            return [_parts(row, dictionary_of) for row in connection.execute(query)]

    def count(self, kind: type[Record], where: Filter) -> int:
        with self._database.reading() as connection:
            return int(connection.execute(matching(kind, where, func.count())[0]).scalar_one())

    def links(self, field: str, kind: type[Record], where: Filter) -> dict[str, str]:
        """For each matching record, oldest first, the id in its `parent_id` or in a field of its summary."""
        query, order = matching(kind, where, records.c.id, _field(field))
        with self._database.reading() as connection:
            return {row[0]: row[1] for row in connection.execute(query.order_by(order))}

    def values_of(self, field: str, kind: type[Record], where: Filter) -> list[str]:
        """The different texts that matching records have in their `parent_id` or in a field of their summary."""
        query, _ = matching(kind, where, _field(field))
        with self._database.reading() as connection:
            return sorted(filter(None, connection.scalars(query.distinct())))

    def metadata_keys(self, kind: type[Record], where: Filter, limit: int) -> list[str]:
        query = select(tags.c.key).where(tags.c.record.in_(matching(kind, where, records.c.number)[0]))
        with self._database.reading() as connection:
            return sorted(connection.scalars(query.distinct().limit(limit)))


def _field(name: str) -> ColumnElement[str]:
    column: ColumnElement[str] = records.c[name] if name in records.c else contents.c.summary[name].as_string()
    return column


def add_record(connection: Connection, record: Record) -> None:
    index, content = _rows(connection, record)
    number = connection.execute(insert(records).returning(records.c.number), index).scalar_one()
    connection.execute(insert(contents), {"record": number, **content})
    if metadata := getattr(record, "metadata", None):
        connection.execute(insert(tags).prefix_with("OR IGNORE"), [{"record": number, **dict(tag)} for tag in metadata])


def delete_unused_spectra(connection: Connection, numbers: Sequence[int]) -> None:
    """Only among these, since the spectra of a library that is being stored have no members yet."""
    is_used = exists().where(members.c.spectrum == spectra.c.number)
    if numbers:
        unused = delete(spectra).where(spectra.c.number == bindparam("unused"), ~is_used)
        connection.execute(unused, [{"unused": number} for number in numbers])


def _rows(connection: Connection, record: Record) -> tuple[dict[str, str], dict[str, Any]]:
    """For the tables `records` and `contents`."""
    lifecycle, summary, detail, arrays = parts = record.parts()
    index = {
        "kind": record.KIND,
        **{name: lifecycle.pop(name) for name in ("id", "status", "created_at", "parent_id")},
        **index_of(summary),
    }
    if summary.get("monitor_id"):
        return index, lifecycle | compact.columns_of(connection, parts)
    file = io.BytesIO()
    if arrays:
        np.savez_compressed(file, allow_pickle=False, **arrays)
    return index, {**lifecycle, "summary": summary, "detail": detail, "arrays": file.getvalue(), "packed": None}


def _parts(row: Row[*tuple[Any, ...]], dictionary_of: Callable[[str], bytes]) -> Parts:
    values = row._mapping
    lifecycle, content = {name: values[name] for name in LIFECYCLE}, values.get("arrays", b"")
    if row.packed:
        return compact.parts_of(lifecycle, row.packed, content, dictionary_of(row.series_id))
    arrays = {}
    if content:
        with np.load(io.BytesIO(content)) as file:
            arrays = dict(file)
    return Parts(lifecycle, row.summary, values.get("detail", {}), arrays)
