"""Every error leaves as an RFC 9457 problem document."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fewphoton import limits
from fewphoton.errors import BusyError, ConflictError, NotFoundError, UnavailableError
from fewphoton.lab.jobs.lifecycle import EXPLAINED
from fewphoton.schemas.base import Problem
from fewphoton_drivers.errors import DeviceError

MEDIA_TYPE = "application/problem+json"
_STATUSES = {NotFoundError: 404, ConflictError: 409, BusyError: 429, UnavailableError: 503, DeviceError: 503}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UPLOADS = ("/libraries", "/imports", "/from-stack")
_ROUTING = {
    404: "Nothing is at {path}. /docs lists what there is.",
    405: "{path} does not take {method}. /docs lists what it takes.",
}


def answer_with_problems(app: FastAPI) -> None:
    for kind in (*EXPLAINED, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _handle)
    app.add_middleware(_BodyLimit)


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, EXPLAINED):
        return problem(next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422), str(error))
    if isinstance(error, RequestValidationError):
        return problem(422, " ".join(map(_in_words, error.errors()[:5])))
    if any(isinstance(one, OSError) and one.errno in _NO_ROOM for one in (error, error.__cause__)):
        return problem(503, "The disk for the service's temporary files is full. Make room, then try again.")
    if isinstance(error, HTTPException):
        routing = _ROUTING.get(error.status_code, "").format(path=request.url.path, method=request.method)
        return problem(error.status_code, routing or error.detail, error.headers)
    return problem(500, "The service met a fault of its own. Its log has the details.")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    printable = detail.encode(errors="replace").decode()
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def _in_words(error: Mapping[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON: {error['ctx']['error']} at character {error['loc'][-1]}."
    if error["loc"] == ("body",) and not isinstance(error.get("input"), dict):
        return "Send the body as a JSON object, with the header Content-Type: application/json."
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"][1:]).lstrip(".")
    if error["type"] == "extra_forbidden":
        return f"{place} is not a field of this request. Check its spelling at /docs."
    message = error["msg"].removeprefix("Value error, ")
    return f"{place}: {message}." if place else f"{message}."


class _BodyLimit:
    """Starlette's own limit answers in plain text, and has one size for uploads and JSON alike."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received, parts, values = Headers(scope=scope), 0, 0, 0
        upload = headers.get("content-type", "").startswith("multipart/") and scope["path"].endswith(_UPLOADS)
        limit = limits.UPLOAD_BYTES if upload else limits.BODY_BYTES

        async def limited() -> Message:
            nonlocal received, parts, values
            if int(headers.get("content-length", 0)) <= limit:
                message = await receive()
                received += len(body := message.get("body", b""))
                if not upload:
                    parts, values = parts + sum(map(body.count, b"[{:")), values + body.count(b",")
                if values > limits.BODY_VALUES:
                    raise HTTPException(413, f"The request has over {limits.BODY_VALUES:,} values. Send it in parts.")
                if parts > limits.BODY_PARTS:
                    raise HTTPException(413, f"The request has over {limits.BODY_PARTS:,} lists, objects and fields.")
                if received <= limit:
                    return message
            raise HTTPException(413, f"The request is larger than {limit // 2**20} MiB. Send it in parts.")

        return await self._app(scope, limited, send)
