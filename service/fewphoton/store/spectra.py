"""The spectra of libraries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, insert, select

from fewphoton.store import records
from fewphoton.store.database import Database, share
from fewphoton.store.kinds import LibraryRecord
from fewphoton.store.tables import members, spectra

_FLOAT = np.dtype("<f8")
_ROWS_AT_A_TIME = 1000


@dataclass(frozen=True, eq=False)
class StoredSpectrum:
    chemical: str
    source: str
    x_unit: str
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    sd: NDArray[np.float64] | None = None  # only a scan has it, and its `y` is photons a second in each channel
    number: int | None = None  # None until it is stored
    position: tuple[float, float] | None = None  # x and y on the sample
    not_raman: str = ""  # what it is instead
    properties: tuple[tuple[str, str, float], ...] = ()  # each as its name, unit and value


class Axis(NamedTuple):
    source: str
    x_unit: str
    x: NDArray[np.float64]
    not_raman: str


class SpectrumStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, library: LibraryRecord, content: Sequence[StoredSpectrum]) -> None:
        """Store a library whole, or not at all."""
        with self._database.writing() as connection:
            add_library(connection, library, content)

    def axes(self, library_id: str) -> list[Axis]:
        """The different ones of each file or scan, which is much less to read than the spectra."""
        query = select(*spectra.c[Axis._fields]).join_from(members, spectra).distinct()
        axis = cache(lambda digest: _unpacked(self._database.shared(digest)))
        with self._database.reading() as connection:
            rows = connection.execute(query.where(members.c.library == library_id))
            return [Axis(row.source, row.x_unit, axis(row.x), row.not_raman) for row in rows]

    def spectra(
        self, library_id: str, chemical: str = "", offset: int = 0, limit: int | None = None, source: str = ""
    ) -> dict[int, StoredSpectrum]:
        """By position in the library."""
        query = select(members, spectra).join_from(members, spectra).where(members.c.library == library_id)
        if chemical:
            query = query.where(members.c.chemical == chemical)
        if source:
            query = query.where(spectra.c.source == source)
        axis = cache(lambda digest: _unpacked(self._database.shared(digest)))
        with self._database.reading() as connection:
            return {
                row.position: StoredSpectrum(
                    chemical=row.chemical,
                    source=row.source,
                    x_unit=row.x_unit,
                    x=axis(row.x),
                    y=_unpacked(row.y),
                    sd=None if row.sd is None else _unpacked(row.sd),
                    number=row.number,
                    position=None if row.position_x is None else (row.position_x, row.position_y),
                    not_raman=row.not_raman,
                    properties=tuple(map(tuple, row.properties)),
                )
                for row in connection.execute(query.order_by(members.c.position).offset(offset).limit(limit))
            }


def add_library(connection: Connection, library: LibraryRecord, content: Sequence[StoredSpectrum]) -> None:
    records.add_record(connection, library)
    digest_of = cache(lambda axis: share(connection, axis))
    unused = count(connection.execute(select(func.coalesce(func.max(spectra.c.number), 0))).scalar_one() + 1)
    numbers = [next(unused) if spectrum.number is None else spectrum.number for spectrum in content]
    rows = (
        {
            "number": number,
            "source": spectrum.source,
            "x_unit": spectrum.x_unit,
            "x": digest_of(_packed(spectrum.x)),
            "y": _packed(spectrum.y),
            "sd": None if spectrum.sd is None else _packed(spectrum.sd),
            "not_raman": spectrum.not_raman,
            **dict(zip(("position_x", "position_y"), spectrum.position or (None, None), strict=True)),
        }
        for number, spectrum in zip(numbers, content, strict=True)
        if spectrum.number is None
    )
    while some := list(islice(rows, _ROWS_AT_A_TIME)):
        connection.execute(insert(spectra), some)
    listed = [
        {"position": position, "chemical": spectrum.chemical, "spectrum": number, "properties": spectrum.properties}
        for position, (spectrum, number) in enumerate(zip(content, numbers, strict=True))
    ]
    connection.execute(insert(members).values(library=library.id), listed)


def _packed(values: NDArray[np.float64]) -> bytes:
    return np.asarray(values, _FLOAT).tobytes()


def _unpacked(content: bytes) -> NDArray[np.float64]:
    return np.frombuffer(content, _FLOAT)
