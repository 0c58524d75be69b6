"""One trip over some of the pixels, and what it costs on the clock."""

from dataclasses import dataclass, replace
from math import inf
from typing import Literal, Self

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.imaging.grid import Grid
from fewphoton_designer.poisson.timing import Timing

Order = Literal["pixel", "line", "frame"]
"""`pixel` stops at each pixel for its masks. The others sweep whole lines, with one mask for a line or for a frame."""
HIDDEN_SWITCH_SHARE = 0.1  # of a line's time; while a switch adds no more, the masks take turns line by line


@dataclass(frozen=True)
class Scanner:
    """What moving the focus costs. The defaults cost nothing."""

    move_time_s: float = 0.0  # to go to a pixel and settle
    flyback_s: float = 0.0  # from the end of a swept line to the start of the next
    min_sweep_dwell_s: float | None = None  # of a pixel in a swept line; None if it cannot count while it moves
    whole_frames: bool = False  # it can neither stop nor skip, and makes longer dwells by adding frames up


@dataclass(frozen=True)
class Budget:
    """Seconds for a whole map, or what is left of them."""

    exposure_s: float = inf
    clock_s: float = inf


@dataclass(frozen=True, eq=False)
class Pass:
    """Exposures in the order that they are played."""

    pixel: Ints
    mask: Ints
    dwell_s: Floats
    order: Order = "pixel"

    def __len__(self) -> int:
        return len(self.pixel)

    def __getitem__(self, which: slice | Ints | Bools) -> Self:
        return replace(self, pixel=self.pixel[which], mask=self.mask[which], dwell_s=self.dwell_s[which])


def joined(parts: list[Pass]) -> Pass:
    """As visits."""
    parts = [Pass(np.zeros(0, int), np.zeros(0, int), np.zeros(0)), *parts]
    pixel, mask, dwell_s = map(np.concatenate, zip(*((p.pixel, p.mask, p.dwell_s) for p in parts), strict=True))
    return Pass(pixel, mask, dwell_s)


@dataclass(frozen=True)
class Clock:
    """The instrument's times, on one map's grid."""

    grid: Grid
    timing: Timing
    scanner: Scanner

    @property
    def stop_s(self) -> float:
        """What the first exposure at a pixel takes beyond its dwell. The mirrors switch while the focus moves."""
        return max(self.scanner.move_time_s, self.timing.switch_time_s) + self.timing.readout_time_s

    @property
    def moves_slowly(self) -> bool:
        """Whether a pixel had better be shown several masks while the focus is there."""
        return self.stop_s > 2 * self.timing.entry_cost_s

    @property
    def sweep_s(self) -> float:
        """What one mask over every line takes beyond its dwells, for each pixel."""
        return self.scanner.flyback_s / self.grid.columns + self.timing.readout_time_s

    def overheads_s(self, planned: Pass) -> Floats:
        """(exposures,): the time before and after each that is not its dwell, without the round trip."""
        timing, scanner = self.timing, self.scanner
        if planned.order == "pixel":
            return np.where(np.diff(planned.pixel, prepend=-1) != 0, self.stop_s, timing.entry_cost_s)
        switches_s = timing.switch_time_s * (np.diff(planned.mask, prepend=-1) != 0)
        if scanner.whole_frames:
            return np.asarray(planned.dwell_s / self.sweep_timing.min_dwell_s * self.sweep_s + switches_s)
        turns_s: Floats = np.maximum(switches_s, scanner.flyback_s * (planned.pixel % self.grid.columns == 0))
        return turns_s + timing.readout_time_s

    def clock_s(self, planned: Pass) -> float:
        return float(self.timing.round_trip_s + planned.dwell_s.sum() + self.overheads_s(planned).sum())

    def visits(self, wanted: Pass) -> Pass:
        """Playable, pixel by pixel. Neighbours take their masks in opposite orders, so that a drift favours none."""
        dwell_s = np.full(len(wanted), np.median(wanted.dwell_s)) if self.timing.shared_dwell else wanted.dwell_s
        backwards = self.grid.is_black[wanted.pixel]
        turn = np.where(backwards, len(wanted) - np.arange(len(wanted)), np.arange(len(wanted)))
        order = np.argsort(wanted.pixel * (len(wanted) + 1) + turn)
        return Pass(wanted.pixel, wanted.mask, self.timing.playable(dwell_s))[order]

    @property
    def sweep_timing(self) -> Timing:
        """The dwells that a sweep can have. The scanner's clock counts them, not the mirrors'."""
        least_s = self.scanner.min_sweep_dwell_s or self.timing.min_dwell_s
        return Timing(least_s, min(self.timing.time_step_s, least_s))

    def sweep_order(self, dwell_s: Floats) -> Order:
        """Masks that take turns line by line see the same drift, so they do unless switching is slow."""
        if self.scanner.whole_frames:
            return "frame"
        line_s = self.grid.columns * dwell_s.mean() + self.scanner.flyback_s
        return "line" if self.timing.switch_time_s - self.scanner.flyback_s <= HIDDEN_SWITCH_SHARE * line_s else "frame"

    def sweeps(self, lines: Ints, masks: Ints, dwell_s: Floats) -> Pass:
        """Each of these masks over each of these lines. Neighbouring lines take the masks in opposite orders."""
        columns, order = self.grid.columns, self.sweep_order(dwell_s)
        line, turn = np.meshgrid(lines, np.arange(len(masks)), indexing="ij" if order == "line" else "xy")
        turns = np.where((line % 2 == 1) & (order == "line"), len(masks) - 1 - turn, turn).ravel().repeat(columns)
        pixel = (line.reshape(-1, 1) * columns + np.arange(columns)).ravel()
        return Pass(pixel, masks[turns], self.sweep_timing.playable(dwell_s)[turns], order)

    def frames_within(self, masks: Ints, dwell_s: Floats, left: Budget) -> Pass | None:
        """Whole frames that give each pixel about these dwells, or as many of them as fit, with the longest first."""
        pixel_s, size = self.sweep_timing.min_dwell_s, self.grid.size
        clock_s = left.clock_s - self.timing.round_trip_s - len(masks) * self.timing.switch_time_s
        room = min(left.exposure_s / pixel_s, clock_s / (pixel_s + self.sweep_s))
        total = int(min(max(np.ceil(dwell_s.sum() / pixel_s - 1e-6), len(masks)), max(room / size + 1e-9, 0)))
        if not total:
            return None
        kept = np.sort(np.argsort(-dwell_s, kind="stable")[:total])
        extra = np.maximum(dwell_s[kept] / dwell_s[kept].sum() * total - 1, 1e-9)
        frames = 1 + np.diff(np.rint(np.cumsum(extra) / extra.sum() * (total - len(kept))), prepend=0)
        return Pass(
            np.tile(np.arange(size), len(kept)), masks[kept].repeat(size), (frames * pixel_s).repeat(size), "frame"
        )

    def visits_within(self, wanted: Pass, left: Budget, share: float, worth: Floats) -> Pass | None:
        """Shortened to this share of what is left, and then cut to the pixels of most `worth`, (pixels,)."""
        if not len(wanted):
            return None
        planned, trip_s = self.visits(wanted), self.timing.round_trip_s
        exposure_s, overhead_s = planned.dwell_s.sum(), self.overheads_s(planned).sum()
        # Where stops take most of the time, shorter dwells would save little, and a second visit would cost much.
        share = share if overhead_s < exposure_s / 2 else 1
        room_s = share * min(left.exposure_s, max(left.clock_s - trip_s - overhead_s, overhead_s / 2))
        if exposure_s > room_s:
            planned = self.visits(replace(wanted, dwell_s=wanted.dwell_s * room_s / exposure_s))
        if planned.dwell_s.sum() <= left.exposure_s and self.clock_s(planned) <= left.clock_s:
            return planned
        worth = worth + 1e-4 * np.random.default_rng(0).random(len(worth))  # equals are spread over the map
        order = np.argsort(-worth[planned.pixel], kind="stable")
        exposures_s, overheads_s = (np.cumsum(each[order]) for each in (planned.dwell_s, self.overheads_s(planned)))
        fits = (exposures_s <= left.exposure_s) & (exposures_s + overheads_s + trip_s <= left.clock_s)
        return planned[np.sort(order[fits])] if fits.any() else None
