import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fewphoton_drivers.contract import played
from fewphoton_drivers.errors import DeviceError
from fewphoton_drivers.mirrors.dlpc900 import table_entry
from fewphoton_drivers.mirrors.dlpc900_link import Command, reports
from fewphoton_drivers.mirrors.rle import ImageEncoder
from fewphoton_drivers.simulation.emulated_dlpc900 import decode_rows
from tests.drivers.benches import DARK_HZ, EIGHT_CHANNELS, noiseless

SPECTRUM_HZ = 1e4 * np.arange(1, 9)
RASTER = np.eye(8, dtype=bool)


def encoded(pixels):
    words, channel_map = np.unique(pixels, return_inverse=True)
    return ImageEncoder(channel_map.astype(np.int16)).encode(words >> np.arange(24)[:, None] & 1 == 1)


def test_bytes_of_a_command():
    assert reports(0x40, 7, Command.DISPLAY_MODE, b"\3") == [bytes.fromhex("00 40 07 03 00 1B 1A 03").ljust(65, b"\0")]


def test_continuation_reports_have_no_header():
    first, second = reports(0, 1, Command.IMAGE_DATA, bytes(range(100)))
    assert first == bytes.fromhex("00 00 01 66 00 2B 1A") + bytes(range(58))
    assert second == (b"\0" + bytes(range(58, 100))).ljust(65, b"\0")


def test_bytes_of_a_table_entry():
    assert table_entry(25, 1000, 200) == bytes.fromhex("19 00 E8 03 00 11 C8 00 00 00 01 08")


def test_bytes_of_an_entry_that_waits_for_its_trigger():
    assert table_entry(0, 1000, 105, waits=True) == bytes.fromhex("00 00 E8 03 00 91 69 00 00 00 00 00")


def test_bytes_of_small_images():
    assert encoded([[1] * 3 + [0] * 5] * 2)[48:] == bytes.fromhex("03 000001 05 000000 000108 000100")
    literal = bytes.fromhex("0003 000001 000100 800000 05 000000 000100")
    assert encoded([[1, 1 << 8, 1 << 23] + [0] * 5])[48:] == literal


def test_bytes_of_a_full_image():
    image = encoded(np.tile([1] * 300 + [2] * 1620, (1080, 1)))
    header = bytes.fromhex("53706C64 8007 3804 E9100000" + "FF" * 8 + "00000000 01 02 01 0000 01").ljust(48, b"\0")
    assert image == header + bytes.fromhex("AC02 000001 D40C 000002" + "0001800F" * 1079 + "000100")
    assert len(image) == 4377


@settings(deadline=None, derandomize=True)
@given(
    arrays(int, st.tuples(st.integers(1, 5), st.integers(1, 9)), elements=st.sampled_from([0, 1, 0x100, 0xABCDEF])),
    st.sampled_from([1, 2, 127, 128]),
)
def test_any_image_decodes_to_itself(small, stretch):
    for pixels in np.repeat(small, stretch, axis=1), np.tile(small, stretch):
        rows = decode_rows(encoded(pixels)[48:], *pixels.shape[::-1])
        assert rows == [b"".join(int(pixel).to_bytes(3, "big") for pixel in row) for row in pixels]


def test_the_decoder_takes_row_ends_and_padding():
    assert decode_rows(bytes.fromhex("02 000001 0000 000102 0000 000100 0000"), 2, 2) == [b"\0\0\1" * 2] * 2


def loaded(masks=RASTER, **changes):
    instrument = noiseless("dlpc900-tdc1", **changes)
    instrument.set_sample(SPECTRUM_HZ)
    instrument.load(masks)
    return instrument


def test_the_dlp9000_takes_each_half_from_its_own_controller():
    instrument = loaded(mirrors={"chip": "DLP9000"}, geometry=EIGHT_CHANNELS | {"centre": [1284, 1500]})
    assert played(instrument, range(8), 0.01).counts == pytest.approx((SPECTRUM_HZ + DARK_HZ) * 0.01, abs=1)


def test_a_dlp9000_whose_second_controller_drops_out_fails_the_list():
    instrument = loaded(mirrors={"chip": "DLP9000"}, geometry=EIGHT_CHANNELS | {"centre": [1284, 1500]})
    instrument.ports.mirrors.second_controller_ready = False
    with pytest.raises(DeviceError, match="right half"):
        played(instrument, [7])


def test_lists_upload_no_image_and_keep_their_own_dwells(monkeypatch):
    instrument = loaded()
    monkeypatch.delitem(instrument.ports.mirrors._writes, Command.BEGIN_IMAGE)
    order, dwell_s = [7, 2, 7, 7, 2], np.array([0.01, 0.02, 0.01, 0.03, 0.004])
    batch = played(instrument, order, dwell_s)
    assert batch.dwell_s == pytest.approx(dwell_s)
    assert batch.counts == pytest.approx((SPECTRUM_HZ[order] + DARK_HZ) * dwell_s, abs=1)


def test_old_firmware_works_without_reordering():
    instrument = noiseless("dlpc900-tdc1")
    instrument.ports.mirrors.firmware = 4
    with pytest.raises(DeviceError, match="reorder = false"):
        instrument.load(RASTER)
    instrument = noiseless("dlpc900-tdc1", mirrors={"reorder": False})
    instrument.ports.mirrors.firmware = 4
    instrument.set_sample(SPECTRUM_HZ)
    instrument.load(RASTER)
    order = [5, 1, 6] * 9
    assert played(instrument, order, 0.01).counts == pytest.approx((SPECTRUM_HZ[order] + DARK_HZ) * 0.01, abs=1)


def test_one_wrong_bit_on_the_wire_changes_the_light(monkeypatch):
    encode = ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", lambda *given: encode(*given).replace(b"\x08\0\0\x80", b"\x08\0\0\x81"))
    assert played(loaded(), [0], 0.01).counts == pytest.approx((SPECTRUM_HZ[[0, 7]].sum() + DARK_HZ) * 0.01, abs=1)


START = (Command.RUN, b"\2")
CONFIGURE = (Command.CONFIGURE_TABLE, struct.pack("<HI", 8, 8))


@pytest.mark.parametrize(
    ("commands", "refusal"),
    [
        ([(Command.DEFINE_ENTRY, table_entry(0, 104, 105))], "exposure out of range"),
        ([(Command.DEFINE_ENTRY, table_entry(0, 105, 50))], "dark time out of range"),
        ([(Command.DEFINE_ENTRY, table_entry(400, 105, 105))], "pattern number"),
        ([(Command.DEFINE_ENTRY, table_entry(0, 500, 105)), START], "bad pattern definition"),
        ([(Command.CONFIGURE_TABLE, struct.pack("<HI", 7, 7)), START], "item absent"),
        ([(Command.DEFINE_ENTRY, b"\0\0" + table_entry(1, 105, 105)[2:]), CONFIGURE, START], "item absent"),
        ([(Command.BEGIN_IMAGE, struct.pack("<HI", 1, 999)), START], "item absent"),
        ([(Command.BEGIN_IMAGE, struct.pack("<HI", 0, 999)), (Command.IMAGE_DATA, b"\0\2" + bytes(512))], "parameter"),
        ([(Command.REORDER_TABLE, struct.pack("<HIH", 1, 1, 8))], "pattern number"),
        ([START, CONFIGURE], "wrong mode"),
        ([(Command.LAST_ERROR, b"")], "unknown command"),
        ([(Command.BEGIN_RIGHT_IMAGE, bytes(6))], "unknown command"),
    ],
)
def test_the_emulator_refuses_what_the_board_does(commands, refusal):
    link = loaded().mirrors._link
    for command in commands:
        link.send(*command)
    with pytest.raises(DeviceError, match=refusal):
        link.check("it")


def test_changing_mode_while_running_hangs_the_emulator():
    link = loaded().mirrors._link
    link.write(*START)
    with pytest.raises(DeviceError, match="did not reply"):
        link.write(Command.DISPLAY_MODE, b"\3")
