"""Who gets in: no foreign web page, and where tokens are required nobody without one."""

import asyncio
import secrets
import time

from fastapi import Request
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fewphoton.address import API, is_loopback
from fewphoton.api.problems import problem
from fewphoton.errors import UnavailableError
from fewphoton.store import LOCAL, Token, Tokens, caller, digest_of

_OPEN = {f"{API}/{name}" for name in ("health", "openapi.json", "session")}
_SESSIONS = 100  # of one token, so that its holder can sign out nobody else
_RECHECK_S = 0.2
_ANYONE_HERE = Token(LOCAL, "operator")


class Access:
    """A browser's cookie stands for a token without holding it, so signing out leaves nothing of use behind."""

    def __init__(self, tokens: Tokens, *, required: bool) -> None:
        self.required, self._tokens = required, tokens
        self._sessions: dict[str, str] = {}  # from a cookie to its token's digest

    async def token_of(self, request: Request) -> Token | None:
        """Looked up every time, so that a revocation by another process holds at once."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        cookie = request.cookies.get(cookie_name(request), "")
        digest = digest_of(secret) if scheme.lower() == "bearer" else self._sessions.get(cookie)
        token = await asyncio.to_thread(self._tokens.find, digest) if digest else None
        return token or (None if self.required else _ANYONE_HERE)

    async def sign_in(self, secret: str) -> tuple[Token, str]:
        token = await asyncio.to_thread(self._tokens.find, digest_of(secret))
        if token is None:
            raise _unknown("That token is not valid here. Check that it is whole, and has not been revoked.")
        self._sessions[cookie := secrets.token_hex(32)] = digest = digest_of(secret)
        if len(own := [each for each, its in self._sessions.items() if its == digest]) > _SESSIONS:
            del self._sessions[own[0]]
        return token, cookie

    def sign_out(self, request: Request) -> None:
        self._sessions.pop(request.cookies.get(cookie_name(request), ""), None)


def cookie_name(request: Request) -> str:
    """Browsers share a host's cookies between its ports, and one PC may serve two instruments."""
    return f"fewphoton-{request.scope['server'][1]}"


class Guard:
    """It answers before any of the body is read."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            _require_own_page(request)
            if not self._access.required:
                _require_this_machine(request)
            if scope["path"].startswith(API) and scope["path"] not in _OPEN:
                caller.set(_permitted(await self._access.token_of(request), request.method).name)
                if self._access.required and request.method == "GET":
                    return await self._while_permitted(request, receive, send)
        except HTTPException as refusal:
            return await problem(refusal.status_code, refusal.detail, refusal.headers)(scope, receive, send)
        except UnavailableError as error:
            return await problem(503, str(error))(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _while_permitted(self, request: Request, receive: Receive, send: Send) -> None:
        """A reply that was held, or a stream of events, may outlast its token."""
        checked_at, is_stream = time.monotonic(), False

        async def checked(message: Message) -> None:
            nonlocal checked_at, is_stream
            is_start = message["type"] == "http.response.start"
            if (is_start or is_stream) and time.monotonic() - checked_at > _RECHECK_S:
                if await self._access.token_of(request) is None:
                    if is_start:
                        await problem(401, "The token has been revoked, or signed out.")(request.scope, receive, send)
                    else:
                        await send({"type": "http.response.body"})
                    raise _Revoked
                checked_at = time.monotonic()
            if is_start:
                is_stream = Headers(raw=message["headers"]).get("content-type", "").startswith("text/event-stream")
            await send(message)

        try:
            await self._app(request.scope, receive, checked)
        except* _Revoked:
            pass


class _Revoked(Exception):
    """Unwinds a reply that has been ended."""


def _require_own_page(request: Request) -> None:
    """Programs send none of these headers, and a page cannot forge them."""
    headers = request.headers
    foreign = "origin" in headers and headers["origin"].lower().partition("://")[2] != headers.get("host", "?").lower()
    followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    if foreign or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link):
        raise HTTPException(403, "Another site's page may not call this service. A proxy must pass Host on unchanged.")


def _require_this_machine(request: Request) -> None:
    """A foreign site can point its own name at 127.0.0.1, and a proxy brings the whole network here."""
    host = request.headers.get("host", "localhost")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name) or "forwarded" in request.headers or "x-forwarded-for" in request.headers:
        remedy = "For another name or a proxy, start it with --require-tokens."
        raise HTTPException(403, f"Without tokens, the service only answers direct calls to localhost. {remedy}")


def _permitted(token: Token | None, method: str) -> Token:
    if token is None:
        raise _unknown(
            "This service needs a valid token. Sign in, set FEWPHOTON_TOKEN, or send Authorization: Bearer TOKEN. "
            "`fewphoton token create` makes one, on the service's machine."
        )
    if token.role != "operator" and method not in ("GET", "HEAD"):
        raise HTTPException(403, f"The token of {token.name} is read-only. This needs an operator's.")
    return token


def _unknown(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
