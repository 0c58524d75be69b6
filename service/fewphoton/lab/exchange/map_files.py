"""A map as files for other programs."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewphoton.formats import csv_rows
from fewphoton.formats.images import drawing
from fewphoton.lab.exchange.exports import marks
from fewphoton.lab.exchange.extras import append_rows, require_extra
from fewphoton.lab.imaging import area
from fewphoton.lab.imaging.pictures import Pictures, shares_of, short, states_of
from fewphoton.schemas import maps as schema
from fewphoton.store import MapRecord
from fewphoton_designer.poisson.imaging import STATES

_LAYERS = ("state", "chemical_index", "best_match_index", "confidence", "brightness_hz", "amount", "amount_sd")
_OF_VALUES = ("value", "value_sd")
_STATE_COLOURS = {"empty": drawing.EMPTY, "unknown": drawing.UNKNOWN, "unsure": drawing.UNSURE}
_STATE_COLOURS |= {"predicted": drawing.COLOURS[2], "out_of_range": drawing.COLOURS[0]}
_ROWS_AT_A_TIME = 2**15


class MapFiles:
    """Each method writes one format."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures

    def _images(self, record: MapRecord) -> dict[str, NDArray[Any]]:
        """Each layer as (rows, columns), and the amounts as (chemicals, rows, columns)."""
        layers = {
            name: getattr(self._pictures.of(record), name) for name in _LAYERS + _OF_VALUES * bool(record.property)
        }
        return {
            name: values.reshape(*values.shape[:-1], record.rows, record.columns) for name, values in layers.items()
        }

    def _about(self, record: MapRecord) -> str:
        shown = schema.MapDetails.model_validate(dict(record)).model_dump(mode="json")
        return json.dumps(shown | {"states": states_of(record)})

    def npz(self, record: MapRecord, file: IO[bytes]) -> None:
        names = {"chemicals": np.array(record.chemicals, str), "states": np.array(states_of(record))}
        np.savez(file, allow_pickle=False, **self._images(record), **names, record=np.array(self._about(record)))

    def tiff(self, record: MapRecord, file: IO[bytes]) -> None:
        """A channel for each chemical, which is its amount or else 1 where it is named, and then the other layers."""
        require_extra("tifffile", "images", "OME-TIFF")
        import tifffile

        images = self._images(record)
        named = (images["chemical_index"] == index for index in range(len(record.chemicals)))
        channels = list(zip(record.chemicals, images["amount"] if len(images["amount"]) else named, strict=True))
        channels += [(f"{name} sd", sd) for name, sd in zip(record.chemicals, images["amount_sd"], strict=False)]
        if record.property:
            channels += [(record.property, images["value"]), (f"{record.property} sd", images["value_sd"])]
        channels += [(state, images["state"] == STATES.index(state)) for state in states_of(record)[1:]]
        channels += [(name, images[name]) for name in ("confidence", "brightness_hz")]
        # XML has no way to hold control characters.
        names = ["".join(filter(str.isprintable, name)) for name, _ in channels]
        ome: dict[str, Any] = {"axes": "CYX", "Channel": {"Name": names}, "Description": self._about(record)}
        if size_um := area.pixel_size_um(record):
            ome |= {"PhysicalSizeX": size_um[0], "PhysicalSizeY": size_um[1]}  # OME's default unit is µm
        shape, planes = (len(channels), record.rows, record.columns), (image.astype("f4") for _, image in channels)
        with tifffile.TiffWriter(tifffile.FileHandle(file, "wb", name="map.ome.tif"), ome=True) as writer:
            writer.write(planes, shape=shape, dtype="f4", photometric="minisblack", compression="zlib", metadata=ome)

    def hdf5(self, record: MapRecord, file: IO[bytes]) -> None:
        require_extra("h5py", "hdf5", "HDF5")
        import h5py

        with h5py.File(file, "w") as root:
            root.attrs["record"] = self._about(record)
            for name, texts in [("chemicals", record.chemicals), ("states", states_of(record))]:
                root[name] = np.array([text.replace("\0", "") for text in texts], h5py.string_dtype())
            if size_um := area.pixel_size_um(record):
                root.attrs["pixel_width_um"], root.attrs["pixel_height_um"] = size_um
            for name, image in {**self._images(record), "masks": record.masks.astype(np.uint8)}.items():
                if image.size:
                    root.create_dataset(name, data=image, compression="gzip", compression_opts=1)
            raw = root.create_group("exposures")
            for piece in self._pictures.pieces(record):
                append_rows(raw, piece._asdict(), chunk_values=2**14, compression="gzip", compression_opts=1)

    def png(self, record: MapRecord, file: IO[bytes]) -> None:
        require_extra("matplotlib", "images", "PNG")
        pixels, amounts = self._pictures.of(record), self._images(record)["amount"]
        keys: list[tuple[str, str]] = []
        shares, key = shares_of(record, pixels), np.zeros(len(pixels.state), np.int64)
        named = [record.chemicals.index(share.chemical) for share in shares if share.chemical]
        # A chemical keeps its colour from map to map, unless the model has more chemicals than there are colours.
        coloured = (
            range(len(record.chemicals))
            if len(record.chemicals) <= len(drawing.COLOURS)
            else sorted(named[: len(drawing.COLOURS)])
        )
        colours = dict(zip(coloured, drawing.COLOURS, strict=False))
        for share in shares:
            answer = record.chemicals.index(share.chemical) if share.chemical else -STATES.index(share.state)
            if colour := colours.get(answer) or _STATE_COLOURS.get(share.state):
                key[pixels.answers == answer] = len(keys)
                name = drawing.shortened(share.chemical) or share.state.capitalize().replace("_", " ")
                keys.append((colour, f"{name}  {share.share:.1%}"))
        if (others := np.isin(pixels.answers, list(set(named) - set(coloured)))).any():
            key[others] = len(keys)
            keys.append((drawing.OTHERS, f"Other chemicals  {others.mean():.1%}"))
        title = drawing.shortened(record.sample or record.id) + (
            f" ({', '.join(marks(record))})" if marks(record) else ""
        )
        largest = [(record.chemicals[index], amounts[index]) for index in np.argsort(-amounts.sum((1, 2)))]
        picture = drawing.Drawing(title, keys, key.reshape(record.rows, -1), largest, area.pixel_size_um(record))
        if record.mean_value is not None:
            values = [(record.property, pixels.value.reshape(record.rows, -1))]
            picture = replace(picture, amounts=values, scale_title=record.unit or "Value", least=None)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
            drawing.write_png(picture, file)

    def csv(self, record: MapRecord, file: IO[bytes]) -> None:
        """A row for each pixel."""
        file.writelines(line.encode() for line in csv_rows(self._pixel_rows(record)))

    def _pixel_rows(self, record: MapRecord) -> Iterator[Any]:
        pixels, names = self._pictures.of(record), np.array([*record.chemicals, ""], object)
        for start in range(0, len(pixels.state), _ROWS_AT_A_TIME):
            part = slice(start, start + _ROWS_AT_A_TIME)
            row, column = np.divmod(np.arange(len(pixels.state))[part], record.columns)
            columns = {"row": row, "column": column}
            if area.pixel_size_um(record):
                columns["x_um"], columns["y_um"] = area.positions_um(record, row, column)
            columns |= {"state": np.array(STATES)[pixels.state[part]], "chemical": names[pixels.chemical_index[part]]}
            columns |= {"best_match": names[pixels.best_match_index[part]]}
            columns |= {name: short(getattr(pixels, name)[part]) for name in ("confidence", "brightness_hz")}
            for name, amount, sd in zip(record.chemicals, pixels.amount, pixels.amount_sd, strict=False):
                columns |= {f"amount:{name}": short(amount[part]), f"amount_sd:{name}": short(sd[part])}
            for name in _OF_VALUES * bool(record.property):
                values = short(getattr(pixels, name)[part])
                columns[name] = np.where(np.isnan(values), "", values.astype(object))
            if not start:
                yield columns
            yield from zip(*(values.tolist() for values in columns.values()), strict=True)

    def particles(self, record: MapRecord, file: IO[bytes]) -> None:
        """A CSV with a row for each particle."""
        rows = (dict(particle).values() for particle in self._pictures.particles(record).particles)
        file.writelines(line.encode() for line in csv_rows([schema.Particle.model_fields, *rows]))
