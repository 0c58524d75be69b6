"""pyserial's handler for emulated://NAME, which needs no pseudo-terminal and so works on Windows too."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import serial

from fewphoton_drivers.simulation.bench import OpticalBench
from fewphoton_drivers.simulation.wire import Wire

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

DEVICES: "WeakValueDictionary[str, SerialDevice]" = WeakValueDictionary()
serial.protocol_handler_packages.append(__package__)


class SerialDevice(ABC):
    """The far end of the cable."""

    def __init__(self, bench: OpticalBench) -> None:
        self.bench, self.wire, self.is_open = bench, Wire(bench, "counter"), False
        self.url = f"emulated://{id(self)}"
        DEVICES[self.url] = self
        bench.before_change = self.catch_up

    @abstractmethod
    def receive(self, data: bytes, port: serial.SerialBase) -> None: ...

    @abstractmethod
    def catch_up(self) -> None:
        """Count what the bench has sent since the last call."""


class Serial(serial.SerialBase):
    def open(self) -> None:
        self._device, self._received = DEVICES[str(self.port)], bytearray()
        self._buffer_bytes = 4096
        if self._device.is_open or self._device.bench.is_unplugged("counter"):
            raise serial.SerialException("the port is in use" if self._device.is_open else "no such port")
        self._device.wire.discard_arrived()
        self.is_open = self._device.is_open = True

    def set_buffer_size(self, rx_size: int) -> None:
        """As on Windows."""
        self._buffer_bytes = rx_size

    def close(self) -> None:
        if self.is_open:
            self.is_open = self._device.is_open = False

    @property
    def in_waiting(self) -> int:
        self._check()
        self._device.catch_up()
        while (reply := self._device.wire.take()) is not None:
            self._received += reply[: self._buffer_bytes - len(self._received)]  # a full port drops the rest
        return len(self._received)

    def read(self, size: int = 1, /) -> bytes:
        clock = self._device.bench.clock
        deadline_s = clock.now_s() + (self.timeout or 0)
        while self.in_waiting < size and clock.now_s() < deadline_s:
            self._device.wire.wait(deadline_s - clock.now_s() + 1e-9)
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def write(self, data: "ReadableBuffer", /) -> int:
        self._check()
        message = bytes(data)
        self._device.receive(message, self)
        return len(message)

    def _check(self) -> None:
        if not self.is_open or self._device.bench.is_unplugged("counter"):
            raise serial.SerialException("the device is gone")
