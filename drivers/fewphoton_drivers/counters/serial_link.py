"""A serial port on which nothing waits for ever, and no reply is taken for another's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import serial

from fewphoton_drivers.errors import DeviceError
from fewphoton_drivers.ports import Ports

POLL_S = 0.005
ASKED_BUFFER_BYTES = 1 << 24
LINUX_BUFFER_BYTES = 1 << 16  # the least that its serial drivers hold
Reply = TypeVar("Reply")
RECONNECT = "Check its power and cable, and the settings under [counter], then run again."


class SerialLink:
    def __init__(self, name: str, ports: Ports, port: str, timeout_s: float, **options: Any) -> None:
        self._name, self._ports, self._port_name, self._timeout_s = name, ports, port, timeout_s
        self._options = options
        self._port: serial.Serial | None = None
        self.buffer_bytes = LINUX_BUFFER_BYTES  # that can wait unread without a loss

    def open(self) -> None:
        """pyserial asserts DTR and RTS as it opens."""
        # pyserial's rfc2217:// takes no write timeout, and has its socket's.
        write_timeout_s = None if self._port_name.lower().startswith("rfc2217://") else self._timeout_s
        try:
            self._port = self._ports.open_serial(
                self._port_name, timeout=POLL_S, write_timeout=write_timeout_s, **self._options
            )
            if hasattr(self._port, "set_buffer_size"):  # Windows keeps only 4 kB unless asked
                self._port.set_buffer_size(rx_size=ASKED_BUFFER_BYTES)
                self.buffer_bytes = ASKED_BUFFER_BYTES
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"The {self._name}'s port {self._port_name} could not be opened ({error}).",
                "Check the cable and port under [counter], and close other programs that use it.",
            ) from error

    def close(self) -> None:
        port, self._port = self._port, None
        if port is not None:
            with suppress(OSError):
                port.close()

    def greet(self, handshake: Callable[[], Reply]) -> Reply:
        """A port that was just opened may lose one reply, so the first exchange gets a second try."""
        with suppress(DeviceError):
            return handshake()
        return handshake()

    def send(self, text: str) -> None:
        with self._opened() as port:
            port.write(text.encode("ascii"))

    def ask(self, text: str, lines: int, terminator: bytes) -> list[str]:
        """Send, and get exactly this many lines."""
        self.require_silence()
        self.send(text)
        reply, deadline_s = b"", self._ports.clock.now_s() + self._timeout_s
        with self._opened() as port:
            while reply.count(terminator) < lines:
                if (self._ports.clock.now_s() > deadline_s and not port.in_waiting) or len(reply) > 100 * lines:
                    heard = f"only {reply[:40]!r}" if reply else "nothing"
                    raise DeviceError(f"The {self._name} did not reply in time: it sent {heard}.", RECONNECT)
                reply += port.read(max(1, port.in_waiting))
        *replies, rest = reply.split(terminator)
        if rest or len(replies) > lines:
            raise self.garbled(reply)
        return [line.decode("ascii", "replace").strip() for line in replies]

    def read_block(self) -> bytes:
        """Whatever arrives within `POLL_S`."""
        with self._opened() as port:
            return port.read(self.buffer_bytes // 4)

    def drain(self, quiet_s: float) -> bytes:
        """Everything until the device has been quiet for this long."""
        clock, received = self._ports.clock, bytearray()
        start_s = heard_s = clock.now_s()
        while True:
            if block := self.read_block():
                received += block
                heard_s = clock.now_s()
                if heard_s - start_s > self._timeout_s + quiet_s:
                    raise DeviceError(f"The {self._name} does not stop sending.", "Power-cycle it.")
            elif clock.now_s() - heard_s >= quiet_s:
                return bytes(received)

    def require_silence(self) -> None:
        with self._opened() as port:
            if port.in_waiting:
                raise self.garbled(port.read(port.in_waiting))

    def garbled(self, reply: object) -> DeviceError:
        return DeviceError(f"The {self._name} sent a stale or garbled reply ({reply!r:.80}).", RECONNECT)

    @contextmanager
    def _opened(self) -> Iterator[serial.Serial]:
        try:
            if self._port is None:
                raise OSError("not open")
            yield self._port
        except OSError as error:
            raise DeviceError(f"The {self._name} is disconnected ({error}).", RECONNECT) from error
