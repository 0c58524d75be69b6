"""Requests that wait for a record to change. They hold no thread, and do nothing meanwhile."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Watchers:
    def __init__(self) -> None:
        self._by_record: dict[str, dict[asyncio.Event, asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def of(self, record_id: str) -> Iterator[asyncio.Event]:
        """An event that each change sets. Clear it before reading the record, and none is missed."""
        watching, changed = self._by_record.setdefault(record_id, {}), asyncio.Event()
        watching[changed] = asyncio.get_running_loop()
        try:
            yield changed
        finally:
            del watching[changed]
            if not watching:
                del self._by_record[record_id]

    def tell(self, record_id: str) -> None:
        """From any thread, like `tell_all`."""
        for changed, loop in self._by_record.get(record_id, {}).copy().items():
            if not changed.is_set():
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(changed.set)

    def tell_all(self) -> None:
        for record_id in list(self._by_record):
            self.tell(record_id)


async def until(changed: asyncio.Event, timeout_s: float | None) -> bool:
    """Whether it was set in time. It is left clear."""
    try:
        await asyncio.wait_for(changed.wait(), timeout_s)
    except TimeoutError:
        return False
    changed.clear()
    return True
