"""What every instrument must do, as pytest tests. Real devices need a steady sample of 10,000 counts/s or more.

Run it on a configuration with `FEWPHOTON_TEST_CONFIG=lab.toml pytest --pyargs fewphoton_drivers.contract`, or
subclass `InstrumentContract` or `ScannerContract` in your own tests and give it an `unopened` fixture.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pytest
from numpy.typing import ArrayLike, NDArray

from fewphoton_drivers.configuration import open_instrument
from fewphoton_drivers.errors import LimitError
from fewphoton_drivers.instrument import Batch, Instrument, SampleHolder
from fewphoton_drivers.playback import clock_time_s, play_all
from fewphoton_drivers.scanning import Path, Scanner
from fewphoton_drivers.simulation import Scene, SceneHolder

OFF, ON = 0, 1
DWELL_S = 0.02


def off_and_on(instrument: Instrument, pattern: ArrayLike = (OFF, ON)) -> NDArray[np.bool_]:
    return np.repeat(np.array(pattern, np.bool_)[:, None], instrument.description.channels, axis=1)


def played(instrument: Instrument, mask: ArrayLike, dwell_s: ArrayLike = DWELL_S) -> Batch:
    """A whole list as one batch."""
    batches = list(play_all(instrument, mask, np.broadcast_to(dwell_s, np.shape(mask))))
    return Batch(*(np.concatenate([getattr(each, name) for each in batches]) for name in ("mask", "dwell_s", "counts")))


def lit(batch: Batch) -> list[bool]:
    rate_hz = batch.counts / batch.dwell_s
    return [bool(rate > rate_hz.max() / 2) for rate in rate_hz]


def scanned(instrument: Instrument, path: Path) -> Batch:
    """A whole path as one batch."""
    pieces = list(instrument.scan(path))
    lengths = [len(piece.counts) for piece in pieces]
    assert [(piece.number, piece.first) for piece in pieces] == list(enumerate(np.cumsum([0, *lengths[:-1]])))
    assert sum(lengths) == len(path)
    return Batch(
        path.mask, *(np.concatenate([getattr(each, name) for each in pieces]) for name in ("dwell_s", "counts"))
    )


def frames(scanner: Scanner, masks: list[int], dwell_s: float, *, swept: bool = True, zoom: float = 1.0) -> Path:
    """A frame with each mask: the scanner's own, or else 3 rows of 4 pixels about the middle of its field."""
    rows, columns = scanner.raster or (3, 4)
    middle_um, zoom = np.array(scanner.middle_um)[:, None], 1.0 if scanner.raster else zoom
    x_um, y_um = np.tile(middle_um + (scanner.frame_um(rows, columns) - middle_um) / zoom, len(masks))
    is_swept = scanner.raster or (swept and scanner.min_sweep_dwell_s)
    return Path(x_um, y_um, np.repeat(masks, rows * columns), np.full(len(x_um), dwell_s), columns * bool(is_swept))


class _Lit:
    @pytest.fixture
    def instrument(self, unopened: Instrument) -> Iterator[Instrument]:
        if isinstance(unopened, SampleHolder):
            unopened.set_sample(np.full(unopened.description.channels, 2e5 / unopened.description.channels))
        unopened.load(off_and_on(unopened))
        yield unopened
        unopened.close()


class InstrumentContract(_Lit):
    def test_the_description_needs_no_device(self, unopened: Instrument) -> None:
        description = unopened.description
        assert np.diff(description.edges_cm1).min() > 0
        assert all(0 <= channel < description.channels for channel in description.excluded_channels)
        assert 0 < description.limits.time_step_s <= description.limits.min_dwell_s < description.limits.max_dwell_s

    def test_each_count_belongs_to_its_mask(self, instrument: Instrument) -> None:
        for order in ([ON, OFF, OFF, ON, ON, ON, OFF, ON, OFF], [OFF, ON], [ON, ON, OFF]):
            batch = played(instrument, order)
            assert batch.mask.tolist() == order
            assert lit(batch) == [mask == ON for mask in order]

    def test_counts_follow_the_reported_dwell(self, instrument: Instrument) -> None:
        wanted_s = np.array([0.05, 0.01237, 0.03])
        reference, batch = played(instrument, [ON], 0.2), played(instrument, [ON] * 3, wanted_s)
        expected = reference.counts.sum() / reference.dwell_s.sum() * batch.dwell_s
        assert 0.99 * wanted_s.sum() <= batch.dwell_s.sum() <= 1.001 * wanted_s.sum()
        assert (np.abs(batch.counts - expected) < 6 * np.sqrt(expected) + 0.03 * expected).all()

    def test_the_shortest_dwell_counts_at_the_same_rate(self, instrument: Instrument) -> None:
        reference = played(instrument, [ON], 0.2)
        batch = played(instrument, [ON] * 200, instrument.description.limits.min_dwell_s)
        expected = reference.counts.sum() / reference.dwell_s.sum() * batch.dwell_s.sum()
        assert abs(batch.counts.sum() - expected) < 5 * np.sqrt(expected) + 0.03 * expected

    def test_a_full_load_plays_in_any_order(self, instrument: Instrument) -> None:
        rng, capacity = np.random.default_rng(0), instrument.description.limits.mask_capacity
        pattern = np.append(rng.random(capacity - 1) < 0.5, True)
        instrument.load(off_and_on(instrument, pattern))
        order = [capacity - 1, 0, *rng.integers(capacity, size=28)]
        assert lit(played(instrument, order)) == pattern[order].tolist()

    def test_a_new_load_replaces_the_old(self, instrument: Instrument) -> None:
        played(instrument, [0, 1])
        instrument.load(off_and_on(instrument, [ON, OFF]))
        assert lit(played(instrument, [0, 1])) == [True, False]

    def test_a_cancelled_list_leaves_nothing_behind(self, instrument: Instrument) -> None:
        batches = play_all(instrument, [ON] * 300, [DWELL_S] * 300)
        next(batches)
        batches.close()
        assert lit(played(instrument, [OFF, ON, OFF])) == [False, True, False]

    def test_it_opens_again_after_closing(self, instrument: Instrument) -> None:
        instrument.close()
        instrument.close()
        with pytest.raises(LimitError):
            played(instrument, [ON])
        instrument.load(off_and_on(instrument))
        assert lit(played(instrument, [ON, OFF])) == [True, False]

    def test_a_refused_list_does_no_harm(self, instrument: Instrument) -> None:
        for mask, dwell_s in [(2, DWELL_S), (-1, DWELL_S), (ON, 2 * instrument.description.limits.max_dwell_s)]:
            with pytest.raises(LimitError):
                instrument.play(np.array([mask]), np.array([dwell_s]))
        assert lit(played(instrument, [ON, OFF])) == [True, False]

    def test_the_limits_tell_the_clock_time(self, instrument: Instrument) -> None:
        """Adaptive runs plan with them, so they must hold to within a factor of two."""
        lists = [([ON, OFF] * size, [0.003 + 1e-4 * size] * 2 * size) for size in (1, 2, 5, 15)]
        start_s = instrument.clock_s
        for mask, dwell_s in lists:
            played(instrument, mask, dwell_s)
        stated_s = sum(clock_time_s(instrument.description.limits, *each) for each in lists)
        assert 0.5 < (instrument.clock_s - start_s) / stated_s < 2


class ScannerContract(_Lit):
    """A real sample must be about evenly bright over the middle tenth of the field, or all of a fixed raster."""

    @pytest.fixture
    def scanner(self, unopened: Instrument) -> Scanner:
        if unopened.scanner is None:
            pytest.skip("This instrument has no scanner.")
        return unopened.scanner

    @pytest.fixture
    def dwell_s(self, scanner: Scanner) -> float:
        return 3 * (scanner.min_sweep_dwell_s or 0) if scanner.raster else DWELL_S / 4

    @pytest.mark.parametrize("swept", [True, False])
    def test_each_frame_has_its_mask_and_a_lists_rate(
        self, scanner: Scanner, instrument: Instrument, dwell_s: float, swept: bool
    ) -> None:
        order = [ON, OFF, OFF, ON]
        batch = scanned(instrument, frames(scanner, order, dwell_s, swept=swept, zoom=10))
        counts, time_s = (each.reshape(len(order), -1).sum(1) for each in (batch.counts, batch.dwell_s))
        assert batch.dwell_s == pytest.approx(dwell_s, rel=0.02)
        assert lit(Batch(np.array(order), time_s, counts)) == [mask == ON for mask in order]
        reference = played(instrument, [ON], 0.2)
        assert counts[0] / time_s[0] == pytest.approx(reference.counts.sum() / reference.dwell_s.sum(), rel=0.3)

    def test_masks_take_turns_at_one_position(self, scanner: Scanner, instrument: Instrument) -> None:
        if scanner.raster:
            with pytest.raises(LimitError):
                instrument.move_to(*scanner.middle_um)
            return
        order = np.array([ON, OFF, OFF, ON, ON, OFF, ON])
        x_um, y_um = (np.full(len(order), each) for each in scanner.middle_um)
        assert lit(scanned(instrument, Path(x_um, y_um, order, np.full(len(order), DWELL_S)))) == list(order == ON)

    @pytest.mark.parametrize("swept", [True, False])
    def test_a_scene_is_the_right_way_up(
        self, scanner: Scanner, instrument: Instrument, dwell_s: float, swept: bool
    ) -> None:
        if not isinstance(instrument, SceneHolder):
            pytest.skip("On a real sample, compare a map with the view through the eyepiece.")
        brightness, edges_cm1 = np.array([[1.0, 3.0], [9.0, 0.0]]), instrument.description.edges_cm1
        instrument.set_scene(
            Scene(np.array([[1e5]]), np.zeros((2, 2), np.int64), brightness), [edges_cm1[0], edges_cm1[-1]]
        )
        batch = scanned(instrument, frames(scanner, [ON], dwell_s, swept=swept))
        rate_hz = (batch.counts / batch.dwell_s).reshape(scanner.raster or (3, 4))
        rows, columns = np.array(rate_hz.shape) // 2
        corners_hz = [
            [rate_hz[down, across].mean() for across in np.s_[:columns, -columns:]] for down in np.s_[:rows, -rows:]
        ]
        assert np.array(corners_hz) / 1e5 == pytest.approx(brightness, rel=0.2, abs=0.1)

    def test_nothing_goes_outside_the_field(self, scanner: Scanner, instrument: Instrument, dwell_s: float) -> None:
        with pytest.raises(LimitError):
            instrument.move_to(scanner.field_um[0] * 1.01, 0)
        path = frames(scanner, [ON], dwell_s)
        with pytest.raises(LimitError):
            instrument.scan(replace(path, y_um=path.y_um - scanner.field_um[1]))
        assert lit(played(instrument, [ON, OFF])) == [True, False]

    def test_a_cancelled_path_leaves_nothing_behind(
        self, scanner: Scanner, instrument: Instrument, dwell_s: float
    ) -> None:
        pieces = instrument.scan(frames(scanner, [ON] * 50, dwell_s, zoom=10))
        next(pieces)
        del pieces  # which closes it
        assert lit(played(instrument, [OFF, ON, OFF])) == [False, True, False]

    @pytest.mark.parametrize("swept", [True, False])
    def test_the_limits_tell_a_paths_clock_time(
        self, scanner: Scanner, instrument: Instrument, dwell_s: float, swept: bool
    ) -> None:
        """Maps are planned with them, so they must hold to within a factor of two."""
        path, limits, start_s = (
            frames(scanner, [ON, OFF], dwell_s, swept=swept, zoom=10),
            instrument.scan_limits,
            instrument.clock_s,
        )
        scanned(instrument, path)
        stated_s = limits.round_trip_s + (path.dwell_s + path.overheads_s(scanner, limits.switch_time_s)).sum()
        assert 0.5 < (instrument.clock_s - start_s) / stated_s < 2


class TestConfiguredInstrument(InstrumentContract, ScannerContract):
    @pytest.fixture
    def unopened(self) -> Instrument:
        if "FEWPHOTON_TEST_CONFIG" not in os.environ:
            pytest.fail("Set FEWPHOTON_TEST_CONFIG to the instrument's TOML file.")
        return open_instrument(os.environ["FEWPHOTON_TEST_CONFIG"])
