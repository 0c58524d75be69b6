"""The one seam to the hardware: load masks, then play a list of (mask, dwell) and get one count each.

With a scanner, each entry of a list may also have a position.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton_drivers.detector import Detector
from fewphoton_drivers.errors import ConfigurationError, LimitError
from fewphoton_drivers.scanning import Path, Piece, Scanner

Checkpoint = Callable[[], object]
"""Called wherever long work can be given up. It raises to do so."""


def carry_on() -> None:
    """The checkpoint of work that nobody cancels."""


@dataclass(frozen=True)
class Limits:
    """What the instrument can play, and what each step costs on the clock."""

    min_dwell_s: float
    max_dwell_s: float
    time_step_s: float
    shared_dwell: bool  # every entry of a list has the same dwell
    max_list_length: int
    mask_capacity: int
    switch_time_s: float  # for each entry
    readout_time_s: float  # for each entry
    round_trip_s: float  # for each list
    reload_time_s: float  # for a full load of masks
    max_list_time_s: float = 3600.0  # `play_all` starts a new list after this long, so that a run can be cancelled

    def ends_s(self, dwell_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """When each entry of one list has ended, on the clock, from the moment that the list is asked for."""
        return self.round_trip_s + np.cumsum(dwell_s + (self.switch_time_s + self.readout_time_s))


@dataclass(frozen=True)
class Description(Detector):
    """All that may be known of an instrument without measuring. It never tells what the sample is."""

    name: str
    simulated: bool  # true for emulated devices too
    edges_cm1: tuple[float, ...]  # ascending, one more than there are channels
    excluded_channels: tuple[int, ...]  # their mirrors stay off whatever the mask says
    limits: Limits

    @property
    def channels(self) -> int:
        return len(self.edges_cm1) - 1

    def calibrated(
        self,
        *,
        edges_cm1: ArrayLike | None = None,
        dark_rate_hz: float | None = None,
        leakage: float | None = None,
        blur_channels: float | None = None,
    ) -> "Description":
        """A copy with measured values in place of the configured ones. Each channel keeps its mirrors."""
        edges = np.asarray(self.edges_cm1 if edges_cm1 is None else edges_cm1, dtype=np.float64)
        if edges.shape != (self.channels + 1,) or not np.isfinite(edges).all() or np.diff(edges).min() <= 0:
            raise ConfigurationError(f"A calibrated axis needs {self.channels + 1} ascending edges.")
        new = replace(
            self,
            edges_cm1=tuple(edges.tolist()),
            dark_rate_hz=self.dark_rate_hz if dark_rate_hz is None else dark_rate_hz,
            leakage=self.leakage if leakage is None else leakage,
            blur_channels=self.blur_channels if blur_channels is None else blur_channels,
        )
        if not (0 <= new.dark_rate_hz < np.inf and 0 <= new.leakage < 1 and 0 <= new.blur_channels < np.inf):
            raise ConfigurationError("A calibrated dark rate, leakage or blur is negative, or the leakage is total.")
        return new


@dataclass(frozen=True)
class Batch:
    """Consecutive exposures as they really happened."""

    mask: NDArray[np.int64]  # indices into the loaded masks
    dwell_s: NDArray[np.float64]
    counts: NDArray[np.int64]


@runtime_checkable
class SampleHolder(Protocol):
    """A simulated or emulated instrument, which has to be told what it looks at."""

    def set_sample(
        self,
        spectrum_hz: ArrayLike,
        bleaching_hz: ArrayLike | None = None,
        half_life_s: float = 1.0,
        *,
        edges_cm1: ArrayLike | None = None,
        blur: bool = True,
    ) -> None:
        """Replace the sample, from any thread. Bad values raise `ConfigurationError` and change nothing.

        `spectrum_hz` is steady. `bleaching_hz` comes on top and halves every `half_life_s` of the instrument's
        clock. Both are photons a second in each channel or, given `edges_cm1`, in each of those bins.
        `blur=False` is for a spectrum that has this instrument's line shape and throughput already.
        """


class Instrument(ABC):
    """A mirror array with a photon counter. One thread owns it.

    The public methods check their arguments, so no driver repeats that.
    """

    _loaded: NDArray[np.bool_] | None = None

    @property
    @abstractmethod
    def description(self) -> Description:
        """Available without touching a device, and from any thread."""

    @property
    @abstractmethod
    def clock_s(self) -> float:
        """A monotonic clock, which is virtual on a simulator that does not run in real time."""

    @property
    def identity(self) -> dict[str, Any]:
        """What a calibration rests on, as plain values. Ports and timing are no part of it."""
        return {name: value for name, value in asdict(self.description).items() if name != "limits"}

    @property
    def connected(self) -> bool:
        return self._loaded is not None

    @property
    def scanner(self) -> Scanner | None:
        """None if the focus cannot be moved. Otherwise override this, `_scan`, `_move_to` and `rest`."""
        return None

    @property
    def scan_limits(self) -> Limits:
        """Those of a path. They differ from a list's where the scanner's clock times the exposures."""
        return self.description.limits

    def picture(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(rows, columns), true for an "on" mirror. With no chip of its own, channels share out 1920 × 1080."""
        columns = max(1920, len(mask))
        return np.tile(np.repeat(mask, np.diff(np.arange(len(mask) + 1) * columns // len(mask))), (1080, 1))

    def load(self, masks: NDArray[np.bool_], checkpoint: Checkpoint = carry_on) -> None:
        """Put (masks, channels) on the mirrors, connecting first if need be. Loading the same again is free."""
        description = self.description
        if masks.ndim != 2 or masks.shape[1] != description.channels:
            raise LimitError(f"Masks of shape {masks.shape} do not fit the {description.channels} channels.")
        if not 0 < len(masks) <= description.limits.mask_capacity:
            raise LimitError(f"The mirrors hold 1 to {description.limits.mask_capacity} masks, not {len(masks)}.")
        masks = masks.astype(np.bool_, copy=False)
        if self._loaded is None or not np.array_equal(masks, self._loaded):
            self._loaded = None
            self._load(masks, checkpoint)
            self._loaded = masks.copy()

    def play(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Batch]:
        """Play one list that is within the limits. Closing the iterator stops the mirrors.

        `playback.play_all` takes any list and splits it into such ones.
        """
        limits = self.description.limits
        if not 0 < len(mask) == len(dwell_s) <= limits.max_list_length:
            raise LimitError(f"A list has 1 to {limits.max_list_length} entries, each a mask and a dwell.")
        self._require_playable(mask, dwell_s, limits)
        return self._play(mask, dwell_s)

    def scan(self, path: Path) -> Iterator[Piece]:
        """Play a path of any length. The focus then returns to rest, as it does when the iterator is closed."""
        scanner, limits = self._require_scanner(), self.scan_limits
        path.require_playable_by(scanner)
        if path.line_length and scanner.min_sweep_dwell_s:
            limits = replace(limits, min_dwell_s=scanner.min_sweep_dwell_s, shared_dwell=False)
        self._require_playable(path.mask, path.dwell_s, limits)
        return self._scan(path)

    def quickest_order(self, path: Path) -> NDArray[np.int64] | slice:
        """Of a path's exposures, for a caller to whom their order is all the same."""
        return slice(None)

    def move_to(self, x_um: float, y_um: float) -> None:
        """Hold the focus there for the lists that follow, until `rest` or a path."""
        self._require_scanner().require_holdable(x_um, y_um)
        self._move_to(x_um, y_um)

    def rest(self) -> None:  # noqa: B027
        """Stop holding a position. A beam goes to the middle of its field, and a stage stays where it is."""

    def _require_scanner(self) -> Scanner:
        if self.scanner is None:
            raise LimitError(f"{self.description.name} has no scanner.")
        return self.scanner

    def _require_playable(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64], limits: Limits) -> None:
        if self._loaded is None:
            raise LimitError("No masks are loaded.")
        if mask.min() < 0 or mask.max() >= len(self._loaded):
            raise LimitError(f"The list names a mask outside the {len(self._loaded)} that are loaded.")
        least_s, slack_s = limits.min_dwell_s, limits.time_step_s / 2
        if not least_s - slack_s <= dwell_s.min() <= dwell_s.max() <= limits.max_dwell_s + slack_s:
            raise LimitError(f"A dwell must be between {least_s:g} s and {limits.max_dwell_s:g} s.")
        if limits.shared_dwell and np.ptp(dwell_s) > slack_s:
            raise LimitError("This instrument plays a whole list with one dwell.")

    def close(self) -> None:
        """Stop the mirrors, rest the scanner and release the ports. `load` opens them again."""
        self._loaded = None
        self._close()

    @abstractmethod
    def _load(self, masks: NDArray[np.bool_], checkpoint: Checkpoint) -> None: ...

    @abstractmethod
    def _play(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Batch]: ...

    @abstractmethod
    def _close(self) -> None: ...

    def _scan(self, path: Path) -> Iterator[Piece]:
        raise NotImplementedError

    def _move_to(self, x_um: float, y_um: float) -> None:
        raise NotImplementedError
