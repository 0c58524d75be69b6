"""A photon-counting mirror array in software, with no device protocol in between."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton_drivers.detector import Detector, require_range
from fewphoton_drivers.errors import ConfigurationError, DeviceError
from fewphoton_drivers.instrument import Batch, Checkpoint, Description, Instrument, Limits
from fewphoton_drivers.scanning import Path, Piece, Scanner
from fewphoton_drivers.simulation.physics import Light, blurred, checked_sample, detected, rebinned
from fewphoton_drivers.simulation.scene import Scene

MAX_DWELL_S = 60.0
REALTIME_MAX_DWELL_S = 0.2  # an exposure cannot be cancelled halfway
REALTIME_BATCH_S = 0.05
FLOOD_HZ = 1e10
PIECE_LENGTH = 2**16


@dataclass(frozen=True)
class SimulatorSettings(Detector):
    """The defaults are a DLPC900 with a silicon photon-counting module, and galvanometers."""

    channels: int = 256
    range_cm1: tuple[float, float] = (200.0, 3200.0)
    switch_time_s: float = 105e-6
    round_trip_s: float = 2e-3
    min_dwell_s: float = 105e-6
    time_step_s: float = 1e-6
    mask_capacity: int = 400
    field_um: tuple[float, float] = (1024.0, 1024.0)
    focus_um: float = 4.0  # how far off the light that spills into the focus comes from
    move_time_s: float = 300e-6
    flyback_s: float = 500e-6
    min_sweep_dwell_s: float = 1e-6  # 0 is a stage, which cannot count while it moves
    realtime: bool = False
    seed: int | None = None  # None draws other photons every time

    def __post_init__(self) -> None:
        require_range("channels", self.channels, 2, 4096, Integral)
        require_range("mask_capacity", self.mask_capacity, 1, 10_000, Integral)
        if self.seed is not None:
            require_range("seed", self.seed, 0, 2**64, Integral)
        self.require_detector_in_range()
        for name, low, high in [
            ("blur_channels", 0, self.channels),
            ("switch_time_s", 0, 1),
            ("round_trip_s", 0, 10),
            ("focus_um", 0, 1e6),
            ("move_time_s", 0, 10),
            ("flyback_s", 0, 10),
            ("min_sweep_dwell_s", 0, REALTIME_MAX_DWELL_S / 4),
            ("min_dwell_s", 1e-9, REALTIME_MAX_DWELL_S / 4),
            ("time_step_s", 1e-9, REALTIME_MAX_DWELL_S / 4),
        ]:
            require_range(name, getattr(self, name), low, high)
        if len(self.range_cm1) != 2:
            raise ConfigurationError("range_cm1 must be two edges, the lower first.")
        require_range("The lower edge of range_cm1", self.range_cm1[0], -1e5, 1e5)
        require_range("The upper edge of range_cm1", self.range_cm1[1], self.range_cm1[0] + 1e-3, 1e5)
        if len(self.field_um) != 2:
            raise ConfigurationError("field_um must be a width and a height.")
        for side_um in self.field_um:
            require_range("Each side of field_um", side_um, 1e-3, 1e6)
        for name in ("range_cm1", "field_um"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))


@dataclass(frozen=True)
class SimulatorFaults:
    """What is wrong with the simulator, for rehearsing how a client copes."""

    unplugged: bool = False  # every load and play fails
    lose_reply_after: int | None = None  # this many more exposures succeed, then one list fails and this clears
    laser_off: bool = False  # dark counts only
    saturated: bool = False  # room light floods the detector, whatever the mask

    def __post_init__(self) -> None:
        if self.lose_reply_after is not None:
            require_range("lose_reply_after", self.lose_reply_after, 0, 1e12, Integral)


class Simulator(Instrument):
    """Dark until `set_sample` or `set_scene`. Any thread may call those, or assign to `faults`."""

    def __init__(self, settings: SimulatorSettings | None = None) -> None:
        self.settings = settings = settings or SimulatorSettings()
        self.faults = SimulatorFaults()
        self._rng = np.random.default_rng(settings.seed)
        self._virtual_s = 0.0
        self._edges_cm1 = np.linspace(*settings.range_cm1, settings.channels + 1)
        self._light: Light | Scene = Light(np.zeros((2, settings.channels)))
        self._scanner = Scanner(
            settings.field_um, settings.move_time_s, settings.flyback_s, settings.min_sweep_dwell_s or None
        )
        self._at_um = self._scanner.middle_um
        self._transmission = np.zeros((0, settings.channels))
        self._passed: tuple[Light | Scene, NDArray[np.float64]] | None = None
        self._description = Description(
            name="Simulator",
            simulated=True,
            edges_cm1=tuple(self._edges_cm1.tolist()),
            excluded_channels=(),
            **settings.detector_values(),
            limits=Limits(
                min_dwell_s=settings.min_dwell_s,
                max_dwell_s=REALTIME_MAX_DWELL_S if settings.realtime else MAX_DWELL_S,
                time_step_s=settings.time_step_s,
                shared_dwell=False,
                max_list_length=10_000,
                mask_capacity=settings.mask_capacity,
                switch_time_s=settings.switch_time_s,
                readout_time_s=0.0,
                round_trip_s=settings.round_trip_s,
                reload_time_s=0.0,
            ),
        )

    @property
    def description(self) -> Description:
        return self._description

    @property
    def scanner(self) -> Scanner:
        return self._scanner

    @property
    def clock_s(self) -> float:
        return time.perf_counter() if self.settings.realtime else self._virtual_s

    def set_sample(
        self,
        spectrum_hz: ArrayLike,
        bleaching_hz: ArrayLike | None = None,
        half_life_s: float = 1.0,
        *,
        edges_cm1: ArrayLike | None = None,
        blur: bool = True,
    ) -> None:
        """See `SampleHolder`."""
        rates_hz, edges = checked_sample(
            spectrum_hz, bleaching_hz, half_life_s, self._edges_cm1 if edges_cm1 is None else edges_cm1
        )
        if edges_cm1 is not None:
            rates_hz = rebinned(rates_hz, edges, self._edges_cm1)
        self._light = Light(blurred(rates_hz, self.settings.blur_channels * blur), half_life_s, self.clock_s)

    def set_scene(self, scene: Scene, edges_cm1: ArrayLike, *, blur: bool = False) -> None:
        """See `SceneHolder`."""
        spectra_hz = rebinned(scene.spectra_hz, scene.checked_edges(edges_cm1), self._edges_cm1)
        self._light = replace(scene, spectra_hz=blurred(spectra_hz, self.settings.blur_channels * blur))

    def _load(self, masks: NDArray[np.bool_], checkpoint: Checkpoint) -> None:
        self._require_plugged_in()
        self._transmission, self._passed = np.where(masks, 1.0, self.settings.leakage), None

    def _play(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Batch]:
        step_s, (x_um, y_um) = self.settings.time_step_s, np.array(self._at_um)[:, None].repeat(len(mask), axis=1)
        path = Path(x_um, y_um, mask, np.maximum(np.rint(dwell_s / step_s), 1) * step_s)
        for part, counts in self._counted(path, self.description.limits.ends_s(path.dwell_s)):
            yield Batch(mask[part], path.dwell_s[part], counts)

    def _scan(self, path: Path) -> Iterator[Piece]:
        settings, self._at_um = self.settings, self._scanner.middle_um
        ends_s = settings.round_trip_s + np.cumsum(
            path.dwell_s + path.overheads_s(self._scanner, settings.switch_time_s)
        )
        for number, (part, counts) in enumerate(self._counted(path, ends_s)):
            yield Piece(number, part.start, path.dwell_s[part], counts)

    def _move_to(self, x_um: float, y_um: float) -> None:
        self._at_um = x_um, y_um

    def rest(self) -> None:
        self._at_um = self._scanner.middle_um

    def _counted(self, path: Path, ends_s: NDArray[np.float64]) -> Iterator[tuple[slice, NDArray[np.int64]]]:
        """`ends_s` is when each exposure has ended, from now."""
        end_s, first = self.clock_s + ends_s, 0
        while first < len(path):
            self._require_plugged_in()
            last = min(len(path), first + PIECE_LENGTH)
            if self.settings.realtime:
                last = min(last, int(np.searchsorted(end_s, end_s[first] + REALTIME_BATCH_S)))
            last = first + self._replies_kept(last - first)
            if self.settings.realtime:
                time.sleep(max(0.0, end_s[last - 1] - self.clock_s))
            self._virtual_s = float(end_s[last - 1])
            yield (part := slice(first, last)), self._expose(path, part, end_s[part])
            first = last

    def _expose(self, path: Path, part: slice, end_s: NDArray[np.float64]) -> NDArray[np.int64]:
        settings, light, faults = self.settings, self._light, self.faults
        dwell_s, mask, passed_hz = path.dwell_s[part], path.mask[part], self._passed_hz(light)
        if isinstance(light, Scene):
            substance, weight = light.seen(path.x_um[part], path.y_um[part], settings.field_um, settings.focus_um)
            rate_hz = np.einsum("ap,ap->p", passed_hz.take(substance * passed_hz.shape[1] + mask), weight)
        else:
            rate_hz, bleaching_hz = passed_hz.take(mask, 1)
            if bleaching_hz.any():
                rate_hz += bleaching_hz * light.unbleached(end_s - dwell_s, dwell_s)
        rate_hz = rate_hz * (not faults.laser_off) + (settings.dark_rate_hz + FLOOD_HZ * faults.saturated)
        return detected(rate_hz, dwell_s, settings.dead_time_s, settings.afterpulsing, self._rng)

    def _passed_hz(self, light: Light | Scene) -> NDArray[np.float64]:
        """(spectra, masks), kept until either changes."""
        if self._passed is None or self._passed[0] is not light:
            spectra_hz = light.spectra_hz if isinstance(light, Scene) else light.rates_hz
            self._passed = light, spectra_hz @ self._transmission.T
        return self._passed[1]

    def _replies_kept(self, wanted: int) -> int:
        left = self.faults.lose_reply_after
        if left is None:
            return wanted
        self.faults = replace(self.faults, lose_reply_after=max(left - wanted, 0) if left else None)
        if not left:
            self.close()
            raise DeviceError("The counter did not reply (a simulated fault). Start the run again.")
        return min(left, wanted)

    def _require_plugged_in(self) -> None:
        if self.faults.unplugged:
            self.close()
            raise DeviceError("The instrument is unplugged (a simulated fault). Clear the simulator's faults.")

    def _close(self) -> None:
        """There is no port to release."""
