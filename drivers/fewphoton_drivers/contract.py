"""What every instrument must do, as pytest tests. Real devices need a steady sample of 10,000 counts/s or more.

Run it on a configuration with `FEWPHOTON_TEST_CONFIG=lab.toml pytest --pyargs fewphoton_drivers.contract`, or
subclass `InstrumentContract` in your own tests and give it an `unopened` fixture.
"""

import os
from collections.abc import Iterator

import numpy as np
import pytest
from numpy.typing import ArrayLike, NDArray

from fewphoton_drivers.configuration import open_instrument
from fewphoton_drivers.errors import LimitError
from fewphoton_drivers.instrument import Batch, Instrument, SampleHolder
from fewphoton_drivers.playback import clock_time_s, play_all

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


class InstrumentContract:
    @pytest.fixture
    def instrument(self, unopened: Instrument) -> Iterator[Instrument]:
        if isinstance(unopened, SampleHolder):
            unopened.set_sample(np.full(unopened.description.channels, 2e5 / unopened.description.channels))
        unopened.load(off_and_on(unopened))
        yield unopened
        unopened.close()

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
        assert 0.99 * wanted_s.sum() <= batch.dwell_s.sum() <= wanted_s.sum() + 1e-9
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


class TestConfiguredInstrument(InstrumentContract):
    @pytest.fixture
    def unopened(self) -> Instrument:
        if "FEWPHOTON_TEST_CONFIG" not in os.environ:
            pytest.fail("Set FEWPHOTON_TEST_CONFIG to the instrument's TOML file.")
        return open_instrument(os.environ["FEWPHOTON_TEST_CONFIG"])
