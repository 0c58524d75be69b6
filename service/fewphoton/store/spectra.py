"""The spectra of libraries."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, func, insert, literal, select

from fewphoton.errors import UnavailableError
from fewphoton.store import records
from fewphoton.store.database import Database, share
from fewphoton.store.kinds import LibraryRecord
from fewphoton.store.room import FULL
from fewphoton.store.tables import members, spectra

_FLOAT = np.dtype("<f8")
_VALUES_AT_A_TIME = 2**19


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
        """Store a library whole, or not at all. Its spectra go first, a few at a time, so that runs are not held up."""
        # A disk that one transaction fills has its room again afterwards. One that several fill does not.
        new_values = sum(len(spectrum.y) for spectrum in content if spectrum.number is None)
        if new_values > _VALUES_AT_A_TIME and self._database.free_bytes() < 2 * new_values * _FLOAT.itemsize:
            raise UnavailableError(f"There is no room for so large a library. {FULL}")
        numbers: list[int] = []
        try:
            for portion in _portions(content):
                rows = _new_rows(portion)  # meanwhile, a writer that waits takes its turn
                with self._database.writing() as connection:
                    stored = _add_spectra(connection, portion, rows)
                numbers += stored
            with self._database.writing() as connection:
                _add_members(connection, library, content, numbers)
        except BaseException:
            with suppress(UnavailableError), self._database.writing() as connection:
                records.delete_unused_spectra(connection, numbers)
            raise

    def sweep(self) -> None:
        """Remove the spectra of a library that a kill or a full disk cut short. Only while none is being added."""
        last_used = select(func.coalesce(func.max(members.c.spectrum), 0)).scalar_subquery()
        with suppress(UnavailableError), self._database.writing() as connection:
            connection.execute(delete(spectra).where(spectra.c.number > last_used))

    def axes(self, library_id: str) -> list[Axis]:
        """The different ones of each file or scan, which is much less to read than the spectra."""
        query = select(*spectra.c[Axis._fields]).join_from(members, spectra).distinct()
        axis = cache(lambda digest: _unpacked(self._database.shared(digest)))
        with self._database.reading() as connection:
            rows = connection.execute(query.where(members.c.library == library_id))
            return [Axis(row.source, row.x_unit, axis(row.x), row.not_raman) for row in rows]

    def spectra(
        self,
        library_id: str,
        chemical: str = "",
        offset: int = 0,
        limit: int | None = None,
        source: str = "",
        *,
        intensities: bool = True,
    ) -> dict[int, StoredSpectrum]:
        """By position in the library. Without `intensities`, which are nearly all of its size, each `y` is empty."""
        y = spectra.c.y if intensities else literal(b"")
        query = select(members, *(column for column in spectra.c if column is not spectra.c.y), y.label("y"))
        query = query.join_from(members, spectra).where(members.c.library == library_id)
        if chemical:
            query = query.where(members.c.chemical == chemical)
        if source:
            query = query.where(spectra.c.source == source)
        query = query.order_by(members.c.position).offset(offset).limit(limit)
        axis, found = cache(lambda digest: _unpacked(self._database.shared(digest))), {}
        with self._database.reading() as connection:
            # One block goes back to the system afterwards, as many small ones would not.
            room = np.empty(sum(connection.scalars(query.with_only_columns(func.length(y)))) // _FLOAT.itemsize)
            for row in connection.execute(query):
                stored = _unpacked(row.y)
                own, room = room[: len(stored)], room[len(stored) :]
                own[:] = stored
                found[row.position] = StoredSpectrum(
                    chemical=row.chemical,
                    source=row.source,
                    x_unit=row.x_unit,
                    x=axis(row.x),
                    y=own,
                    sd=None if row.sd is None else _unpacked(row.sd),
                    number=row.number,
                    position=None if row.position_x is None else (row.position_x, row.position_y),
                    not_raman=row.not_raman,
                    properties=tuple(map(tuple, row.properties)),
                )
        return found


def add_library(connection: Connection, library: LibraryRecord, content: Sequence[StoredSpectrum]) -> None:
    """Within the caller's transaction."""
    numbers = [number for some in _portions(content) for number in _add_spectra(connection, some, _new_rows(some))]
    _add_members(connection, library, content, numbers)


def _portions(content: Sequence[StoredSpectrum]) -> Iterator[Sequence[StoredSpectrum]]:
    start = values = 0
    for end, spectrum in enumerate(content, 1):
        values += len(spectrum.y) if spectrum.number is None else 0
        if values >= _VALUES_AT_A_TIME or end == len(content):
            yield content[start:end]
            start, values = end, 0


def _new_rows(content: Sequence[StoredSpectrum]) -> list[dict[str, Any]]:
    """Of those that are not stored yet. `x` is still the axis itself, which most have in common."""
    axes = {id(spectrum.x): spectrum.x for spectrum in content}
    packed_axes = {key: _packed(x) for key, x in axes.items()}
    return [
        {
            "source": spectrum.source,
            "x_unit": spectrum.x_unit,
            "x": packed_axes[id(spectrum.x)],
            "y": _packed(spectrum.y),
            "sd": None if spectrum.sd is None else _packed(spectrum.sd),
            "not_raman": spectrum.not_raman,
            **dict(zip(("position_x", "position_y"), spectrum.position or (None, None), strict=True)),
        }
        for spectrum in content
        if spectrum.number is None
    ]


def _add_spectra(connection: Connection, content: Sequence[StoredSpectrum], rows: list[dict[str, Any]]) -> list[int]:
    """Gives the number of each, whether it is new or not."""
    digest_of = cache(lambda axis: share(connection, axis))
    first = connection.execute(select(func.coalesce(func.max(spectra.c.number), 0))).scalar_one() + 1
    if rows:
        numbered = [row | {"number": number, "x": digest_of(row["x"])} for number, row in enumerate(rows, first)]
        connection.execute(insert(spectra), numbered)
    unused = count(first)
    return [next(unused) if spectrum.number is None else spectrum.number for spectrum in content]


def _add_members(
    connection: Connection, library: LibraryRecord, content: Sequence[StoredSpectrum], numbers: Sequence[int]
) -> None:
    records.add_record(connection, library)
    listed = [
        {"position": position, "chemical": spectrum.chemical, "spectrum": number, "properties": spectrum.properties}
        for position, (spectrum, number) in enumerate(zip(content, numbers, strict=True))
    ]
    connection.execute(insert(members).values(library=library.id), listed)


def _packed(values: NDArray[np.float64]) -> bytes:
    return np.asarray(values, _FLOAT).tobytes()


def _unpacked(content: bytes) -> NDArray[np.float64]:
    return np.frombuffer(content, _FLOAT)
