"""Vialux's C library in software. The real ALP4lib runs on top of it."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.ports import import_extra
from fewphoton_drivers.simulation.bench import OpticalBench
from fewphoton_drivers.simulation.showing import Playlist

OK, NOT_ONLINE, NOT_IDLE, BAD_ID, ALLOCATED, BAD_PARAMETER = 0, 1001, 1002, 1003, 1004, 1005
MEMORY_FULL, IN_USE, COMMUNICATION, REMOVED = 1007, 1008, 1011, 1012
DEVICE_ID, SEQUENCE_ID = 7, 11
SYNCH_POLARITY, LEVEL_HIGH, LEVEL_LOW, PROJECTION_MODE, MASTER, SLAVE = 2004, 2006, 2007, 2300, 2301, 2302
TRIGGER_EDGE, FALLING, RISING, BINARY_MODE, NORMAL, UNINTERRUPTED = 2005, 2008, 2009, 2104, 2105, 2106
CUE_DELAY_US = 2
DATA_FORMAT, BINARY_TOPDOWN, TABLE_MODE, TABLE_ENTRIES, WRITE_TABLE = 2110, 2, 2118, 2120, 2325
MIN_EXPOSURE_US, MIN_DARK_US, MAX_PICTURE_US = 44, 44, 10_000_000
TABLE_SIZE = 4096
CALL_S = 1e-3
BYTES_PER_S = 30e6


class EmulatedAlp:
    """Attributes named Alp... are the library's functions. It holds one binary sequence."""

    def __init__(self, bench: OpticalBench, size: tuple[int, int]) -> None:
        self.bench, self._size = bench, size
        self._functions: dict[str, Callable[..., int]] = {
            "AlpDevAlloc": self._allocate,
            "AlpDevControl": self._control,
            "AlpDevFree": self._free,
            "AlpDevHalt": self._halt,
            "AlpDevInquire": self._inquire,
            "AlpProjControl": self._control,
            "AlpProjControlEx": self._write_table,
            "AlpProjStart": self._start,
            "AlpSeqAlloc": self._allocate_sequence,
            "AlpSeqControl": self._control_sequence,
            "AlpSeqFree": self._free_sequence,
            "AlpSeqInquire": self._inquire_sequence,
            "AlpSeqPut": self._put,
            "AlpSeqTiming": self._set_timing,
        }
        self.power_up()

    def power_up(self) -> None:
        self.is_open, self._end_s, self._holds = False, 0.0, False
        self._modes = {SYNCH_POLARITY: LEVEL_HIGH, PROJECTION_MODE: MASTER, TRIGGER_EDGE: FALLING}
        self._pictures: list[NDArray[np.float64]] = []
        self._controls: dict[int, int] = {}
        self._table = [0] * TABLE_SIZE
        self._timing_us = (33_290, 33_334)

    @property
    def running(self) -> bool:
        return self.bench.clock.now_s() < self._end_s

    def binding(self) -> Any:
        """An `ALP4.ALP4` as its constructor leaves it, with this in place of the loaded library."""
        device = object.__new__(import_extra("ALP4", "vialux").ALP4)
        vars(device).update(_ALPLib=self, ALP_ID=ctypes.c_ulong(0), DMDType=ctypes.c_long(0), _lastDDRseq=None, Seqs=[])
        return device

    def __getattr__(self, name: str) -> Callable[..., int]:
        if not name.startswith("Alp") or name not in self._functions:
            raise AttributeError(name)
        return lambda *arguments: self._call(name, [getattr(each, "value", each) for each in arguments])

    def _call(self, name: str, arguments: list[Any]) -> int:
        bench = self.bench
        bench.clock.sleep(CALL_S)
        if bench.is_unplugged("mirrors"):
            bench.stop()
            self.power_up()
            return NOT_ONLINE if name == "AlpDevAlloc" else REMOVED
        if bench.strikes("lost", "mirrors") or bench.strikes("garbled", "mirrors"):
            return COMMUNICATION
        if name != "AlpDevAlloc" and not (self.is_open and arguments.pop(0) == DEVICE_ID):
            return BAD_ID
        if name.startswith("AlpSeq") or name == "AlpProjStart":
            if name != "AlpSeqAlloc" and not (arguments.pop(0) == SEQUENCE_ID and self._pictures):
                return BAD_PARAMETER
            if self.running:
                return IN_USE
        return self._functions[name](*arguments)

    def _allocate(self, _serial_number: int, _flags: int, device_id: Any) -> int:
        if self.is_open:
            return ALLOCATED
        self.is_open, device_id._obj.value = True, DEVICE_ID
        return OK

    def _inquire(self, what: int, answer: Any) -> int:
        return _answer({2021: 4, 2058: self._size[0], 2057: self._size[1]}, what, answer)

    def _inquire_sequence(self, what: int, answer: Any) -> int:
        return _answer({2211: MIN_EXPOSURE_US + MIN_DARK_US, 2212: MIN_EXPOSURE_US}, what, answer)

    def _control(self, what: int, value: int) -> int:
        if self.running:
            return NOT_IDLE
        allowed = {
            SYNCH_POLARITY: (LEVEL_HIGH, LEVEL_LOW),
            PROJECTION_MODE: (MASTER, SLAVE),
            TRIGGER_EDGE: (FALLING, RISING),
        }
        if value not in allowed.get(what, ()):
            return BAD_PARAMETER
        self._modes[what] = value
        return OK

    def _halt(self) -> int:
        self._end_s = 0.0
        self.bench.stop()
        return OK

    def _free(self) -> int:
        if self.running:
            return NOT_IDLE
        self.power_up()
        return OK

    def _allocate_sequence(self, planes: int, pictures: int, sequence_id: Any) -> int:
        if planes != 1 or pictures < 1:
            return BAD_PARAMETER
        if self._pictures or pictures > 4096:
            return MEMORY_FULL
        self._pictures = [np.zeros(self.bench.geometry.length)] * pictures
        self._controls = {DATA_FORMAT: 0, TABLE_MODE: 0, TABLE_ENTRIES: 1, BINARY_MODE: NORMAL}
        sequence_id._obj.value = SEQUENCE_ID
        return OK

    def _free_sequence(self) -> int:
        self._pictures = []
        return OK

    def _control_sequence(self, what: int, value: int) -> int:
        allowed = {
            DATA_FORMAT: (0, BINARY_TOPDOWN),
            TABLE_MODE: (0, 1),
            TABLE_ENTRIES: range(1, TABLE_SIZE + 1),
            BINARY_MODE: (NORMAL, UNINTERRUPTED),
        }
        if value not in allowed.get(what, ()):
            return BAD_PARAMETER
        self._controls[what] = value
        return OK

    def _put(self, first: int, count: int, address: int) -> int:
        """Reads as many bytes as the real library would, whatever the caller meant."""
        count = count or len(self._pictures) - first
        if not 0 <= first < first + count <= len(self._pictures):
            return BAD_PARAMETER
        bench, (columns, rows) = self.bench, self._size
        packed = self._controls[DATA_FORMAT] == BINARY_TOPDOWN
        row_bytes = (256 if columns == 1920 else columns // 8) if packed else columns
        memory = (ctypes.c_ubyte * (count * rows * row_bytes)).from_address(address)
        byte, bit = (bench.ray_columns // 8, 7 - bench.ray_columns % 8) if packed else (bench.ray_columns, 7)
        for index, picture in enumerate(np.ctypeslib.as_array(memory).reshape(count, rows, row_bytes), first):
            self._pictures[index] = bench.transmission(picture[bench.ray_rows, byte] >> bit & 1 == 1)
        bench.clock.sleep(len(memory) / BYTES_PER_S)
        return OK

    def _set_timing(
        self, exposure_us: int, picture_us: int, synch_delay_us: int, synch_us: int, cue_delay_us: int
    ) -> int:
        """Only this puts the binary mode into effect."""
        holds = self._controls[BINARY_MODE] == UNINTERRUPTED
        if holds:
            exposure_us, fits = synch_us, MIN_EXPOSURE_US <= picture_us > synch_us > 0
        else:
            fits = not synch_us and MIN_EXPOSURE_US <= exposure_us <= picture_us - MIN_DARK_US
        if not fits or synch_delay_us or cue_delay_us or picture_us > MAX_PICTURE_US:
            return BAD_PARAMETER
        self._timing_us, self._holds = (exposure_us, picture_us), holds
        return OK

    def _write_table(self, what: int, pointer: Any) -> int:
        """Reads 32-bit words from the address, whatever structure the caller declared."""
        words = (ctypes.c_int32 * (2 + TABLE_SIZE)).from_address(ctypes.addressof(pointer._obj))
        offset, size = words[0], words[1] or TABLE_SIZE
        if what != WRITE_TABLE or not 0 <= offset < offset + size <= TABLE_SIZE:
            return BAD_PARAMETER
        self._table[offset : offset + size] = [frame & 0x1FF for frame in words[2 : 2 + size]]
        return OK

    def _start(self) -> int:
        order = list(range(len(self._pictures)))
        if self._controls[TABLE_MODE]:
            order = self._table[: self._controls[TABLE_ENTRIES]]
        if max(order) >= len(self._pictures):
            return BAD_PARAMETER
        exposure_us, picture_us = self._timing_us
        pictures = [self._pictures[frame] for frame in order]
        timing = [exposure_us] * len(order), [picture_us] * len(order)
        playlist = Playlist(pictures, *timing, self._modes[SYNCH_POLARITY] == LEVEL_HIGH, CUE_DELAY_US, self._holds)
        if self._modes[PROJECTION_MODE] == MASTER:
            self.bench.show(playlist)
            self._end_s = self.bench.clock.now_s() + len(order) * picture_us / 1e6
        else:
            self._end_s = np.inf
            if self._modes[TRIGGER_EDGE] == RISING:
                self.bench.wait_for_cues(playlist)
        return OK


def _answer(known: dict[int, int], what: int, answer: Any) -> int:
    if what not in known:
        return BAD_PARAMETER
    answer._obj.value = known[what]
    return OK
