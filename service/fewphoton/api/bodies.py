"""The limits on a request's body."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext
from tempfile import SpooledTemporaryFile

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fewphoton import limits

_UPLOADS = ("/libraries", "/imports", "/from-stack", "/files", "/values", "/batches/read")
_PIECE_BYTES = 2**20


class BodyLimit:
    """Starlette's own limit answers in plain text, and has one size for uploads and JSON alike."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._one_large_upload = app, asyncio.Lock()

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

        if not upload:
            return await self._app(scope, limited, send)
        async with aclosing(self._once_whole(limited)) as messages:

            async def replayed() -> Message:
                return await anext(messages, None) or await receive()

            return await self._app(scope, replayed, send)

    async def _once_whole(self, receive: Receive) -> AsyncGenerator[Message, None]:
        """The parser keeps small files in memory, so it gets no refused upload, and one large one at a time."""
        with SpooledTemporaryFile(_PIECE_BYTES) as file:
            while (message := await receive())["type"] == "http.request":
                file.write(message.get("body", b""))
                if not message.get("more_body"):
                    break
            else:
                return
            size = file.tell()
            file.seek(0)
            async with self._one_large_upload if size > limits.BODY_BYTES else nullcontext():
                while file.tell() < size:
                    yield {
                        "type": "http.request",
                        "body": await asyncio.to_thread(file.read, _PIECE_BYTES),
                        "more_body": True,
                    }
                file.close()
                yield {"type": "http.request", "body": b"", "more_body": False}
