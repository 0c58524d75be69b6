"""A DLPC900 as hidapi shows it. It shares no code or constant with the driver."""

import struct
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.simulation.bench import OpticalBench
from fewphoton_drivers.simulation.showing import Playlist
from fewphoton_drivers.simulation.wire import Wire

REPORT_S = 1e-3
ENDLESS_PATTERNS = 10_000
BLACK_US = 105  # at the end of the pattern before one that waits
LONGEST_EXPOSURE_US = 3_000_000
NEVER_ANSWERED = (0x1A2B, 0x1A2D, 0x1A32)
UNKNOWN_COMMAND, WRONG_MODE, BAD_PARAMETER, ITEM_ABSENT, BAD_COMPRESSION, BAD_BIT = 3, 5, 6, 7, 9, 10
BAD_DARK_TIME, BAD_DELAY, BAD_EXPOSURE, BAD_PATTERN_NUMBER, BAD_DEFINITION, BAD_IMAGE_INDEX = range(12, 18)


class RefusalError(Exception):
    """Carries the board's error code."""


class Entry(NamedTuple):
    exposure_us: int
    dark_us: int
    image: int
    plane: int
    waits: bool


def _require(condition: object, code: int) -> None:
    if not condition:
        raise RefusalError(code)


def decode_rows(data: bytes, columns: int, rows: int) -> list[bytes]:
    """Enhanced RLE to rows of three bytes a pixel. Rows that repeat are the same object."""
    row, decoded, place, filled, changed = bytearray(3 * columns), list[bytes](), 0, 0, True
    while True:
        code = data[place : place + 2]
        if code == b"\0\0":  # the optional end of a row
            _require(filled == 0, BAD_PARAMETER)
            place += 2
            continue
        copied, literal = code == b"\0\1", code[0] == 0 and code[1] != 1
        place += 2 if copied else literal
        pixels = data[place] if data[place] < 128 else data[place] & 0x7F | data[place + 1] << 7
        place += 1 if data[place] < 128 else 2
        if copied and pixels == 0:
            _require(len(decoded) == rows and filled == 0 and not any(data[place:]), BAD_PARAMETER)
            return decoded
        _require(filled + pixels <= columns and len(decoded) < rows and (decoded or not copied), BAD_PARAMETER)
        if not copied:
            size = 3 * pixels if literal else 3
            row[3 * filled : 3 * (filled + pixels)] = data[place : place + size] * (1 if literal else pixels)
            place, changed = place + size, True
        filled += pixels
        if filled == columns:
            decoded.append(bytes(row) if changed else decoded[-1])
            filled, changed = 0, False


class EmulatedDlpc900:
    def __init__(self, bench: OpticalBench, size: tuple[int, int]) -> None:
        self.bench, self.wire, self.is_open = bench, Wire(bench, "mirrors"), False
        self.firmware, self.second_controller_ready = 6, True
        self.inverts = True  # as an earlier user left it
        self._controllers = 2 if size[0] == 2560 else 1
        self._columns, self._rows = size[0] // self._controllers, size[1]
        self._writes: dict[int, Callable[[bytes], None]] = {
            0x0201: self._idle,
            0x1A1B: self._select_mode,
            0x1A1D: self._trigger_out,
            0x1A24: self._run,
            0x1A30: self._invert,
            0x1A31: self._configure,
            0x1A32: self._reorder,
            0x1A34: self._define,
            0x1A35: self._trigger_in,
        }
        for side in range(self._controllers):
            self._writes[0x1A2A + 2 * side] = partial(self._begin_image, side)
            self._writes[0x1A2B + 2 * side] = partial(self._image_data, side)
        self.power_up()

    def power_up(self) -> None:
        """A new board plays the patterns in its flash."""
        self.mode, self.running, self.hung, self.error_code = 1, True, False, 0
        self._message, self._active_high, self._cue_delay_us, self._cue_rises = b"", True, 105, False
        self._entries: dict[int, Entry] = {}
        self._table_size, self._order, self._patterns = 0, list[int](), 0
        self._images: dict[tuple[int, int], NDArray[np.uint8]] = {}  # by controller and index: pixels under the rays
        self._incoming: dict[int, tuple[int, int, bytearray]] = {}  # by controller: index, size, bytes so far
        self._pictures: dict[tuple[int, int], NDArray[np.float64]] = {}

    def open(self) -> "EmulatedDlpc900":
        if self.is_open or self._is_unplugged():
            raise OSError("open failed")
        self.is_open = True
        return self

    def close(self) -> None:
        self.is_open = False

    def write(self, report: bytes, /) -> int:
        if not self.is_open or self._is_unplugged() or len(report) != 65 or report[0] != 0:
            return -1
        self.bench.clock.sleep(REPORT_S)
        self._message += report[1:]
        flags, sequence, length, command = struct.unpack_from("<BBHH", self._message)
        if 4 + length <= len(self._message) or length > 508:
            data, self._message = self._message[6 : 4 + length], b""
            failed, reply = self._execute(flags, command, data, fits=2 <= length <= 508)
            if flags & 0x40 and not self.hung and command not in NEVER_ANSWERED:
                header = struct.pack("<BBH", flags | 0x20 * failed, sequence, len(reply))
                self.wire.discard_arrived()  # requests and replies share one buffer
                self.wire.put((header + reply).ljust(64, b"\0"), REPORT_S)
        return len(report)

    def read(self, max_length: int, timeout_ms: int, /) -> list[int]:
        if not self.is_open or self._is_unplugged():
            raise OSError("read error")
        self.wire.wait(timeout_ms / 1000)
        return list((self.wire.take() or b"")[:max_length])

    def _is_unplugged(self) -> bool:
        if unplugged := self.bench.is_unplugged("mirrors"):
            self.bench.stop()
            self.power_up()
        return unplugged

    def _execute(self, flags: int, command: int, data: bytes, *, fits: bool) -> tuple[bool, bytes]:
        reads = {
            0x0100: bytes([self.error_code]),
            0x0205: struct.pack("<HBB", 0, 1, self.firmware) * 4,
            0x0206: bytes([self._controllers]) + b"emulated".ljust(31, b"\0"),
            0x1A0A: bytes([0x01 | (self._controllers == 2 and self.second_controller_ready) << 4]),
            0x1A0C: bytes([self.running << 1]),
            0x1A1B: bytes([self.mode]),
        }
        self.error_code = 0
        try:
            _require(fits, BAD_PARAMETER)
            _require(command in (reads if flags & 0x80 else self._writes), UNKNOWN_COMMAND)
            if flags & 0x80:
                return False, reads[command]
            _require(not 0x1A2A <= command <= 0x1A35 or (self.mode == 3 and not self.running), WRONG_MODE)
            self._writes[command](data)
        except RefusalError as refusal:
            self.error_code = refusal.args[0]
        except (struct.error, IndexError):
            self.error_code = BAD_PARAMETER
        return self.error_code != 0, b""

    def _idle(self, data: bytes) -> None:
        _require(data in (b"\0", b"\1"), BAD_PARAMETER)
        _require(data == b"\0" or not self.running, WRONG_MODE)

    def _select_mode(self, data: bytes) -> None:
        _require(len(data) == 1 and data[0] <= 3, BAD_PARAMETER)
        hung = self.running
        self.power_up()
        self.mode, self.running, self.hung = data[0], False, hung

    def _trigger_out(self, data: bytes) -> None:
        inverted, *delays_us = struct.unpack("<Bhh", data)
        _require(all(-20 <= each <= 20_000 for each in delays_us), BAD_DELAY)
        self._active_high = not inverted

    def _trigger_in(self, data: bytes) -> None:
        delay_us, falls = struct.unpack("<HB", data)
        _require(delay_us >= 105, BAD_DELAY)
        self._cue_delay_us, self._cue_rises = delay_us, not falls

    def _invert(self, data: bytes) -> None:
        _require(data in (b"\0", b"\1"), BAD_PARAMETER)
        self.inverts = data == b"\1"
        self._pictures.clear()

    def _define(self, data: bytes) -> None:
        index, exposure, options, dark, _, where = struct.unpack("<H3sB3sBH", data)
        exposure_us, dark_us = (int.from_bytes(each, "little") for each in (exposure, dark))
        entry = Entry(exposure_us, dark_us, where & 0x7FF, where >> 11, waits=options >= 0x80)
        _require(index < 400, BAD_PATTERN_NUMBER)
        _require(105 <= entry.exposure_us <= LONGEST_EXPOSURE_US, BAD_EXPOSURE)
        _require(not 0 < entry.dark_us < 105, BAD_DARK_TIME)
        _require(entry.plane < 24, BAD_BIT)
        _require(entry.image < 18, BAD_IMAGE_INDEX)
        _require(not options & 0x0E, BAD_DEFINITION)  # only one-bit patterns are emulated
        if index not in self._entries or self._entries[index][2:4] != entry[2:4]:
            self._images.clear()
        self._entries[index], self._order = entry, []

    def _configure(self, data: bytes) -> None:
        size, patterns = struct.unpack("<HI", data)
        _require(0 < size <= 400, BAD_PATTERN_NUMBER)
        _require(all(index in self._entries for index in range(size)), BAD_DEFINITION)
        if size != self._table_size:
            self._images.clear()
        self._table_size, self._order, self._patterns = size, list(range(size)), patterns

    def _reorder(self, data: bytes) -> None:
        _require(self.firmware >= 5, UNKNOWN_COMMAND)
        size, patterns = struct.unpack_from("<HI", data)
        order = list(struct.unpack(f"<{size}H", data[6:]))
        _require(self._order, BAD_DEFINITION)
        _require(order and max(order) < self._table_size, BAD_PATTERN_NUMBER)
        self._order, self._patterns = order, patterns

    def _begin_image(self, side: int, data: bytes) -> None:
        index, size = struct.unpack("<HI", data)
        _require(index < 18, BAD_IMAGE_INDEX)
        for lower in range(index + 1):  # which is why the highest goes first
            self._images.pop((side, lower), None)
        self._pictures.clear()
        self._incoming[side] = index, size, bytearray()

    def _image_data(self, side: int, data: bytes) -> None:
        _require(side in self._incoming, ITEM_ABSENT)
        index, size, image = self._incoming[side]
        _require(0 < int.from_bytes(data[:2], "little") == len(data) - 2 <= size - len(image), BAD_PARAMETER)
        image += data[2:]
        if len(image) < size:
            return
        del self._incoming[side]
        *header, encoded = struct.unpack_from("<4sHHI", image)
        _require(header == [b"Spld", self._columns, self._rows] and encoded in (size - 48, size), BAD_PARAMETER)
        _require(image[25] == 2, BAD_COMPRESSION)
        rows = decode_rows(bytes(image[48:]), self._columns, self._rows)
        needed, ray_row = np.unique(self.bench.ray_rows, return_inverse=True)
        pixels = np.frombuffer(b"".join(rows[row] for row in needed), np.uint8).reshape(len(needed), -1, 3)
        self._images[side, index] = pixels[ray_row, self.bench.ray_columns % self._columns]

    def _run(self, data: bytes) -> None:
        _require(self.mode != 0, WRONG_MODE)
        _require(data in (b"\0", b"\1", b"\2"), BAD_PARAMETER)
        if data != b"\2":
            self.running = False
            self.bench.stop()
            return
        _require(self._order and not self.running, BAD_DEFINITION)
        patterns = min(self._patterns or ENDLESS_PATTERNS, ENDLESS_PATTERNS)
        order = [self._order[turn % len(self._order)] for turn in range(patterns)]
        entries = [self._entries[index] for index in order]
        _require(len({entry.waits for entry in entries}) == 1, BAD_DEFINITION)  # a mix is not emulated
        black_us = [BLACK_US * self._entries[(index + 1) % self._table_size].waits for index in order]
        # Of TI's two readings, the black both shortens the pattern and delays the next.
        playlist = Playlist(
            [self._picture(entry.image, entry.plane) for entry in entries],
            [entry.exposure_us for entry in entries],
            [entry.exposure_us + entry.dark_us + black for entry, black in zip(entries, black_us, strict=True)],
            active_high=self._active_high,
            cue_delay_us=self._cue_delay_us,
            black_us=black_us,
        )
        if not entries[0].waits:
            self.bench.show(playlist)
        elif self._cue_rises:
            self.bench.wait_for_cues(playlist)
        self.running = True

    def _picture(self, image: int, plane: int) -> NDArray[np.float64]:
        _require(all((side, image) in self._images for side in range(self._controllers)), ITEM_ABSENT)
        if (image, plane) not in self._pictures:
            sides = [self._images[side, image][..., 2 - plane // 8] for side in range(self._controllers)]
            eight_planes = np.choose(self.bench.ray_columns // self._columns, sides)
            self._pictures[image, plane] = self.bench.transmission(eight_planes >> plane % 8 & 1 != self.inverts)
        return self._pictures[image, plane]
