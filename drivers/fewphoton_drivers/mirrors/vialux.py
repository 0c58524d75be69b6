"""Vialux ALP-4 and ALP-5 controllers, through ALP4lib.

The masks are one sequence, uploaded once. A list is written to the frame look-up table, with one timing for all.
"""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import redirect_stdout, suppress
from threading import Thread
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fewphoton_drivers.devices import CuedMirrors, DeviceLimits, MirrorSettings, Schedule
from fewphoton_drivers.errors import DeviceError, InstrumentError
from fewphoton_drivers.instrument import Checkpoint
from fewphoton_drivers.ports import Ports, import_extra

SIZES = {"XGA": (1024, 768), "1080p": (1920, 1080), "WUXGA": (1920, 1200), "WQXGA": (2560, 1600)}
ROW_BYTES = {1024: 128, 1920: 256, 2560: 320}
PICTURES_A_CALL = 16
CALL_TIME_S = 1e-3
UPLOAD_BYTES_PER_S = 30e6  # USB 2


class FrameTable(ctypes.Structure):
    """alp.h's tFlutWrite. ALP4lib's own has fields of 8 bytes on 64-bit Linux, where the library reads 4."""

    _fields_ = (("offset", ctypes.c_int32), ("size", ctypes.c_int32), ("frames", ctypes.c_uint32 * 4096))


class VialuxSettings(MirrorSettings):
    chip: Literal["XGA", "1080p", "WUXGA", "WQXGA"]
    version: Literal["4.1", "4.2", "4.3", "4.4", "5.0", "5.1"] = "4.3"
    library_dir: str | None = None
    serial_number: int | None = Field(None, ge=1, lt=2**31)
    mask_capacity: int = Field(400, ge=1, le=512)  # a look-up table entry has 9 bits
    timeout_s: float = Field(10.0, gt=0, le=60)

    @property
    def size(self) -> tuple[int, int]:
        return SIZES[self.chip]


class Vialux(CuedMirrors):
    Settings = VialuxSettings

    def __init__(self, settings: VialuxSettings, ports: Ports, channel_map: NDArray[np.int16]) -> None:
        self._settings, self._ports = settings, ports
        self._device: Any = None
        self._unreleased: Any = None
        self._is_cued: bool | None = None  # None until the sequence's mode is set
        differs = np.append(True, (channel_map[1:] != channel_map[:-1]).any(axis=1))
        self._distinct_rows, self._row_source = channel_map[differs], np.cumsum(differs) - 1
        self._row_bytes = ROW_BYTES[settings.size[0]]
        self.mask_capacity = settings.mask_capacity
        self.reload_time_s = self.mask_capacity * len(channel_map) * self._row_bytes / UPLOAD_BYTES_PER_S
        self.limits = DeviceLimits(shared_dwell=True, max_list_length=1024, list_time_s=5 * CALL_TIME_S, entry_time_s=0)

    @property
    def _alp(self) -> ModuleType:
        return import_extra("ALP4", "vialux")

    def open(self) -> None:
        settings = self._settings
        if self._unreleased is not None:  # the library refuses a device that is still allocated
            self._release(self._unreleased)
        try:
            with redirect_stdout(sys.stderr):  # ALP4lib prints as it connects
                self._device = self._call(self._ports.open_alp, settings.version, settings.library_dir)
                self._call(self._device.Initialize, settings.serial_number)
        except DeviceError as error:
            raise DeviceError(
                error.cause,
                "Check its power and USB cable, close other programs that use it, "
                "and check version and library_dir under [mirrors].",
            ) from error

    def initialise(self) -> str:
        alp, device = self._alp, self._device
        found = f"{device.nSizeX} × {device.nSizeY} mirrors"
        if (device.nSizeX, device.nSizeY) != self._settings.size:
            raise DeviceError(f"The ALP has {found}, not {self._settings.chip}.", "Correct chip under [mirrors].")
        self._call(device.Halt)
        self._call(device.DevControl, alp.ALP_TRIGGER_EDGE, alp.ALP_EDGE_RISING)
        self._call(device.DevControl, alp.ALP_SYNCH_POLARITY, alp.ALP_LEVEL_HIGH)
        return f"ALP-{self._settings.version} with {found}"

    def upload(self, states: NDArray[np.bool_], checkpoint: Checkpoint) -> None:
        alp, device, settings = self._alp, self._device, self._settings
        self._is_cued = None
        if device.Seqs:
            self._call(device.FreeSeq)
        self._call(device.SeqAlloc, len(states), 1)
        self._call(device.SeqControl, alp.ALP_DATA_FORMAT, alp.ALP_DATA_BINARY_TOPDOWN)
        exposure_us = self._call(device.SeqInquire, alp.ALP_MIN_ILLUMINATE_TIME)
        dark_us = self._call(device.SeqInquire, alp.ALP_MIN_PICTURE_TIME) - exposure_us
        if settings.min_exposure_us < exposure_us or settings.dark_us < dark_us:
            raise DeviceError(
                "The ALP is slower than its settings say.",
                f"Under [mirrors], set min_exposure_us to {exposure_us} or more and dark_us to {dark_us} or more.",
            )
        for first in range(0, len(states), PICTURES_A_CALL):
            checkpoint()
            pictures = self._packed(states[first : first + PICTURES_A_CALL])
            self._call(device.SeqPut, pictures, PicOffset=first, PicLoad=len(pictures))
        self._call(device.SeqControl, alp.ALP_FLUT_MODE, alp.ALP_FLUT_9BIT)

    def cued(self, mask: NDArray[np.int64], lit_us: NDArray[np.int64]) -> Schedule:
        """With no dark phase, a picture stays until the next pulse."""
        settings = self._settings
        exposure_us = np.full(len(mask), settings.min_exposure_us)
        period_us = exposure_us + settings.dark_us + settings.trigger_in_us
        return Schedule(mask, settings.settle_us, lit_us, exposure_us, period_us, cued=True)

    def prepare(self, schedule: Schedule) -> None:
        alp, device, cued = self._alp, self._device, schedule.cued
        if cued != self._is_cued:
            self._call(device.ProjControl, alp.ALP_PROJ_MODE, alp.ALP_SLAVE if cued else alp.ALP_MASTER)
            self._call(device.SeqControl, alp.ALP_BIN_MODE, alp.ALP_BIN_UNINTERRUPTED if cued else alp.ALP_BIN_NORMAL)
            self._is_cued = cued
        frames = schedule.mask.tolist() + [0] * cued  # one that is never called for keeps the last in place
        table = FrameTable(size=len(frames))
        table.frames[: len(frames)] = frames
        self._call(device.SeqControl, alp.ALP_FLUT_ENTRIES9, len(frames))
        self._call(device.ProjControlEx, alp.ALP_FLUT_WRITE_9BIT, ctypes.byref(table))
        exposure_us, period_us = int(schedule.exposure_us[0]), int(schedule.period_us[0])
        if cued:
            self._call(device.SetTiming, pictureTime=exposure_us + self._settings.dark_us, synchPulseWidth=exposure_us)
        else:
            self._call(device.SetTiming, illuminationTime=exposure_us, pictureTime=period_us)

    def start(self) -> None:
        self._call(self._device.Run, loop=False)

    def finish(self) -> None:
        self._call(self._device.Halt)

    def close(self) -> None:
        device, self._device = self._device, None
        if device is not None:
            self._release(device)

    def _release(self, device: Any) -> None:
        self._unreleased = device
        with suppress(DeviceError):
            self._call(device.Halt)
        with suppress(DeviceError):
            self._call(device.Free)
            self._unreleased = None

    def _packed(self, states: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """(pictures, rows, bytes) in C order. The library checks neither size nor order."""
        rows = np.packbits(states.take(self._distinct_rows, axis=1), axis=2)
        rows = np.pad(rows, ((0, 0), (0, 0), (0, self._row_bytes - rows.shape[2])))
        return np.ascontiguousarray(rows.take(self._row_source, axis=1))

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """The library has no timeouts, so each call runs in a thread that can be left behind."""
        outcome: Future[Any] = Future()

        def run() -> None:
            try:
                outcome.set_result(function(*arguments, **options))
            except Exception as error:  # ALP4lib raises ALPError, or KeyError for a code that it does not know
                outcome.set_exception(error)

        Thread(target=run, name="ALP call", daemon=True).start()
        remedy = "Check its power and USB cable, then run again."
        try:
            return outcome.result(self._settings.timeout_s)
        except TimeoutError:
            raise DeviceError(f"The ALP did not return from {function.__name__} in time.", remedy) from None
        except InstrumentError:
            raise
        except Exception as error:
            raise DeviceError(f"The ALP failed in {function.__name__} ({error}).", remedy) from error
