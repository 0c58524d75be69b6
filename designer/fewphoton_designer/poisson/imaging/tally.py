"""Every exposure of a map so far, corrected for the detector."""

import numpy as np
from scipy.sparse import coo_array

from fewphoton_designer.arrays import Bools, Floats, Ints, Singles
from fewphoton_designer.poisson.imaging.passes import Pass
from fewphoton_designer.poisson.optics import Detector, is_saturated

_COLUMNS = {"pixel": np.int32, "mask": np.int16, "counts": np.float32, "live_s": np.float32}


class Tally:
    """Its first four arrays have one entry an exposure, and the others one a pixel."""

    def __init__(self, pixels: int, detector: Detector) -> None:
        self._detector, self._room = detector, {name: np.zeros(0, kind) for name, kind in _COLUMNS.items()}
        self.pixel, self.mask = np.zeros(0, np.int32), np.zeros(0, np.int16)
        self.counts, self.live_s = np.zeros(0, np.float32), np.zeros(0, np.float32)
        self.pixel_counts, self.pixel_s = np.zeros((2, pixels))
        self.saturated = np.zeros(pixels, bool)

    def of(self, exposures: Ints) -> tuple[Ints, Singles, Singles]:
        """Their masks, counts and live times."""
        return self.mask.take(exposures).astype(np.int64), self.counts.take(exposures), self.live_s.take(exposures)

    def add(self, played: Pass, raw_counts: Floats) -> None:
        counts, live_s = self._detector.corrected(raw_counts, played.dwell_s)
        start, end = len(self.pixel), len(self.pixel) + len(played)
        for name, values in zip(_COLUMNS, (played.pixel, played.mask, counts, live_s), strict=True):
            if end > len(self._room[name]):
                self._room[name] = np.pad(self._room[name][:start], (0, end - start + end // 2))
            self._room[name][start:end] = values
            setattr(self, name, self._room[name][:end])
        np.add.at(self.pixel_counts, played.pixel, counts)
        np.add.at(self.pixel_s, played.pixel, live_s)
        self.saturated[played.pixel[is_saturated(self._detector, raw_counts[:, None], played.dwell_s[:, None])]] = True


class PixelCounts:
    """A tally's counts and live times, (pixels, masks), for each of the masks that was played."""

    def __init__(self, detector: Detector, masks: Bools, tally: Tally) -> None:
        played = np.bincount(tally.mask, minlength=len(masks)) > 0
        where, shape = (tally.pixel, (np.cumsum(played) - 1)[tally.mask]), (len(tally.pixel_s), played.sum())
        self.counts, self.live_s = (coo_array((each, where), shape).toarray() for each in (tally.counts, tally.live_s))
        self.passed = detector.passed(masks[played])
        self.measured: Bools = self.live_s.all(1) & ~tally.saturated

    def rates_hz(self) -> tuple[Singles, Floats, Floats]:
        """Each pixel's, and for each mask the mean of the measured pixels' and the live time behind one of them."""
        rates_hz = np.divide(self.counts, self.live_s, out=np.zeros_like(self.counts), where=self.live_s > 0)
        # Where a stopped map left some pixels with more light than others, all are taken to have the less.
        dwell_s = np.quantile(self.live_s[self.measured], 0.1, axis=0).astype(float)
        return rates_hz, rates_hz[self.measured].mean(0, dtype=float) + 1e-3, dwell_s

    def pooled(self, group: Ints) -> tuple[Floats, Floats]:
        """The same for groups of the measured pixels, given each pixel's group."""
        pooling = coo_array((self.measured * 1.0, (group, np.arange(len(group))))).tocsr()
        return pooling @ self.counts, pooling @ self.live_s
