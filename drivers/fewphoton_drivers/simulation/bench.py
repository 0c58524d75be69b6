"""The optical bench that the emulators share. The scanner decides which light reaches the mirrors, and their
picture how much of it reaches the counter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from fewphoton_drivers.detector import Detector
from fewphoton_drivers.devices import Table
from fewphoton_drivers.geometry import Geometry
from fewphoton_drivers.ports import Clock
from fewphoton_drivers.simulation.physics import Light, blurred, detected, rebinned
from fewphoton_drivers.simulation.scene import Scene
from fewphoton_drivers.simulation.showing import Playlist, Showing

RAYS_ACROSS = 16  # the light is traced at this many heights of the slit, at every mirror along the spectrum
FWHM_PER_SD = 2.3548
LOOKS = np.array([1, 3, 5]) / 6  # of a stretch of time, at which the focus is looked up
GLITCH_S = 1e-6
Floats = NDArray[np.float64]

Side = Literal["mirrors", "counter", "scanner"]
FaultKind = Literal[
    "lost",
    "late",
    "garbled",
    "stale",
    "garbled_command",
    "unplugged",
    "missed_trigger",
    "extra_trigger",
    "overflow",
    "underflow",
    "stalled",
    "nudged",
]


class BenchSettings(Table):
    """The truth about an emulated instrument, where it differs from what the configuration believes."""

    seed: int | None = Field(None, ge=0)
    realtime: bool = False
    shot_noise: bool = True  # without it, every count is within one of its mean
    throughput: tuple[Annotated[float, Field(ge=0, le=100)], ...] = Field((1.0,), min_length=1)  # along the strip
    blur_fwhm_cm1: float | None = Field(None, ge=0, le=1000)  # in place of blur_channels
    mirrors_settle_us: float = Field(12.5, ge=0, le=40)  # after the trigger, with no light; a DLP9500's
    focus_um: float = Field(4.0, ge=0, le=1e6)  # how far off the light that spills into the focus comes from
    scanner: dict[str, Any] = Field(default_factory=dict)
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


class Motion:
    """What moves the focus. This one stands still."""

    field_um = (1.0, 1.0)

    def focus_um(self, times_s: Floats) -> Floats:
        """(2, times): x and y."""
        return np.full((2, len(times_s)), 0.5)

    def markers_s(self, after_s: float, until_s: float) -> Floats:
        """Its pulses to the counter."""
        return np.zeros(0)

    def pixels_s(self, after_s: float, until_s: float) -> Floats:
        """When it goes from one pixel to the next."""
        return self.markers_s(after_s, until_s)


def between(times_s: Floats, after_s: float, until_s: float) -> Floats:
    return times_s[slice(*np.searchsorted(times_s, [after_s, until_s], side="right"))]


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
        self._light: Light | Scene = Light(np.zeros((2, geometry.length)))
        self.motion = Motion()
        self._showing = Showing.of(Playlist([], [], []), np.zeros(0), self._blank, 0.0)
        self._waiting: Playlist | None = None  # for pulses on the mirrors' trigger input
        self._triggers_s = np.zeros((2, 0))  # each one's rise and fall

    def set_light(self, rates_hz: Floats, edges_cm1: Floats, half_life_s: float, *, blur: bool = True) -> None:
        self._light = Light(self._on_mirrors_hz(rates_hz, edges_cm1, blur), half_life_s, self.clock.now_s())

    def set_scene(self, scene: Scene, edges_cm1: Floats, *, blur: bool) -> None:
        self._light = replace(scene, spectra_hz=self._on_mirrors_hz(scene.spectra_hz, edges_cm1, blur))

    def _on_mirrors_hz(self, rates_hz: Floats, edges_cm1: Floats, blur: bool) -> Floats:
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
        return np.asarray(blurred(rebinned(rates_hz, edges_cm1, mirror_edges_cm1), blur_mirrors) * throughput)

    def transmission(self, on: NDArray[np.bool_]) -> Floats:
        """The share of light that passes at each position, given the state of the mirror under each ray."""
        passing = np.where(on ^ self.geometry.inverted, 1.0, self.detector.leakage)
        return np.asarray((passing * self._on_chip).mean(axis=0))

    def show(self, playlist: Playlist) -> None:
        """Start it now, on the mirrors' own clock."""
        starts_s = self.clock.now_s() + 1e-4 + np.cumsum(playlist.period_s) - playlist.period_s
        glitches_s = starts_s[:0]
        if self.strikes("extra_trigger"):  # as the sequence starts, which delays it
            glitches_s, starts_s = starts_s[:1], starts_s + playlist.period_s[0]
        self._begin(playlist, starts_s, glitches_s)

    def wait_for_cues(self, playlist: Playlist) -> None:
        self._waiting = playlist

    def cue(self, pulses_s: Floats, until_s: float) -> None:
        """All that the mirrors' trigger input will get from now until then."""
        if self._waiting is not None:
            now_s, playlist, self._waiting = self.clock.now_s(), self._waiting, None
            starts_s = playlist.starts_after(self._disturbed(pulses_s, now_s, until_s, "mirrors"))
            self._begin(playlist, starts_s, self.rng.uniform(now_s, until_s, int(self.strikes("extra_trigger"))))

    def _begin(self, playlist: Playlist, starts_s: Floats, glitches_s: Floats) -> None:
        self.before_change()
        self._showing = Showing.of(playlist, starts_s, self._blank, self.settings.mirrors_settle_us / 1e6)
        triggers_s = playlist.triggers_s(starts_s)
        kept = self._kept(triggers_s.shape[1], "counter") & self.trigger_connected
        self._triggers_s = np.sort(np.hstack([triggers_s[:, kept], [glitches_s, glitches_s + GLITCH_S]]))

    def stop(self) -> None:
        now_s, self._waiting = self.clock.now_s(), None
        self._showing = self._showing.stopped(now_s)
        self._triggers_s = np.minimum(self._triggers_s[:, self._triggers_s[0] <= now_s], now_s)

    def triggers_s(self, after_s: float, until_s: float, *, falling: bool = False) -> Floats:
        return between(self._triggers_s[int(falling)], after_s, until_s)

    def markers_s(self, after_s: float, until_s: float) -> Floats:
        """As the counter gets them. Faults strike here, so each stretch of time is asked for once."""
        pulses_s = self.motion.markers_s(after_s, until_s)
        return self._disturbed(pulses_s, after_s, until_s, "scanner") if len(pulses_s) else pulses_s

    def _kept(self, pulses: int, side: Side) -> NDArray[np.bool_]:
        return np.asarray(np.arange(pulses) != self.struck_among(pulses, "missed_trigger", side))

    def _disturbed(self, pulses_s: Floats, after_s: float, until_s: float, side: Side) -> Floats:
        if not self.faults:
            return pulses_s
        glitches_s = self.rng.uniform(
            after_s, until_s, int(self.struck_among(len(pulses_s), "extra_trigger", side) >= 0)
        )
        return np.sort(np.append(pulses_s[self._kept(len(pulses_s), side)], glitches_s))

    def rates(self, *moments_s: ArrayLike) -> tuple[Floats, Floats]:
        """The detector's input from the first of these ascending moments to the last.

        It gives them together with the times at which the light changes, and the rate between each and the next.
        """
        light, showing, times_s = self._light, self._showing, np.hstack(moments_s)
        changes_s = [between(showing.changes_s, times_s[0], times_s[-1])]
        if isinstance(light, Scene):
            changes_s.append(self.motion.pixels_s(times_s[0], times_s[-1]))
        times_s = np.sort(np.concatenate([times_s, *changes_s]), kind="stable")
        starts_s, lengths_s = times_s[:-1], np.maximum(np.diff(times_s), 1e-15)
        if isinstance(light, Scene):
            x_um, y_um = self.motion.focus_um(np.ravel(starts_s + LOOKS[:, None] * lengths_s))
            substance, weight = light.seen(x_um, y_um, self.motion.field_um, self.settings.focus_um)
            passed_hz = showing.passed_hz(light.spectra_hz)[
                substance, np.tile(showing.picture_at(starts_s), len(LOOKS))
            ]
            rates_hz = (passed_hz * weight).sum(0).reshape(len(LOOKS), -1).mean(0)
        else:
            steady_hz, bleaching_hz = showing.passed_hz(light.rates_hz)[:, showing.picture_at(starts_s)]
            rates_hz = steady_hz + bleaching_hz * light.unbleached(starts_s, lengths_s)
        return times_s, rates_hz + self.detector.dark_rate_hz

    def pulses(self, times_s: Floats, rates_hz: Floats) -> Floats:
        """The detector's pulses in each stretch: whole numbers, or their means if there is no shot noise."""
        dwell_s, detector = np.maximum(np.diff(times_s), 1e-15), self.detector
        if self.settings.shot_noise:
            return detected(rates_hz, dwell_s, detector.dead_time_s, detector.afterpulsing, self.rng).astype(np.float64)
        return rates_hz * dwell_s / (1 + rates_hz * detector.dead_time_s) * (1 + detector.afterpulsing)

    def strikes(self, kind: FaultKind, side: Side = "counter") -> bool:
        """Called at each chance for such a fault."""
        return self.struck_among(1, kind, side) == 0

    def struck_among(self, chances: int, kind: FaultKind, side: Side) -> int:
        """Which of so many it strikes, or -1."""
        for fault in self.faults:
            if (fault.kind, fault.side) == (kind, side):
                if fault.after < chances:
                    self.faults.remove(fault)
                    return fault.after
                fault.after -= chances
        return -1

    def is_unplugged(self, side: Side) -> bool:
        """Called at each use of a cable."""
        if self.strikes("unplugged", side):
            self.unplugged.add(side)
        return side in self.unplugged
