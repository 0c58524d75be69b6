"""The service under uvicorn: in the foreground, or on a thread of a program that uses it."""

import asyncio
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from threadpoolctl import threadpool_limits

from fewphoton.api.app import create_app
from fewphoton.errors import ConflictError
from fewphoton.lab.lab import Lab
from fewphoton.settings import Settings
from fewphoton_drivers.configuration import open_instrument
from fewphoton_drivers.instrument import Instrument


class _Server(uvicorn.Server):
    def __init__(self, lab: Lab, listener: socket.socket) -> None:
        super().__init__(uvicorn.Config(create_app(lab), log_level="warning", timeout_graceful_shutdown=5))
        self.lab, self.listener = lab, listener
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Ending the work first stops the mirrors, and answers the requests that wait for it.
        await asyncio.to_thread(self.lab.work.close)
        await super().shutdown(sockets)


def serve(settings: Settings, on_ready: Callable[[str], object], instrument: Instrument | None = None) -> None:
    """Serve until Ctrl-C or SIGTERM. `on_ready` is given the address."""
    # uvicorn raises the signal again when it has stopped, which by default would skip closing the instrument.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), threadpool_limits(1), _prepared(settings, instrument) as server:
        on_ready(server.url)
        server.run([server.listener])


@contextmanager
def running(settings: Settings, instrument: Instrument | None = None) -> Iterator[str]:
    """Serve in the background while the block lasts, and give the address."""
    with threadpool_limits(1), _prepared(settings, instrument) as server:
        thread = threading.Thread(target=server.run, args=([server.listener],), name="service")
        thread.start()
        try:
            yield server.url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def _prepared(settings: Settings, instrument: Instrument | None) -> Iterator[_Server]:
    if instrument is None and settings.config:
        instrument = open_instrument(settings.config)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise ConflictError(f"Cannot listen on port {settings.port}: {error.strerror}. Choose another.") from None
    with listener, Lab(settings, instrument) as lab:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a small reply waits 40 ms for an ACK
        if settings.demo:
            lab.prepare_demo()
        yield _Server(lab, listener)
