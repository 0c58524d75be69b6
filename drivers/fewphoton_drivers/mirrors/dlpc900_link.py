"""The DLPC900's messages, carried in USB HID reports."""

import struct
from contextlib import suppress
from enum import IntEnum

from fewphoton_drivers.errors import DeviceError
from fewphoton_drivers.ports import HidDevice, Ports

VENDOR_ID, PRODUCT_ID = 0x0451, 0xC900
REPORT_BYTES = 64
REPORT_TIME_S = 1e-3  # one USB frame
READ, REPLY_WANTED, FAILED = 0x80, 0x40, 0x20
RECONNECT = "Check its power and USB cable, then run again."
ERRORS = {
    2: "device failure",
    3: "unknown command",
    4: "controller and chip do not match",
    5: "wrong mode",
    6: "bad parameter",
    7: "item absent",
    8: "out of memory",
    9: "bad compression type",
    10: "bit position out of range",
    12: "dark time out of range",
    13: "signal delay out of range",
    14: "exposure out of range",
    15: "pattern number out of range",
    16: "bad pattern definition",
    17: "image address out of range",
}


class Command(IntEnum):
    LAST_ERROR = 0x0100
    IDLE = 0x0201
    VERSIONS = 0x0205
    CHIP = 0x0206
    HARDWARE_STATUS = 0x1A0A
    MAIN_STATUS = 0x1A0C
    DISPLAY_MODE = 0x1A1B
    TRIGGER_OUT_1 = 0x1A1D
    RUN = 0x1A24
    BEGIN_IMAGE = 0x1A2A
    IMAGE_DATA = 0x1A2B
    BEGIN_RIGHT_IMAGE = 0x1A2C
    RIGHT_IMAGE_DATA = 0x1A2D
    INVERT_DATA = 0x1A30
    CONFIGURE_TABLE = 0x1A31
    REORDER_TABLE = 0x1A32
    DEFINE_ENTRY = 0x1A34
    TRIGGER_IN_1 = 0x1A35


def reports(flags: int, sequence: int, command: int, data: bytes) -> list[bytes]:
    """Only the first report has a header. Each begins with the report ID that hidapi wants."""
    message = struct.pack("<BBHH", flags, sequence, len(data) + 2, command) + data
    return [
        b"\0" + message[start : start + REPORT_BYTES].ljust(REPORT_BYTES, b"\0")
        for start in range(0, len(message), REPORT_BYTES)
    ]


class Dlpc900Link:
    def __init__(self, ports: Ports, usb_path: str | None, timeout_s: float) -> None:
        self._ports, self._usb_path, self._timeout_s = ports, usb_path, timeout_s
        self._device: HidDevice | None = None
        self._sequence = 0

    def open(self) -> None:
        try:
            self._device = self._ports.open_hid(VENDOR_ID, PRODUCT_ID, self._usb_path)
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"The DLPC900 could not be opened ({error}).",
                "Check its power and USB cable, and close TI's GUI. On Linux, install the udev rule. "
                "With several boards, set usb_path under [mirrors].",
            ) from error
        self._discard_replies()

    def greet(self, command: Command, size: int) -> bytes:
        """The first read. A port that was just opened may lose one reply."""
        with suppress(DeviceError):
            return self.read(command, size)
        self._discard_replies()
        return self.read(command, size)

    def close(self) -> None:
        device, self._device = self._device, None
        if device is not None:
            with suppress(OSError, ValueError):
                device.close()

    def send(self, command: Command, data: bytes, flags: int = 0) -> None:
        """Without waiting for a reply."""
        self._sequence = (self._sequence + 1) % 256
        try:
            for report in reports(flags, self._sequence, command, data):
                if self._opened().write(report) < len(report):
                    raise OSError("write failed")
        except (OSError, ValueError) as error:
            raise DeviceError(f"The DLPC900 is disconnected ({error}).", RECONNECT) from error

    def write(self, command: Command, data: bytes) -> None:
        self._exchange(REPLY_WANTED, command, data)

    def read(self, command: Command, size: int = 1) -> bytes:
        data = self._exchange(READ | REPLY_WANTED, command, b"")
        if len(data) < size:
            raise DeviceError(f"The DLPC900's reply to {command.name} is garbled.", RECONNECT)
        return data[:size]

    def check(self, what: str, *, failed: bool = False) -> None:
        """Raise if the last command left an error code."""
        code = self.read(Command.LAST_ERROR)[0]
        if code or failed:
            raise DeviceError(
                f"The DLPC900 refused {what}: {ERRORS.get(code, f'error {code}')}.",
                "Check the settings under [mirrors], and power-cycle the board if it persists.",
            )

    def _discard_replies(self) -> None:
        for _ in range(32):
            if not self._report(0.002):
                break

    def _exchange(self, flags: int, command: Command, data: bytes) -> bytes:
        self.send(command, data, flags)
        reply = self._report(self._timeout_s)
        if not reply:
            raise DeviceError(f"The DLPC900 did not reply to {command.name} in {self._timeout_s:g} s.", RECONNECT)
        if len(reply) != REPORT_BYTES or reply[1] != self._sequence:
            raise DeviceError(f"The DLPC900's reply to {command.name} is stale or garbled.", RECONNECT)
        if reply[0] & FAILED:
            if command is Command.LAST_ERROR:
                raise DeviceError("The DLPC900 would not report its error code.", RECONNECT)
            self.check(command.name, failed=True)
        size = int.from_bytes(reply[2:4], "little")
        for _ in range(min(size + 3, 511) // REPORT_BYTES):  # continuation reports, of which no byte is needed
            if not self._report(self._timeout_s):
                raise DeviceError(f"The DLPC900's reply to {command.name} is garbled.", RECONNECT)
        return reply[4 : 4 + size]

    def _report(self, timeout_s: float) -> bytes:
        try:  # to hidapi, a timeout of 0 means for ever
            return bytes(self._opened().read(REPORT_BYTES, max(1, round(timeout_s * 1000))))
        except (OSError, ValueError) as error:
            raise DeviceError(f"The DLPC900 is disconnected ({error}).", RECONNECT) from error

    def _opened(self) -> HidDevice:
        if self._device is None:
            raise OSError("not open")
        return self._device
