"""The filters of lists, and a page of one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import Field

from fewphoton import limits
from fewphoton.errors import NotFoundError
from fewphoton.lab.lab import Lab
from fewphoton.schemas import base
from fewphoton.store import Filter, Record, caller

Additions = Callable[[Lab, Sequence[Any]], list[dict[str, Any]]]
"""For each summary, the fields that are worked out to list it."""


class Search(base.Request):
    search: base.Text = ""
    """Words that must all occur, in any case, in the name, sample, notes, chemical or metadata values."""
    since: base.Time | None = None
    """UTC unless it says otherwise, like `until`."""
    until: base.Time | None = None
    mine: bool = False
    """Only what the caller started."""

    def filter(self, lab: Lab) -> Filter:
        given = self.model_dump(exclude={"limit", "count", "format", "id"}, exclude_none=True)
        if given.get("design_id"):
            with suppress(NotFoundError):  # then nothing matches
                given["design_id"] = lab.designs.id_of(given["design_id"])

        def taken(*names: str) -> str:
            return "".join(given.pop(name, "") for name in names)

        translated: dict[str, Any] = {
            "parent_id": taken("library_id", "model_id", "design_id"),
            "series_id": taken("monitor_id", "batch_id"),
            "name": taken("name", "sample"),
            "started_by": caller.get() * given.pop("mine"),
            "summary": [(name, value) for name in ("outcome", "kind") if (value := taken(name))],
            "metadata": [tuple(pair.split("=", 1)) for pair in given.pop("metadata", ())],
        }
        return Filter(**given, **translated)


class ListQuery(Search):
    limit: int = Field(default=50, ge=1, le=limits.PAGE_ITEMS)
    before: str = ""
    """The `next_before` of the page before."""
    count: bool = False
    """Also give the `total`."""


class WorkQuery(ListQuery):
    status: base.Status | None = None


class ByName(ListQuery):
    name: base.Text = ""
    """The whole of it, in any case."""
    hidden: bool = False
    """Hidden ones too."""


class BySample(base.Request):
    sample: base.Text = ""
    """The whole name, in any case."""


class ByModel(WorkQuery):
    model_id: str = ""


class ByDesign(WorkQuery):
    design_id: str = ""


class OfSamples(ByDesign, BySample):
    pass


def page_of(lab: Lab, kind: type[Record], query: ListQuery, additions: Additions | None = None) -> dict[str, Any]:
    where = query.filter(lab)
    found = lab.jobs.summaries(kind, where, query.limit + 1)
    items: Sequence[Any] = found[: query.limit]
    if additions:
        items = [dict(item) | more for item, more in zip(items, additions(lab, items), strict=True)]
    return {
        "items": items,
        "next_before": found[-2].id if len(found) > query.limit else "",
        "total": lab.jobs.count(kind, replace(where, before="")) if query.count else None,
    }
