"""A map's pixels: as it is made, once it has ended, and worked out again if it was cut short."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from fewphoton import limits
from fewphoton.errors import ConflictError, RefusedError, UnavailableError
from fewphoton.lab.imaging import area
from fewphoton.lab.imaging.setup import MapSetup
from fewphoton.lab.library.libraries import spelled_among
from fewphoton.schemas import maps as schema
from fewphoton.store import UNFINISHED, MapRecord, MapStore, StoredPiece
from fewphoton_designer.arrays import Floats, Singles
from fewphoton_designer.poisson import imaging
from fewphoton_designer.poisson.imaging import STATES, Pixels

SIGNIFICANT_DIGITS = 6  # that a single-precision number has


def record_piece(mapper: imaging.Mapper, piece: StoredPiece) -> None:
    mapper.record(imaging.Pass(piece.pixel, piece.mask, piece.dwell_s), piece.counts.astype(float))


def shares_of(record: MapRecord, pixels: Pixels) -> list[schema.AreaShare]:
    least = 1 - len(STATES)
    sizes = np.bincount(pixels.answers - least)
    return [
        schema.AreaShare(
            state=STATES[max(-answer, 0)],
            chemical=record.chemicals[answer] if answer >= 0 else "",
            pixels=int(size := sizes[answer - least]),
            share=size / len(pixels.state),
        )
        for answer in (np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)] + least).tolist()
    ]


def summary_of(record: MapRecord, pixels: Pixels) -> dict[str, Any]:
    """The record's fields once these are its pixels."""
    values = pixels.value[~np.isnan(pixels.value)].astype(float)
    mean, spread = (float(values.mean()), float(values.std())) if len(values) else (None, None)
    shares = shares_of(record, pixels)
    return {"shares": shares, "mean_value": mean, "value_spread": spread, "pictures": record.pictures + 1}


def states_of(record: MapRecord) -> tuple[str, ...]:
    """Those that its `state` indexes. The last two are for values."""
    return STATES if record.property else STATES[:-2]


def short(values: Singles) -> Floats:
    """Without the false digits that single precision would show as text."""
    scale = 10.0 ** (SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.maximum(abs(values), 1e-35), dtype=float)))
    return np.asarray(np.rint(values * scale) / scale)


class Pictures:
    def __init__(self, store: MapStore, setup: MapSetup) -> None:
        self._store, self._setup = store, setup
        self.live: dict[str, Pixels] = {}  # of the maps that the instrument is making
        self._stored, self._one_at_a_time = lru_cache(2)(self._load), threading.Lock()

    def restored(self, record: MapRecord) -> imaging.Mapper:
        """With all of the map's stored counts."""
        mapper = self._setup.mapper(record)
        for piece in self.pieces(record):
            record_piece(mapper, piece)
        return mapper

    def pieces(self, record: MapRecord) -> Iterator[StoredPiece]:
        return (self._store.piece(record.counts_of or record.id, number) for number in range(record.trips))

    def concluded(self, record: MapRecord, mapper: imaging.Mapper) -> MapRecord:
        """Stores the final pixels, and gives the record that goes with them."""
        pixels = mapper.pixels(final=True)
        self._store.add_picture(record.id, vars(pixels))
        return record.model_copy(update=summary_of(record, pixels))

    def of(self, record: MapRecord) -> Pixels:
        if (live := self.live.get(record.id)) is not None:
            return live
        with self._one_at_a_time:  # a large one takes time and memory
            with suppress(LookupError):
                return self._stored(record.id)
            if not record.trips or record.status in ("queued", "running"):
                raise ConflictError(f"The map has the status {record.status}, and no picture. It needs counts first.")
            pixels = self.restored(record).pixels(final=True)
            if record.status not in UNFINISHED:
                with suppress(UnavailableError):  # on a full disk it is only worked out again
                    self._store.add_picture(record.id, vars(pixels))
            return pixels

    def _load(self, map_id: str) -> Pixels:
        if (arrays := self._store.picture(map_id)) is None:
            raise LookupError
        return Pixels(**arrays)

    def view(self, record: MapRecord, offset: int, limit: int | None) -> schema.MapPixels:
        size, lists = record.rows * record.columns, 5 + 2 * len(record.chemicals) * (record.task == "quantify")
        lists += 2 * bool(record.property)
        part = slice(offset, min(size, offset + (limit or size)))
        if offset >= size:
            raise RefusedError(f"The map has {size:,} pixels, so offset must be less.")
        if (part.stop - offset) * lists > limits.PIXELS_REPLY_VALUES:
            most = limits.PIXELS_REPLY_VALUES // lists
            raise RefusedError(f"A reply holds {most:,} of this map's pixels. Use offset and limit, or export the map.")
        pixels = self.of(record)
        return schema.MapPixels.model_validate(
            record.model_dump(include={"chemicals", "rows", "columns"})
            | {"offset": offset, "states": states_of(record)}
            | {name: getattr(pixels, name)[part] for name in ("state", "chemical_index", "best_match_index")}
            | {
                name: short(getattr(pixels, name)[part])
                for name in ("confidence", "brightness_hz", "value", "value_sd")
            }
            | {name: list(short(getattr(pixels, name)[:, part])) for name in ("amount", "amount_sd")}
        )

    def layer(self, record: MapRecord, layer: schema.Layer, chemical: str) -> Singles:
        values = getattr(self.of(record), layer)
        if not values.size:
            raise RefusedError("Only a map of a design that quantifies has amounts, and one that predicts has values.")
        if values.ndim == 2:
            values = values[record.chemicals.index(spelled_among(chemical, record.chemicals, "map's model"))]
        return np.asarray(values, "<f4")

    def particles(self, record: MapRecord, least_pixels: int = 1, part: slice = slice(None)) -> schema.Particles:
        found = imaging.particles_of(imaging.Grid(record.rows, record.columns), self.of(record))
        large, names = np.flatnonzero(found.pixels >= least_pixels), np.array([*record.chemicals, ""], object)
        columns = {name: values[large[part]] for name, values in vars(found).items()}
        columns["chemical"] = names[columns.pop("chemical_index")]
        metric = dict(zip(("x_um", "y_um"), area.positions_um(record, columns["row"], columns["column"]), strict=True))
        metric["area_um2"] = columns["pixels"] * np.prod(area.pixel_size_um(record) or np.nan)
        metric["diameter_um"] = 2 * np.sqrt(metric["area_um2"] / np.pi)
        columns |= {name: np.where(np.isnan(values), None, values) for name, values in metric.items()}  # type: ignore[call-overload]
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        particles = [schema.Particle(**dict(zip(columns, row, strict=True))) for row in rows]
        return schema.Particles(n_particles=len(large), particles=particles)
