"""Requests, errors and waiting: the client without its vocabulary."""

import json
import os
import re
import secrets
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel

from fewphoton.address import API, RESERVATION_HEADER, URL
from fewphoton.schemas.arrays import AS_LISTS
from fewphoton.schemas.base import Page, Problem, Work
from fewphoton.schemas.service import UnfinishedWork

M = TypeVar("M", bound=BaseModel)
W = TypeVar("W", bound=Work)
_WATCHED_WAIT_S = 0.1
_WAIT_S = 30.0
_RETRY_PAUSES_S = (0.1, 0.5, 2.0)
_UNREACHED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.UnsupportedProtocol, httpx2.InvalidURL)


class ServiceError(Exception):
    """The service refused a request, could not be reached, or ended a piece of work without finishing it."""

    def __init__(
        self, detail: str, status: int | None = None, record: Work | None = None, fields: Sequence[str] = ()
    ) -> None:
        super().__init__(detail)
        self.status = status
        """The HTTP status of a refusal."""
        self.record = record
        """The work that failed or was cancelled, with whatever it had measured."""
        self.fields = list(fields)
        """The request's fields that were wrong in themselves."""


def new_key() -> dict[str, str]:
    """The header with which a request that starts work can be sent again."""
    return {"Idempotency-Key": secrets.token_hex(16)}


class Connection:
    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        certificate: str | os.PathLike[str] | None = None,
        on_progress: Callable[[Work], object] | None = None,
        as_lists: bool = False,
    ) -> None:
        """The defaults are FEWPHOTON_URL (or else this machine), FEWPHOTON_TOKEN and FEWPHOTON_CERTIFICATE.

        `certificate` is a PEM file to trust, for a service that signed its own. `on_progress` sees work while it is
        waited for. `as_lists` leaves the records' arrays as lists, which spares loading NumPy.
        """
        url = url or os.environ.get("FEWPHOTON_URL") or URL
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self.on_progress = on_progress
        self._reading = AS_LISTS if as_lists else None
        trusted = _trusting(certificate or os.environ.get("FEWPHOTON_CERTIFICATE"))
        if trusted is True and self.url.startswith("http://"):
            trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it trusts nobody, and spares loading the system's list
        # An instrument is on the lab's own network, where a web proxy from the environment would only be in the way.
        self._http = httpx2.Client(timeout=httpx2.Timeout(None, connect=5), trust_env=False, verify=trusted)
        self._always_send("Authorization", os.environ.get("FEWPHOTON_TOKEN") if token is None else token, "Bearer ")
        self._always_send(RESERVATION_HEADER, os.environ.get("FEWPHOTON_RESERVATION"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, body: dict[str, Any] | None = None, **options: Any) -> httpx2.Response:
        """Any call of the API, such as `request("GET", "/health")`. `options` go to httpx2.

        If the connection is lost, a GET or a request with an Idempotency-Key is sent again.
        """
        headers = httpx2.Headers(options.pop("headers", None))
        if body is not None:
            options["content"] = json.dumps(body, default=_plain)
            headers.setdefault("Content-Type", "application/json")
        pauses_s = list(_RETRY_PAUSES_S if method == "GET" or "Idempotency-Key" in headers else ())
        with self._explained():
            while True:
                try:
                    return self._checked(self._http.request(method, self.url + API + path, headers=headers, **options))
                except httpx2.TransportError as error:
                    never_reached = isinstance(error, _UNREACHED) and len(pauses_s) == len(_RETRY_PAUSES_S)
                    if never_reached or not pauses_s:
                        raise
                time.sleep(pauses_s.pop(0))

    def download(self, path: str, to: str | os.PathLike[str], **query: Any) -> Path:
        """Save a reply as the file `to`, or in that folder under the service's name for it. Whole or not at all."""
        with self._explained(), self._http.stream("GET", self.url + API + path, params=_given(query)) as response:
            disposition = self._checked(response).headers.get("content-disposition", "")
            target, named = Path(to), re.search(r'filename="(\w[\w.-]*)"', disposition)
            if named and target.is_dir():
                target = _unused(target / named[1])
            _save(response.iter_bytes(), target)
        return target

    def wait(self, work: W) -> W:
        """Follow work until it is done or needs counts. Ctrl-C cancels it."""
        with self._cancelling(work):
            while work.status in ("queued", "running"):
                if self.on_progress:
                    self.on_progress(work)
                work = self._get(type(work), path_of(work.id), wait=_WATCHED_WAIT_S if self.on_progress else _WAIT_S)
        if self.on_progress:
            self.on_progress(work)
        if work.status in ("failed", "cancelled"):
            raise ServiceError(work.error or f"{work.id} was cancelled.", record=work)
        return work

    def cancel(self, work: W) -> W:
        return self._send(type(work), "POST", path_of(work.id) + "/cancel", {})

    def work(self) -> list[UnfinishedWork]:
        """All that is queued, running or waiting, oldest first."""
        return self._get(Page[UnfinishedWork], "/work").items

    def _always_send(self, header: str, secret: str | None, prefix: str = "") -> None:
        self._http.headers.pop(header, None)
        if secret := (secret or "").strip():
            if not re.fullmatch(r"[!-~]+", secret):  # httpx2 would quote it in its own error
                raise ServiceError("A token or reservation key is one word of ASCII. Copy it again.")
            self._http.headers[header] = prefix + secret

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _UNREACHED as error:
            if "certificate" in str(error).lower():
                remedy = "If the service signed its own, set FEWPHOTON_CERTIFICATE to a copy of it."
                raise ServiceError(f"The certificate of {self.url} is not trusted: {error}. {remedy}") from error
            remedy = "Start one with `fewphoton serve`, or check the address."
            raise ServiceError(f"No service answers at {self.url}. {remedy}") from error
        except httpx2.TransportError as error:
            raise ServiceError(f"The connection to {self.url} was lost. Check that the service is running.") from error

    def _checked(self, response: httpx2.Response) -> httpx2.Response:
        if response.headers.get("content-type") == "application/problem+json":
            problem = Problem.model_validate_json(response.read())
            raise ServiceError(problem.detail, response.status_code, fields=[each.field for each in problem.fields])
        if not response.is_success:
            detail = f"{self.url} answered {response.status_code}, and not as fewphoton does. Check the address."
            raise ServiceError(detail, response.status_code)
        return response

    @contextmanager
    def _cancelling(self, work: Work) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(ServiceError):
                self.cancel(work)
            raise

    def _read(self, reply: type[M], response: httpx2.Response) -> M:
        return reply.model_validate_json(response.content, context=self._reading)

    def _get(self, reply: type[M], path: str, **query: Any) -> M:
        return self._read(reply, self.request("GET", path, params=_given(query)))

    def _send(self, reply: type[M], method: str, path: str, body: dict[str, Any]) -> M:
        return self._read(reply, self.request(method, path, _given(body)))

    def _start(self, reply: type[W], path: str, body: dict[str, Any], wait: bool) -> W:
        work = self._read(reply, self.request("POST", path, _given(body), headers=new_key()))
        return self.wait(work) if wait else work

    def _list(self, summary: type[M], path: str, limit: int, **query: Any) -> list[M]:
        items: list[M] = []
        while len(items) < limit:
            page = self._get(Page[summary], path, limit=min(limit - len(items), 500), **query)  # type: ignore[valid-type]
            items += page.items
            if not page.next_before:
                break
            query["before"] = page.next_before
        return items


def _trusting(certificate: str | os.PathLike[str] | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=certificate) if certificate else True
    except OSError as error:
        raise ServiceError(f"{certificate} cannot be read as a PEM certificate: {error.strerror}.") from None


def path_of(record_id: str) -> str:
    """An id starts with its kind."""
    kind = record_id.partition("-")[0]
    return (
        "/" + quote({"library": "libraries", "batch": "batches"}.get(kind, f"{kind}s"), "") + "/" + quote(record_id, "")
    )


def _save(pieces: Iterator[bytes], target: Path) -> None:
    if target.exists() and not target.is_file():  # such as a pipe, which must not be replaced
        with target.open("wb") as file:
            return file.writelines(pieces)
    partial = target.resolve().with_name(f"fewphoton-{secrets.token_hex(4)}.part")
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
        partial.replace(target.resolve())
    finally:
        partial.unlink(missing_ok=True)


def _unused(path: Path) -> Path:
    """A name that nobody chose must not replace a file."""
    names = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be sent. Give numbers, text, lists or NumPy arrays.")
