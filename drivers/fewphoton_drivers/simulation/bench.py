"""The optical bench that the emulators share: the mirrors' picture decides which light reaches the counter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fewphoton_drivers.detector import Detector
from fewphoton_drivers.devices import Table
from fewphoton_drivers.geometry import Geometry
from fewphoton_drivers.ports import Clock
from fewphoton_drivers.simulation.physics import Light, blurred, detected, rebinned

RAYS_ACROSS = 16  # the light is traced at this many heights of the slit, at every mirror along the spectrum
FWHM_PER_SD = 2.3548

Side = Literal["mirrors", "counter"]
FaultKind = Literal[
    "lost", "late", "garbled", "stale", "garbled_command", "unplugged", "missed_trigger", "extra_trigger", "overflow"
]


class BenchSettings(Table):
    """The truth about an emulated instrument, where it differs from what the configuration believes."""

    seed: int | None = Field(None, ge=0)
    realtime: bool = False
    shot_noise: bool = True  # without it, every count is within one of its mean
    throughput: tuple[Annotated[float, Field(ge=0, le=100)], ...] = Field((1.0,), min_length=1)  # along the strip
    blur_fwhm_cm1: float | None = Field(None, ge=0, le=1000)  # in place of blur_channels
    geometry: dict[str, Any] = Field(default_factory=dict)
    detector: dict[str, Any] = Field(default_factory=dict)


@dataclass
class Fault:
    """Strikes once, after this many chances have passed: replies, commands, triggers or counts, by its kind."""

    kind: FaultKind
    side: Side = "counter"
    after: int = 0


class VirtualClock(Clock):
    def __init__(self) -> None:
        self._now_s = 0.0

    def now_s(self) -> float:
        return self._now_s

    def sleep(self, duration_s: float) -> None:
        self._now_s += max(duration_s, 0.0)


class OpticalBench:
    def __init__(self, settings: BenchSettings, geometry: Geometry, detector: Detector, size: tuple[int, int]) -> None:
        self.settings, self.geometry, self.detector = settings, geometry, detector
        self.clock = Clock() if settings.realtime else VirtualClock()
        self.rng = np.random.default_rng(settings.seed)
        self.faults: list[Fault] = []
        self.unplugged: set[Side] = set()
        self.trigger_connected = True
        self.before_change: Callable[[], None] = lambda: None  # lets the counter catch up with the old sequence
        across = ((np.arange(RAYS_ACROSS) + 0.5) / RAYS_ACROSS - 0.5) * (geometry.height - 1)
        column, row = (np.floor(each) for each in geometry.locate(np.arange(geometry.length) + 0.5, across[:, None]))
        self._on_chip = (column >= 0) & (column < size[0]) & (row >= 0) & (row < size[1])
        self.ray_columns = np.clip(column, 0, size[0] - 1).astype(np.intp)
        self.ray_rows = np.clip(row, 0, size[1] - 1).astype(np.intp)
        self._blank = self.transmission(np.zeros(row.shape, np.bool_))
        self._light = Light(np.zeros((2, geometry.length)))
        self._edges_s = np.zeros(0)  # start and end of each exposure in turn
        self._rates_hz = np.zeros(0)
        self._triggers_s = np.zeros(0)

    def set_light(
        self, rates_hz: NDArray[np.float64], edges_cm1: NDArray[np.float64], half_life_s: float, *, blur: bool = True
    ) -> None:
        geometry, fwhm_cm1 = self.geometry, self.settings.blur_fwhm_cm1
        mirror_edges_cm1 = geometry.shift_cm1(np.arange(geometry.length + 1))
        blur_mirrors = self.detector.blur_channels * geometry.length / geometry.channels
        if not blur:
            blur_mirrors = 0.0
        elif fwhm_cm1 is not None:
            blur_mirrors = fwhm_cm1 / FWHM_PER_SD * geometry.length / np.ptp(mirror_edges_cm1)
        elif rates_hz.shape[1] == geometry.channels:  # binned already: blur it as the simulator does
            rates_hz, blur_mirrors = blurred(rates_hz, self.detector.blur_channels), 0.0
        knots = self.settings.throughput if blur else (1.0,)
        throughput = np.interp(np.linspace(0, 1, geometry.length), np.linspace(0, 1, len(knots)), knots)
        on_mirrors_hz = blurred(rebinned(rates_hz, edges_cm1, mirror_edges_cm1), blur_mirrors)
        self._light = Light(on_mirrors_hz * throughput, half_life_s, self.clock.now_s())

    def transmission(self, on: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The share of light that passes at each position, given the state of the mirror under each ray."""
        passing = np.where(on ^ self.geometry.inverted, 1.0, self.detector.leakage)
        return np.asarray((passing * self._on_chip).mean(axis=0))

    def show(
        self,
        pictures: Sequence[NDArray[np.float64]],
        exposure_us: Sequence[int],
        period_us: Sequence[int],
        *,
        active_high: bool,
    ) -> None:
        """Start a sequence of transmissions now. The trigger line is active during each exposure."""
        self.before_change()
        exposure_s, period_s = np.array(exposure_us) / 1e6, np.array(period_us) / 1e6
        start_s = self.clock.now_s() + 1e-4 + np.cumsum(period_s) - period_s
        self._edges_s = np.column_stack([start_s, start_s + exposure_s]).ravel()
        steady_hz, bleaching_hz = self._light.rates_hz @ np.array(pictures).T
        self._rates_hz = steady_hz + bleaching_hz * self._light.unbleached(start_s, exposure_s)
        falls = period_s > exposure_s  # with no dark time the line stays active from one mask to the next
        rises_s = start_s[np.append(True, falls[:-1])] if active_high else (start_s + exposure_s)[falls]
        triggers_s = [each for each in rises_s if self.trigger_connected and not self.strikes("missed_trigger")]
        if self.strikes("extra_trigger"):  # a glitch as the sequence starts, which delays it
            delay_s = float(period_s[0])
            triggers_s = [start_s[0], *(each + delay_s for each in triggers_s)]
            self._edges_s += delay_s
        self._triggers_s = np.array(triggers_s)

    def stop(self) -> None:
        now_s = self.clock.now_s()
        self._edges_s = np.minimum(self._edges_s, now_s)
        self._triggers_s = self._triggers_s[self._triggers_s <= now_s]

    def triggers_s(self, after_s: float, until_s: float) -> NDArray[np.float64]:
        return self._triggers_s[(self._triggers_s > after_s) & (self._triggers_s <= until_s)]

    def rates(self, start_s: float, end_s: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The times at which the light changes, both ends included, and the detector's input between them."""
        first, last = np.searchsorted(self._edges_s, [start_s, end_s], side="right")
        times_s = np.concatenate([[start_s], self._edges_s[first:last], [end_s]])
        steady_hz, bleaching_hz = self._light.rates_hz @ self._blank
        left = self._light.unbleached(np.array([start_s]), np.array([1e-9]))[0]
        rates_hz = np.full(last - first + 1, steady_hz + bleaching_hz * left)
        stretch = np.arange(first, last + 1)
        exposed = stretch % 2 == 1
        rates_hz[exposed] = self._rates_hz[stretch[exposed] // 2]
        return times_s, rates_hz + self.detector.dark_rate_hz

    def pulses(self, times_s: NDArray[np.float64], rates_hz: NDArray[np.float64]) -> NDArray[np.float64]:
        """The detector's pulses in each stretch: whole numbers, or their means if there is no shot noise."""
        dwell_s, detector = np.maximum(np.diff(times_s), 1e-15), self.detector
        if self.settings.shot_noise:
            return detected(rates_hz, dwell_s, detector.dead_time_s, detector.afterpulsing, self.rng).astype(np.float64)
        return rates_hz * dwell_s / (1 + rates_hz * detector.dead_time_s) * (1 + detector.afterpulsing)

    def strikes(self, kind: FaultKind, side: Side = "counter") -> bool:
        """Called at each chance for such a fault."""
        for fault in self.faults:
            if (fault.kind, fault.side) == (kind, side):
                fault.after -= 1
                if fault.after < 0:
                    self.faults.remove(fault)
                    return True
        return False

    def is_unplugged(self, side: Side) -> bool:
        """Called at each use of a cable."""
        if self.strikes("unplugged", side):
            self.unplugged.add(side)
        return side in self.unplugged
