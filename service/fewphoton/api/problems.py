"""Every error leaves as an RFC 9457 problem document."""

import errno
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from fewphoton.errors import BusyError, ConflictError, NotFoundError, UnavailableError, UnusableError
from fewphoton.lab.jobs.lifecycle import EXPLAINED
from fewphoton.schemas.base import FieldProblem, Problem
from fewphoton_drivers.errors import DeviceError

MEDIA_TYPE = "application/problem+json"
_STATUSES = {NotFoundError: 404, ConflictError: 409, BusyError: 429, UnavailableError: 503, DeviceError: 503}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_BOUNDS = {
    "greater_than": "must be more than",
    "greater_than_equal": "must be at least",
    "less_than": "must be less than",
    "less_than_equal": "must be at most",
}
_WORDINGS = {
    "extra_forbidden": "is not a field of this request. Check its spelling at /docs",
    "missing": "is needed",
    "int_from_float": "must be a whole number",
    "too_short": "has too few items: it needs {min_length}",
    "too_long": "must have at most {max_length:,} items",
}
_ROUTING = {
    404: "Nothing is at {path}. /docs lists what there is.",
    405: "{path} does not take {method}. /docs lists what it takes.",
}


def answer_with_problems(app: FastAPI) -> None:
    for kind in (*EXPLAINED, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, UnusableError):
        return problem(422, str(error), fields=[FieldProblem(field="only_usable", problem="keeps these spectra out")])
    if isinstance(error, EXPLAINED):
        return problem(next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422), str(error))
    if isinstance(error, RequestValidationError):
        wrong = field_problems(error.errors())
        return problem(422, in_words(wrong), fields=[one for one in wrong if one.field])
    if any(isinstance(one, OSError) and one.errno in _NO_ROOM for one in (error, error.__cause__)):
        return problem(503, "The disk for the service's temporary files is full. Make room, then try again.")
    if isinstance(error, HTTPException):
        routing = _ROUTING.get(error.status_code, "").format(path=request.url.path, method=request.method)
        return problem(error.status_code, routing or error.detail, error.headers)
    return problem(500, "The service met a fault of its own. Its log has the details.")


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, fields: Sequence[FieldProblem] = ()
) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=_printable(detail), fields=list(fields))
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def field_problems(errors: Sequence[Mapping[str, Any]], skip: int = 1) -> list[FieldProblem]:
    """From the first few of pydantic's errors. `skip` leaves out the part of the request, such as its body."""
    return [_field_problem(error, error["loc"][skip:]) for error in errors[:5]]


def in_words(problems: Sequence[FieldProblem]) -> str:
    limit = ("" if one.limit is None else f" {one.limit:.12g}" for one in problems)
    return " ".join(
        f"{one.field}{' ' * one.problem[:1].isalpha()}{one.problem}{next(limit)}.".lstrip(": ") for one in problems
    )


def _field_problem(error: Mapping[str, Any], place: Sequence[int | str]) -> FieldProblem:
    kind, about = error["type"], error.get("ctx", {})
    field = _printable("".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip("."))
    if kind == "json_invalid":
        return FieldProblem(field="", problem=f"The body is not valid JSON: {about['error']} at character {place[-1]}")
    if error["loc"] == ("body",) and not isinstance(error.get("input"), dict):
        return FieldProblem(
            field="", problem="Send the body as a JSON object, with the header Content-Type: application/json"
        )
    if kind in _BOUNDS:
        return FieldProblem(field=field, problem=_BOUNDS[kind], limit=next(iter(about.values())))
    message = error["msg"].removeprefix("Value error, ")
    if kind in _WORDINGS:
        return FieldProblem(field=field, problem=_WORDINGS[kind].format_map(about))
    stated, count = re.subn(r"^\w+ should\b", "must", message)
    return FieldProblem(field=field, problem=_printable(stated if count else f": {message}"))


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
