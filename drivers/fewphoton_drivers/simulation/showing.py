"""What emulated mirrors show, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Playlist:
    """A picture is the share of light that passes at each position along the spectrum."""

    pictures: Sequence[Floats]
    exposure_us: Sequence[int]
    period_us: Sequence[int]
    active_high: bool = True
    cue_delay_us: int = 0  # from a pulse on the trigger input to the picture
    holds: bool = False  # a picture stays until the next, and `exposure_us` is only its trigger's length
    black_us: Sequence[int] | int = 0  # at the end of each exposure

    @cached_property
    def exposure_s(self) -> Floats:
        return np.asarray(np.divide(self.exposure_us, 1e6))

    @cached_property
    def period_s(self) -> Floats:
        return np.asarray(np.divide(self.period_us, 1e6))

    def starts_after(self, cues_s: Floats) -> Floats:
        """A pulse that comes before the last picture's period is over is ignored."""
        starts_s, ready_s = list[float](), -np.inf
        for cue_s in cues_s.tolist():
            if cue_s >= ready_s and len(starts_s) < len(self.pictures):
                starts_s.append(cue_s + self.cue_delay_us / 1e6)
                ready_s = starts_s[-1] + self.period_s[len(starts_s) - 1]
        return np.array(starts_s)

    def triggers_s(self, starts_s: Floats) -> Floats:
        """(2, pulses): when the trigger line rises and falls. With no dark time it stays active between masks."""
        ends_s = starts_s + self.exposure_s[: len(starts_s)]
        breaks = starts_s[1:] > ends_s[:-1] + 1e-9
        edges_s = np.array(
            [starts_s[np.append(True, breaks)[: len(starts_s)]], ends_s[np.append(breaks, True)[: len(ends_s)]]]
        )
        return edges_s if self.active_high else np.array([edges_s[1], np.append(edges_s[0], np.inf)[1:]])


@dataclass(frozen=True)
class Showing:
    changes_s: Floats  # when each picture has settled, and when it ends, in turn
    shown: NDArray[np.int64]  # before the first change, and after each: an index into `pictures`
    pictures: Floats  # the first is with no mask
    _passed: list[tuple[Floats, Floats]] = field(default_factory=list)  # the last light asked for, and its answer

    @classmethod
    def of(cls, playlist: Playlist, starts_s: Floats, blank: Floats, settle_s: float) -> "Showing":
        size = len(starts_s)
        ends_s = starts_s + (playlist.exposure_s - np.array(playlist.black_us) / 1e6)[:size]
        if playlist.holds:  # until the list is over
            ends_s = np.append(starts_s, np.inf if size < len(playlist.pictures) else ends_s[-1])[1:]
        distinct = {id(picture): picture for picture in playlist.pictures}
        number = {key: place for place, key in enumerate(distinct, 1)}
        shown = np.zeros(2 * size + 1, np.int64)
        shown[1::2] = [number[id(picture)] for picture in playlist.pictures[:size]]
        changes_s = np.column_stack([np.minimum(starts_s + settle_s, ends_s), ends_s]).ravel()
        return cls(changes_s, shown, np.array([blank, *distinct.values()]))

    def stopped(self, now_s: float) -> "Showing":
        return replace(self, changes_s=np.minimum(self.changes_s, now_s))

    def picture_at(self, times_s: Floats) -> NDArray[np.int64]:
        return self.shown[np.searchsorted(self.changes_s, times_s, side="right")]

    def passed_hz(self, spectra_hz: Floats) -> Floats:
        """(spectra, pictures)."""
        if not self._passed or self._passed[0][0] is not spectra_hz:
            self._passed[:] = [(spectra_hz, spectra_hz @ self.pictures.T)]
        return self._passed[0][1]
