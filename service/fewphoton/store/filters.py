"""Which records match, and the columns that let that be told quickly."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, Select, func, literal, select

from fewphoton.store.record import Record, stamp
from fewphoton.store.tables import contents, records, tags

_SEARCHED = ("name", "sample", "notes", "chemical", "expect")


@dataclass(frozen=True)
class Filter:
    """Every condition that is given must hold."""

    status: str = ""
    ids: Collection[str] | None = None
    parent_id: str = ""
    series_id: str = ""  # a monitor's or a batch's
    started_by: str = ""
    name: str = ""  # the whole of it, or of a sample's, in any case
    hidden: bool = True  # false leaves those out
    alarm: bool = False
    summary: Sequence[tuple[str, str]] = ()  # fields and their values
    verdict: str = ""
    chemical: str = ""  # named, or a component
    search: str = ""
    metadata: Sequence[tuple[str, str]] = ()
    since: datetime | None = None
    until: datetime | None = None
    before: str = ""  # a record's id
    after: str = ""
    up_to: str = ""  # like `before`, with that record


def folded(name: str) -> str:
    return " ".join(name.casefold().split())


def index_of(summary: dict[str, Any]) -> dict[str, str]:
    """A record's searched columns."""
    found = dict.fromkeys([summary.get("chemical", ""), *(part["chemical"] for part in summary.get("components", ()))])
    words = [summary.get(name, "") for name in _SEARCHED] + [tag["value"] for tag in summary.get("metadata", ())]
    return {
        "series_id": summary.get("monitor_id") or summary.get("batch_id", ""),
        "verdict": summary.get("verdict", ""),
        "chemical": "\n".join(filter(None, found)).casefold(),
        "words": " ".join(filter(None, dict.fromkeys([*words, *found]))).casefold(),
        "name": folded(summary.get("name") or summary.get("sample", "")),
    }


def matching(kind: type[Record], where: Filter, *columns: Any) -> tuple[Select[*tuple[Any, ...]], ColumnElement[int]]:
    """A query, and the column that puts it in the order of creation."""
    query = select(*columns).join_from(records, contents).where(records.c.kind == kind.KIND, *_conditions(where))
    order: ColumnElement[int] = records.c.number
    for key, value in where.metadata:
        tag = tags.alias()
        query = query.join(tag, tag.c.record == records.c.number).where(tag.c.key == key, tag.c.value == value)
        order = tag.c.record  # the same order, but SQLite now walks the matching tags and not every record
    return query, order


def _conditions(where: Filter) -> Iterator[ColumnElement[bool]]:
    for name in ("status", "parent_id", "series_id", "verdict"):
        if value := getattr(where, name):
            yield records.c[name] == value
    for name, value in where.summary:
        yield contents.c.summary[name].as_string() == value
    if where.started_by:
        yield contents.c.started_by == where.started_by
    if where.name:
        yield records.c.name == folded(where.name)
    if not where.hidden:
        yield contents.c.summary["hidden"].as_boolean().is_not(True)
    if where.alarm:
        yield contents.c.summary["alarm"].as_string() != ""
    if where.ids is not None:
        yield records.c.id.in_(where.ids)
    if where.chemical:
        yield func.instr(records.c.words, where.chemical.casefold()) > 0  # an index has these, and rules most out
        yield func.instr(literal("\n") + records.c.chemical + "\n", f"\n{where.chemical.casefold()}\n") > 0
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
