import numpy as np
import pytest

from fewphoton_drivers.configuration import build_instrument
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.simulation import Simulator, SimulatorSettings
from tests.drivers.benches import tables


@pytest.mark.parametrize("pairing", ["dlpc900-tdc1", "alp-tdc1"])
def test_an_upload_can_be_given_up_and_the_next_one_is_whole(pairing):
    instrument, masks, turns = build_instrument(tables(pairing)), np.eye(256, dtype=bool)[:100], iter(range(2))
    instrument.set_sample(1e5 * masks[99], blur=False)
    with pytest.raises(StopIteration):
        instrument.load(masks, lambda: next(turns))
    assert not instrument.connected
    instrument.load(masks)
    (batch,) = play_all(instrument, [0, 99], [0.01, 0.01])
    assert batch.counts == pytest.approx([0, 1000], abs=150)


@pytest.mark.parametrize("inverted", [False, True])
def test_a_masks_picture_covers_the_chip(inverted):
    expected = np.zeros((1080, 1920), bool)
    expected[340:740, 198:204] = True  # 1536 by 400 mirrors about the centre, 6 to a channel
    instrument = build_instrument(tables("dlpc900-tdc1", geometry={"inverted": inverted}))
    assert np.array_equal(instrument.picture(np.arange(256) == 1), expected ^ inverted)


def test_the_simulators_picture_is_plain_columns():
    picture = Simulator(SimulatorSettings(channels=4)).picture(np.arange(4) == 1)
    assert np.array_equal(picture, np.tile(np.arange(1920) // 480 == 1, (1080, 1)))
