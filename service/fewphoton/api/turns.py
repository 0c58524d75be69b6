"""No one route may take all the threads, and a request whose client has gone is not worked on."""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import AsyncIterator

from fastapi import HTTPException, Request

from fewphoton.api.common import TheLab

AT_ONCE = 3


class Turns:
    """A dependency of every route. Those that are coroutines wait with no thread, and so take no turn."""

    def __init__(self) -> None:
        self._of_route: dict[object, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(AT_ONCE))

    async def take(self, request: Request, lab: TheLab) -> AsyncIterator[None]:
        route = request.scope["endpoint"]
        if inspect.iscoroutinefunction(route) or inspect.isasyncgenfunction(route):
            yield
            return
        must_wait = self._of_route[route].locked()
        async with self._of_route[route]:
            if must_wait:
                lab.jobs.require_open()
                if await request.is_disconnected():
                    raise HTTPException(408, "The client has gone.")
            yield
