"""A monitor's runs, which are many and much alike, packed without loss against the text of its first."""

import io
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, insert, select

from fewphoton.store.kinds import CHEMICAL, EXPOSURE
from fewphoton.store.record import Arrays, Parts
from fewphoton.store.tables import shared

_FILTERED = ("outcome", "alarm")  # SQL reads these, so they stay plain too
_DICTIONARY = select(shared.c.content).where(shared.c.digest == bindparam("monitor"))
_RAW = -15  # deflate with no header
_WHOLE = np.dtype("<i8")
_NANO = 1e9
_MIDDLE = 128  # keeps a small remainder of either sign within one byte


def dictionary_of(connection: Connection, monitor_id: str) -> bytes:
    return connection.scalar(_DICTIONARY, {"monitor": monitor_id}) or b""


def columns_of(connection: Connection, parts: Parts) -> dict[str, Any]:
    """For the table `contents`."""
    monitor_id, words = parts.summary["monitor_id"], json.dumps([parts.summary, parts.detail]).encode()
    if not (dictionary := dictionary_of(connection, monitor_id)):
        dictionary = _as_bytes({"exposures": np.zeros(1, EXPOSURE), "chemicals": np.zeros(1, CHEMICAL)}) + words
        connection.execute(insert(shared), {"digest": monitor_id, "content": dictionary})
    return {
        "summary": {name: parts.summary[name] for name in _FILTERED if parts.summary[name]},
        "detail": {},
        "packed": _deflated(words, dictionary),
        "arrays": _deflated(_as_bytes(parts.arrays), dictionary) if parts.arrays else b"",
    }


def parts_of(lifecycle: dict[str, Any], packed: bytes, arrays: bytes, dictionary: bytes) -> Parts:
    summary, detail = json.loads(_inflated(packed, dictionary))
    return Parts(lifecycle, summary, detail, _as_tables(_inflated(arrays, dictionary)) if arrays else {})


def _as_bytes(tables: Arrays) -> bytes:
    """A line of JSON, then each column as whole numbers: all their first bytes, then their second, and so on."""
    heading, columns = [], []
    for name, table in tables.items():
        steps = []
        for column in map(table.__getitem__, table.dtype.names or ()):
            if column.dtype.kind == "f":
                # A dwell is a whole number of a clock's ticks, but for its last bit.
                nanos = np.rint(np.clip(np.nan_to_num(column), -_NANO, _NANO) * _NANO).astype(_WHOLE)
                steps.append(int(np.gcd.reduce(nanos)) or 1)
                columns += [nanos // steps[-1], column.view(_WHOLE) - (nanos / _NANO).view(_WHOLE) + _MIDDLE]
            else:
                columns.append(column.astype(_WHOLE))
        heading.append([name, table.dtype.descr, len(table), steps])
    by_byte = (column.view(np.uint8).reshape(len(column), -1).T.tobytes() for column in columns)
    return json.dumps(heading).encode() + b"\n" + b"".join(by_byte)


def _as_tables(content: bytes) -> dict[str, NDArray[Any]]:
    file, tables = io.BytesIO(content), {}

    def column(rows: int) -> NDArray[np.int64]:
        return (
            np.frombuffer(file.read(rows * _WHOLE.itemsize), np.uint8).reshape(-1, rows).T.copy().view(_WHOLE).ravel()
        )

    for name, fields, rows, steps in json.loads(file.readline()):
        tables[name] = table = np.empty(rows, list(map(tuple, fields)))
        for field, _ in fields:
            if table[field].dtype.kind == "f":
                near = column(rows) * steps.pop(0) / _NANO
                table[field] = (near.view(_WHOLE) + column(rows) - _MIDDLE).view("<f8")
            else:
                table[field] = column(rows)
    return tables


def _deflated(content: bytes, dictionary: bytes) -> bytes:
    deflater = zlib.compressobj(wbits=_RAW, zdict=dictionary)
    return deflater.compress(content) + deflater.flush()


def _inflated(content: bytes, dictionary: bytes) -> bytes:
    return zlib.decompressobj(_RAW, dictionary).decompress(content)
