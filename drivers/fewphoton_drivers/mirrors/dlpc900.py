"""TI's DLPC900 (LightCrafter 6500 and 9000) in on-the-fly mode.

Each mask is one entry of the pattern table, uploaded once. A list retimes the entries it uses and reorders the table.
"""

import struct
from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fewphoton_drivers.devices import CuedMirrors, DeviceLimits, MirrorSettings, Schedule
from fewphoton_drivers.errors import DeviceError
from fewphoton_drivers.instrument import Checkpoint, carry_on
from fewphoton_drivers.mirrors.dlpc900_link import REPORT_BYTES, REPORT_TIME_S, Command, Dlpc900Link
from fewphoton_drivers.mirrors.rle import PLANES, ImageEncoder
from fewphoton_drivers.ports import Ports

CHIP_CODES = {"DLP6500": 1, "DLP9000": 2}
CAPACITY = 400
MAX_REORDERED = 250  # what one 512-byte message holds
CHUNK_BYTES = 504
VIDEO_MODE, ON_THE_FLY_MODE = 0, 3
STOP, START = b"\x00", b"\x02"
IMAGE_COMMANDS = [(Command.BEGIN_IMAGE, Command.IMAGE_DATA), (Command.BEGIN_RIGHT_IMAGE, Command.RIGHT_IMAGE_DATA)]
COMMAND_TIME_S = 2 * REPORT_TIME_S
TRIGGER_IN_DELAY_US = 105  # the least that it takes
# The pattern before one that waits ends in this much black. TI does not say whether that shortens it or follows it.
BLACK_US = 105
INITIALISED, SECOND_CONTROLLER_READY = 0x01, 0x10
Timing = tuple[int, int, bool]  # exposure, dark time, and whether it waits for the trigger input


class Dlpc900Settings(MirrorSettings):
    chip: Literal["DLP6500", "DLP9000"] = "DLP6500"
    usb_path: str | None = None
    reorder: bool = True  # needs firmware 5; without it, each list uploads its own masks
    dark_us: int = Field(105, ge=105, le=100_000)
    min_exposure_us: int = Field(105, ge=105, le=100_000)
    trigger_in_us: int = Field(150, ge=TRIGGER_IN_DELAY_US + 5, le=10_000)
    timeout_s: float = Field(3.0, gt=0, le=60)  # the board unpacks an image before it replies

    @property
    def size(self) -> tuple[int, int]:
        return (1920, 1080) if self.chip == "DLP6500" else (2560, 1600)


def table_entry(index: int, exposure_us: int, dark_us: int, waits: bool = False) -> bytes:
    """One bit deep, cleared after the exposure, on the red LED output."""
    image, plane = divmod(index, PLANES)
    timing = exposure_us.to_bytes(3, "little") + bytes([0x11 | waits << 7]) + dark_us.to_bytes(3, "little")
    return struct.pack("<H7sxH", index, timing, plane << 11 | image)


class Dlpc900(CuedMirrors):
    Settings = Dlpc900Settings
    mask_capacity = CAPACITY

    def __init__(self, settings: Dlpc900Settings, ports: Ports, channel_map: NDArray[np.int16]) -> None:
        self._settings = settings
        self._link = Dlpc900Link(ports, settings.usb_path, settings.timeout_s)
        self._encoders = [ImageEncoder(half) for half in np.hsplit(channel_map, CHIP_CODES[settings.chip])]
        self._states = np.zeros((0, 0), np.bool_)
        self._timings: list[Timing] = []  # of each entry on the board
        chunks = sum(encoder.size_bytes / CHUNK_BYTES for encoder in self._encoders)
        image_s = chunks * 512 / REPORT_BYTES * REPORT_TIME_S + 2 * COMMAND_TIME_S * len(self._encoders)
        reorder = settings.reorder
        self.reload_time_s = CAPACITY * COMMAND_TIME_S + -(-CAPACITY // PLANES) * image_s if reorder else 0.0
        self.limits = DeviceLimits(
            shared_dwell=False,
            max_list_length=MAX_REORDERED if reorder else PLANES,
            list_time_s=5 * COMMAND_TIME_S + (REPORT_TIME_S if reorder else image_s),
            entry_time_s=COMMAND_TIME_S,
        )

    def open(self) -> None:
        self._link.open()

    def initialise(self) -> str:
        link, chip = self._link, self._settings.chip
        patch, minor, major = struct.unpack("<HBB", link.greet(Command.VERSIONS, 4))
        if link.read(Command.CHIP)[0] != CHIP_CODES[chip]:
            raise DeviceError(f"The DLPC900 does not drive a {chip}.", "Correct chip under [mirrors].")
        if self._settings.reorder and major < 5:
            raise DeviceError(
                f"The DLPC900's firmware {major}.{minor} cannot reorder its patterns.",
                "Update it to 5.0 or later, or set reorder = false under [mirrors].",
            )
        if (status := link.read(Command.HARDWARE_STATUS)[0]) & 0b111 != INITIALISED:
            raise DeviceError(f"The DLPC900 reports a hardware fault (status {status:#04x}).", "Power-cycle it.")
        self._require_both_halves(status)
        if link.read(Command.DISPLAY_MODE)[0] != VIDEO_MODE:
            link.write(Command.RUN, STOP)  # changing the mode while it runs can hang the board
        link.write(Command.IDLE, b"\x00")
        link.write(Command.DISPLAY_MODE, bytes([ON_THE_FLY_MODE]))
        link.write(Command.RUN, STOP)
        link.write(Command.TRIGGER_OUT_1, struct.pack("<Bhh", 0, 0, 0))
        link.write(Command.TRIGGER_IN_1, struct.pack("<HB", TRIGGER_IN_DELAY_US, 0))
        link.write(Command.INVERT_DATA, b"\x00")
        if link.read(Command.MAIN_STATUS)[0] & 1:
            raise DeviceError("The DLPC900's mirrors are parked.", "Wake the board from standby, or power-cycle it.")
        return f"DLPC900 with a {chip}, firmware {major}.{minor}.{patch}"

    def upload(self, states: NDArray[np.bool_], checkpoint: Checkpoint) -> None:
        self._states = states
        if self._settings.reorder:
            timing = (self._settings.min_exposure_us, self._settings.dark_us, False)
            self._store(states, [timing] * len(states), checkpoint)

    def playable(self, mask: NDArray[np.int64], gate_us: NDArray[np.int64]) -> int:
        """A table entry has one timing, so a sequence ends before a mask returns with another."""
        first_gate_us: dict[int, int] = {}
        for place, (index, gate) in enumerate(zip(mask.tolist(), gate_us.tolist(), strict=True)):
            if self._settings.reorder and first_gate_us.setdefault(index, gate) != gate:
                return place
        return len(mask)

    def cued(self, mask: NDArray[np.int64], lit_us: NDArray[np.int64]) -> Schedule:
        """It goes dark while it waits, so each exposure covers the longest use of its mask."""
        settings, longest_us = self._settings, np.zeros(CAPACITY, np.int64)
        np.maximum.at(longest_us, mask, lit_us)
        exposure_us = np.maximum(longest_us[mask] + BLACK_US, settings.min_exposure_us)
        period_us = settings.trigger_in_us + exposure_us + settings.dark_us + BLACK_US
        return Schedule(mask, settings.settle_us, lit_us, exposure_us, period_us, cued=True)

    def prepare(self, schedule: Schedule) -> None:
        order, waits = schedule.mask.tolist(), schedule.cued
        dark_us = np.where(waits, self._settings.dark_us, schedule.period_us - schedule.exposure_us)
        timings = [(*each, waits) for each in zip(schedule.exposure_us.tolist(), dark_us.tolist(), strict=True)]
        if not self._settings.reorder:
            self._store(self._states[order], timings, carry_on)
            return
        changed: dict[int, Timing] = {}
        if not waits:  # an entry that waits blackens the one before it in the table, wherever that is played
            changed = {index: (*old[:2], False) for index, old in enumerate(self._timings) if old[2]}
        changed |= {index: new for index, new in zip(order, timings, strict=True) if self._timings[index] != new}
        for index, timing in changed.items():
            self._link.write(Command.DEFINE_ENTRY, table_entry(index, *timing))
            self._timings[index] = timing
        if changed:
            self._configure()
        # TI's own library asks for no reply to this command, as to an image's data.
        self._link.send(Command.REORDER_TABLE, struct.pack(f"<HI{len(order)}H", len(order), len(order), *order))
        self._link.check("the order of its masks")

    def start(self) -> None:
        self._link.write(Command.RUN, START)

    def finish(self) -> None:
        status = self._link.read(Command.HARDWARE_STATUS)[0]
        self._link.write(Command.RUN, STOP)
        if status & 0xC0:
            raise DeviceError(f"The DLPC900 aborted its sequence (status {status:#04x}).", "Power-cycle it.")
        self._require_both_halves(status)

    def close(self) -> None:
        with suppress(DeviceError):
            self._link.send(Command.RUN, STOP)
        self._link.close()

    def _require_both_halves(self, status: int) -> None:
        if len(self._encoders) > 1 and not status & SECOND_CONTROLLER_READY:
            raise DeviceError("The controller of the DLP9000's right half is not ready.", "Power-cycle the board.")

    def _store(self, states: NDArray[np.bool_], timings: list[Timing], checkpoint: Checkpoint) -> None:
        self._timings = timings
        for index, timing in enumerate(timings):
            self._link.write(Command.DEFINE_ENTRY, table_entry(index, *timing))
        self._configure()
        for first in reversed(range(0, len(states), PLANES)):
            checkpoint()  # not within an image, whose rest the board would go on expecting
            for encoder, (begin, more) in zip(self._encoders, IMAGE_COMMANDS, strict=False):
                image = encoder.encode(states[first : first + PLANES])
                self._link.write(begin, struct.pack("<HI", first // PLANES, len(image)))
                for start in range(0, len(image), CHUNK_BYTES):
                    chunk = image[start : start + CHUNK_BYTES]
                    self._link.send(more, struct.pack("<H", len(chunk)) + chunk)
                self._link.check("an image")
        self._configure()

    def _configure(self) -> None:
        entries = len(self._timings)
        self._link.write(Command.CONFIGURE_TABLE, struct.pack("<HI", entries, entries))
