"""What the routes share: the lab, waiting, and the routes that all long work has."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Depends, Header, Query, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.datastructures import FormData
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel
from pydantic_core import from_json

from fewphoton import limits
from fewphoton.api.listing import Additions, ListQuery, WorkQuery, page_of
from fewphoton.errors import RefusedError
from fewphoton.lab.jobs.lifecycle import Job
from fewphoton.lab.jobs.watching import until
from fewphoton.lab.lab import Lab
from fewphoton.schemas import base
from fewphoton.store import UNFINISHED, Record, Ticket

R = TypeVar("R", bound=Record)
_EVENT_INTERVAL_S = 0.1  # at least
_CANCEL_WAIT_S = 5.0
_ticket: ContextVar[Ticket | None] = ContextVar("ticket", default=None)  # of the request in hand


async def _lab(request: Request) -> Lab:
    lab: Lab = request.app.state.lab
    return lab


TheLab = Annotated[Lab, Depends(_lab)]
ReservationKey = Annotated[str, Header(description="The key of your reservation of the instrument.")]


async def _admit(lab: TheLab, reservation_key: ReservationKey = "") -> Callable[..., Any]:
    return partial(lab.reservations.admit, reservation_key)


Admit = Annotated[Callable[..., Any], Depends(_admit)]
"""Whatever uses or changes the instrument is called through this, which refuses it under another's reservation."""
Wait = Annotated[
    float, Query(ge=0, le=limits.WAIT_S, description="Seconds to hold the reply for, until the work ends.")
]


def _design_id(lab: TheLab, id: str) -> str:
    return lab.designs.id_of(id)


DesignId = Annotated[str, Depends(_design_id)]
"""From the path's `id`, which may be a name."""


def small_table(file: UploadFile, kind: str) -> tuple[str, bytes]:
    """Its name and content."""
    name, content = file.filename or "The file", file.file.read(limits.SAMPLE_LIST_BYTES + 1)
    if len(content) > limits.SAMPLE_LIST_BYTES:
        raise RefusedError(f"{name} is over {limits.SAMPLE_LIST_BYTES // 2**20} MiB, and so is no {kind}.")
    return name, content


def _form_bytes(form: FormData) -> bytes:
    """Each file stands as its digest."""
    fields = []
    for name, value in sorted(form.multi_items(), key=itemgetter(0)):
        if isinstance(value, str):
            fields.append((name, value))
        else:
            fields.append((name, hashlib.file_digest(value.file, "sha256").hexdigest()))  # type: ignore[call-overload]
            value.file.seek(0)
    return json.dumps(fields).encode()


async def _body_of(request: Request) -> bytes:
    """Without what may differ between tries: spacing, the order of fields, and a form's boundary."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        return await run_in_threadpool(_form_bytes, await request.form())
    body = await request.body()
    with suppress(ValueError):  # the route refuses it
        body = json.dumps(from_json(body), sort_keys=True).encode()
    return body


async def _take_ticket(
    request: Request,
    idempotency_key: Annotated[
        str, Header(max_length=limits.NAME_LENGTH, description="A request that repeats a key starts nothing new.")
    ] = "",
) -> None:
    """`?wait` may differ between tries."""
    _ticket.set(None)
    if idempotency_key:
        body = await _body_of(request)
        _ticket.set(Ticket(idempotency_key, hashlib.sha256(request.url.path.encode() + b" " + body).hexdigest()))


def once(lab: Lab, kind: type[Record], start: Callable[[], str]) -> str:
    """The id that `start` gives, or that it gave when this request's Idempotency-Key came before."""
    return lab.jobs.once(kind, _ticket.get(), start)


class Router(APIRouter):
    """Every route that starts long work takes an Idempotency-Key."""

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        if options.get("status_code") == 201:
            options["dependencies"] = [*(options.get("dependencies") or ()), Depends(_take_ticket)]
        super().add_api_route(path, endpoint, **options)


@dataclass(frozen=True)
class Resource(Generic[R]):
    """A kind of long work, as the API shows it."""

    kind: type[R]
    full: type[BaseModel]
    query: type[WorkQuery]
    view: Callable[[Lab, R], BaseModel] | None = None  # where the record's plain fields are not all
    listed: tuple[type[BaseModel], Additions] | None = None  # likewise for its summary
    id_of: Callable[[Lab, str], str] | None = None  # where a name may stand for an id

    def shown(self, lab: Lab, record: R) -> BaseModel:
        return self.view(lab, record) if self.view else self.full.model_validate(dict(record))

    async def reply(self, lab: Lab, record_id: str, wait_s: float = 0) -> Any:
        await lab.jobs.wait(record_id, wait_s)
        return await run_in_threadpool(lambda: self.shown(lab, lab.jobs.get(self.kind, record_id)))

    async def started(self, lab: Lab, wait_s: float, start: Callable[..., Job[R] | str], *arguments: object) -> Any:
        """`start` gives the job, or the id of work that has none. A retry with the same key is not started."""

        def record_id() -> str:
            work = start(*arguments)
            return work if isinstance(work, str) else work.record.id

        return await self.reply(lab, await run_in_threadpool(once, lab, self.kind, record_id), wait_s)

    def router(self) -> APIRouter:
        """With the routes to list, fetch, follow and cancel."""
        kind, name = self.kind, self.kind.KIND
        path = f"/{name}s"
        summary, additions = self.listed or (kind.SUMMARY, None)
        router = Router(tags=[f"{name}s"])

        def listing(lab: TheLab, query: ListQuery) -> dict[str, Any]:
            """Newest first."""
            return page_of(lab, kind, query, additions)

        async def fetch(lab: TheLab, id: str, wait: Wait = 0) -> Any:
            return await self.reply(lab, await run_in_threadpool(self.id_of, lab, id) if self.id_of else id, wait)

        async def cancel(lab: TheLab, id: str) -> Any:
            """Work that has ended stays as it is."""
            await asyncio.to_thread(lab.jobs.cancel, kind, id)  # not the routes' threads, which may all be busy
            return await self.reply(lab, id, _CANCEL_WAIT_S)

        def existing(lab: TheLab, id: str) -> None:
            lab.jobs.get(kind, id)

        async def events(lab: TheLab, id: str) -> AsyncIterator[Any]:
            """Server-sent events: the record whenever it has changed, until the work ends."""
            sent = None
            with lab.jobs.watchers.of(id) as changed:
                while not lab.jobs.closed:
                    record = await run_in_threadpool(lab.jobs.get, kind, id)
                    if (latest := record.plain()) != sent:
                        sent = latest
                        yield await run_in_threadpool(self.shown, lab, record)
                    if record.status not in UNFINISHED:
                        return
                    await lab.jobs.wait(id, _EVENT_INTERVAL_S)
                    await until(changed, None)

        listing.__annotations__["query"] = Annotated[self.query, Query()]
        router.get(path, name=f"list_{name}s", response_model=base.Page[summary])(listing)  # type: ignore[valid-type]
        router.get(path + "/{id}", name=f"get_{name}", response_model=self.full)(fetch)
        router.post(path + "/{id}/cancel", name=f"cancel_{name}", response_model=self.full)(cancel)
        stream: dict[str, Any] = {"response_class": EventSourceResponse, "dependencies": [Depends(existing)]}
        router.get(path + "/{id}/events", name=f"follow_{name}", **stream)(events)
        return router

    def amendable(self, router: APIRouter) -> None:
        async def amend(lab: TheLab, id: str, request: base.AmendmentRequest) -> Any:
            """Change the sample's name or the notes. The record keeps what they were, with who, when and why."""
            await run_in_threadpool(lab.catalogue.amend, self.kind, id, request)
            return await self.reply(lab, id)

        name = self.kind.KIND
        router.post(f"/{name}s/{{id}}/amendments", name=f"amend_{name}", response_model=self.full)(amend)
