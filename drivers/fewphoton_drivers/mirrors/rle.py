"""The DLPC900's image format: a header, then 24 one-bit planes in enhanced run-length encoding."""

import struct

import numpy as np
from numpy.typing import NDArray

PLANES = 24
HEADER_BYTES = 48
END_OF_IMAGE = b"\x00\x01\x00"


class ImageEncoder:
    """Encodes images in which all mirrors of one channel are alike.

    The runs depend only on the channel map. They are found once, and each image merely fills in their pixels.
    """

    def __init__(self, channel_map: NDArray[np.int16]) -> None:
        self._rows, self._columns = channel_map.shape
        begins = np.ones(channel_map.shape, np.bool_)
        begins[:, 1:] = channel_map[:, 1:] != channel_map[:, :-1]
        as_above = np.zeros(channel_map.shape, np.bool_)
        as_above[1:] = channel_map[1:] == channel_map[:-1]
        start = np.flatnonzero(begins)
        length = np.diff(start, append=channel_map.size)
        copied = np.logical_and.reduceat(as_above.ravel(), start)
        literal = ~copied & (length == 1)

        # Neighbouring runs of a row that are copied, or literal, share one code.
        leads = start % self._columns == 0
        leads[1:] |= ~(copied[1:] & copied[:-1] | literal[1:] & literal[:-1])
        pixels = np.add.reduceat(length, np.flatnonzero(leads))[np.cumsum(leads) - 1]
        copied &= pixels > 1
        literal &= pixels > 1

        # A record is 00, 01, two bytes of length and three of pixel. Each kind of run sends some of them.
        long = pixels >= 128
        sent = np.column_stack([leads & (copied | literal), leads & copied, leads, leads & long, *[~copied] * 3])
        records = np.zeros(sent.shape, np.uint8)
        records[:, 1], records[:, 2], records[:, 3] = 1, pixels & 0x7F | long << 7, pixels >> 7
        self._template = records[sent]
        self._pixel_ends = np.cumsum(sent.sum(axis=1))[~copied]
        self._channel = channel_map.ravel()[start[~copied]]
        self.size_bytes = HEADER_BYTES + len(self._template) + len(END_OF_IMAGE)

    def encode(self, states: NDArray[np.bool_]) -> bytes:
        """Header and data of the image whose plane k is `states[k][channel_map]`."""
        data = self._template.copy()
        for place, eight_planes in enumerate(np.packbits(states, axis=0, bitorder="little")):
            data[self._pixel_ends - 1 - place] = eight_planes[self._channel]
        header = struct.pack("<4sHHI", b"Spld", self._columns, self._rows, self.size_bytes - HEADER_BYTES)
        header += b"\xff" * 8 + bytes(4) + bytes([1, 2, 1, 0, 0, 1])
        return header.ljust(HEADER_BYTES, b"\0") + bytes(data) + END_OF_IMAGE
