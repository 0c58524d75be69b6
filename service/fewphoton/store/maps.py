"""What is too large for a map's own row: its raw counts, and its pixels."""

import io
import zipfile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, insert, select

from fewphoton.store.database import Database
from fewphoton.store.record import Arrays
from fewphoton.store.tables import pictures, pieces


class StoredPiece(NamedTuple):
    """Exposures in the order that they were played."""

    pixel: NDArray[np.int64]
    mask: NDArray[np.int64]  # an index into the map's masks
    dwell_s: NDArray[np.float64]
    counts: NDArray[np.int64]


class MapStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_piece(self, map_id: str, number: int, piece: StoredPiece) -> None:
        """One that is sent again after a crash takes the place of the first."""
        # Steps between pixels are small, and pack to next to nothing.
        steps = np.diff(piece.pixel, prepend=0).astype(np.int32)
        counts = piece.counts.astype(np.min_scalar_type(piece.counts.max()))
        mask = piece.mask.astype(np.int16)
        arrays: Arrays = {"pixel_steps": steps, "mask": mask, "dwell_s": piece.dwell_s, "counts": counts}
        totals = {"exposure_s": float(piece.dwell_s.sum()), "photons": float(piece.counts.sum(dtype=float))}
        row = {"map": map_id, "number": number, **totals, "content": _packed(arrays)}
        with self._database.writing() as connection:
            connection.execute(insert(pieces).prefix_with("OR REPLACE"), row)

    def piece(self, map_id: str, number: int) -> StoredPiece:
        with self._database.reading() as connection:
            content = connection.execute(select(pieces.c.content).filter_by(map=map_id, number=number)).scalar_one()
        arrays = _unpacked(content)
        mask, counts = (arrays[name].astype(np.int64) for name in ("mask", "counts"))
        return StoredPiece(np.cumsum(arrays["pixel_steps"], dtype=np.int64), mask, arrays["dwell_s"], counts)

    def totals(self, map_id: str) -> tuple[int, float, int]:
        """The pieces, the exposure and the photons that are stored."""
        query = select(func.count(), func.total(pieces.c.exposure_s), func.total(pieces.c.photons))
        with self._database.reading() as connection:
            count, exposure_s, photons = connection.execute(query.where(pieces.c.map == map_id)).one()
        return count, exposure_s, int(photons)

    def add_picture(self, map_id: str, arrays: Arrays) -> None:
        """The first one stays."""
        row = {"map": map_id, "content": _packed(arrays)}
        with self._database.writing() as connection:
            connection.execute(insert(pictures).prefix_with("OR IGNORE"), row)

    def picture(self, map_id: str) -> Arrays | None:
        with self._database.reading() as connection:
            content = connection.scalar(select(pictures.c.content).filter_by(map=map_id))
        return None if content is None else _unpacked(content)


def _packed(arrays: Arrays) -> bytes:
    """As `numpy.savez_compressed`, whose own level of compression would take longer than the map."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array, allow_pickle=False)
    return content.getvalue()


def _unpacked(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content)) as file:
        return dict(file)
