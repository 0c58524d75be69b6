"""The service under uvicorn: in the foreground, or on a thread of a program that uses it."""

import asyncio
import gc
import logging
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from fewphoton.api.app import create_app
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.jobs.lifecycle import log
from fewphoton.lab.lab import Lab
from fewphoton.settings import Settings
from fewphoton.store import Tokens
from fewphoton.terminal import as_one_entry
from fewphoton_drivers.configuration import open_instrument
from fewphoton_drivers.instrument import Instrument

LOG_NAME = "fewphoton.log"


class _Server(uvicorn.Server):
    def __init__(self, lab: Lab, listener: socket.socket, settings: Settings) -> None:
        app, tls = create_app(lab, tokens_required=settings.tokens_required), settings.tls
        config = uvicorn.Config(
            app, log_config=None, log_level="warning", timeout_graceful_shutdown=5, ssl_certfile=tls
        )
        super().__init__(config)
        self.lab, self.listener = lab, listener
        host, port = listener.getsockname()[:2]
        self.url = ("https://" if tls else "http://") + (f"[{host}]:{port}" if ":" in host else f"{host}:{port}")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self.lab.stop)
        await super().shutdown(sockets)


def serve(settings: Settings, on_ready: Callable[[str], object], instrument: Instrument | None = None) -> None:
    """Serve until Ctrl-C or SIGTERM. `on_ready` is given the address."""
    # uvicorn raises the signal again when it has stopped, which by default would skip closing the instrument.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.setswitchinterval(0.001)  # a request takes several turns at the interpreter, each after a run's 5 ms otherwise
    with (
        suppress(KeyboardInterrupt),
        threadpool_limits(1),
        _logging(settings.data_dir),
        _prepared(settings, instrument) as server,
    ):
        log.info("Serving at %s", server.url)
        gc.freeze()  # or each full collection stalls every request while it walks the imported libraries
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
    if settings.is_plain_text:
        raise RefusedError(
            "Tokens would cross the network as plain text. Give --tls with a certificate, or --external-tls if a "
            "proxy or a tunnel encrypts for the service."
        )
    if settings.tls:
        _check_certificate(settings.tls)
    if instrument is None and settings.config:
        instrument = open_instrument(settings.config)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise ConflictError(f"Cannot listen on port {settings.port}: {error.strerror}. Choose another.") from None
    with listener, Lab(settings, instrument) as lab:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a small reply waits 40 ms for an ACK
        if settings.tokens_required and not Tokens(lab.database).all():
            raise RefusedError(
                "Serving the network takes tokens, and there is none. Make one with "
                f'`fewphoton token create NAME --role operator --data-dir "{settings.data_dir}"`.'
            )
        if instrument:
            lab.thread.lane.submit(lab.thread.try_devices)
        if settings.demo:
            lab.prepare_demo()
        yield _Server(lab, listener, settings)


def _check_certificate(path: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path, password=b"")  # nobody is there to be asked
    except OSError as error:
        needed = "one PEM file with the certificate and its private key, under no password"
        raise RefusedError(f"{path} will not do for TLS ({error.strerror}). Give {needed}.") from None


@contextmanager
def _logging(folder: Path) -> Iterator[None]:
    """All goes to a file of bounded size. The console only gets warnings, since a paused one would stall the work."""
    folder.mkdir(parents=True, exist_ok=True)
    file = RotatingFileHandler(folder / LOG_NAME, maxBytes=10**7, backupCount=5, encoding="utf-8", delay=True)
    (console := logging.StreamHandler()).setLevel(logging.WARNING)
    for handler in (file, console):
        handler.setFormatter(_Entries("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[file, console])
    logging.raiseExceptions = False  # on a full disk, every line would bring a traceback
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        for handler in (file, console):
            logging.root.removeHandler(handler)
            with suppress(OSError):  # on a full disk
                handler.close()


class _Entries(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return as_one_entry(super().format(record))
