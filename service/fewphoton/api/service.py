"""Health, the work in hand, and signing in."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response

from fewphoton.api.common import TheLab
from fewphoton.api.guard import Access, cookie_name
from fewphoton.lab.lab import Lab
from fewphoton.schemas.base import Page
from fewphoton.schemas.service import Health, Session, SignIn, UnfinishedWork
from fewphoton.store import MonitorRecord, Token
from fewphoton.version import VERSION

service = APIRouter(tags=["service"])


@service.get("/health")
async def get_health(lab: TheLab) -> Health:
    """200 when records are served and work can be taken. It needs no token."""
    return await asyncio.to_thread(_health, lab)  # not the routes' threads, which may all be busy


def _health(lab: Lab) -> Health:
    lab.jobs.require_open()
    lab.database.probe()
    lab.jobs.store_again()
    states = {
        "disk": "low" if lab.database.is_low_on_room() else "ok",
        "monitors": "held_up" if any(one.held_up_by for one in lab.jobs.unfinished(MonitorRecord)) else "ok",
        "workers": "fault" if lab.pool.faulty else "ok",
        "device": "fault" if lab.thread.faulty else "ok",
    }
    status = "ok" if set(states.values()) == {"ok"} else "degraded"
    return Health.model_validate(
        {"status": status, "version": VERSION, "free_bytes": lab.database.free_bytes(), **states}
    )


@service.get("/work", response_model=Page[UnfinishedWork])
def list_work(lab: TheLab) -> Any:
    """All that is queued, running or waiting, of every kind, oldest first."""
    return {"items": [{"name": getattr(one, "sample", "")} | dict(one) for one in lab.unfinished()]}


@service.get("/session")
async def get_session(request: Request) -> Session:
    """Who the service takes you for."""
    return _session(request, await _access(request).token_of(request))


@service.post("/session")
async def sign_in(request: Request, response: Response, body: SignIn) -> Session:
    """For a browser: sets a cookie that stands for the token. Programs send the token with each request."""
    token, cookie = await _access(request).sign_in(body.token)
    response.set_cookie(value=cookie, **_cookie(request))
    return _session(request, token)


@service.delete("/session", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    _access(request).sign_out(request)
    response.delete_cookie(**_cookie(request))


def _access(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


def _session(request: Request, token: Token | None) -> Session:
    required = _access(request).required
    return Session(name=token.name if token else "", role=token.role if token else "", tokens_required=required)


def _cookie(request: Request) -> dict[str, Any]:
    secure = request.scope["scheme"] == "https"
    return {"key": cookie_name(request), "httponly": True, "samesite": "strict", "secure": secure}
