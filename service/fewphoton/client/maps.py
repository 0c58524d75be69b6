"""Chemical maps as Python calls."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewphoton.client.arguments import Ref, Target, as_tags, format_of, id_of, in_path
from fewphoton.client.connection import Connection, new_key
from fewphoton.schemas.choices import MapFormat
from fewphoton.schemas.maps import Estimate, Map, MapSummary, Particle, Particles

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_SUFFIXES = {
    ".tif": "tiff",
    ".tiff": "tiff",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".png": "png",
    ".csv": "csv",
    ".npz": "npz",
}
_PARTICLES_AT_A_TIME = 100_000


@dataclass(frozen=True, eq=False)
class Images:
    """A map's pixels as arrays of (rows, columns), with the meanings that docs/maps.md gives."""

    chemicals: NDArray[np.str_]
    states: NDArray[np.str_]
    state: NDArray[np.int8]
    chemical_index: NDArray[np.int16]
    best_match_index: NDArray[np.int16]
    confidence: NDArray[np.float32]
    brightness_hz: NDArray[np.float32]
    amount: NDArray[np.float32]  # (chemicals, rows, columns); empty unless the design quantifies
    amount_sd: NDArray[np.float32]
    value: NDArray[np.float32] | None = None  # if the design predicts; NaN where there is none
    value_sd: NDArray[np.float32] | None = None

    @property
    def chemical(self) -> NDArray[np.str_]:
        """Each pixel's name, which is empty where none is given."""
        import numpy as np

        return np.append(self.chemicals, "")[self.chemical_index]


class MapCalls(Connection):
    """`options` are the request's further fields, as in docs/maps.md."""

    def map(
        self,
        design: Ref,
        rows: int,
        columns: int,
        *,
        metadata: Mapping[str, str | float] | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Map:
        body = {"design_id": id_of(design), "rows": rows, "columns": columns, "metadata": as_tags(metadata)}
        return self._start(Map, "/maps", body | options, wait)

    def estimate_map(self, design: Ref, rows: int, columns: int, **options: Any) -> Estimate:
        """How long `map` would take with the same arguments."""
        body = {"design_id": id_of(design), "rows": rows, "columns": columns, **options, "metadata": None}
        return self._send(Estimate, "POST", "/maps/estimate", body)

    def send_map_counts(self, waiting: Map, counts: ArrayLike) -> Map:
        """Answer the `next` of a map that was started with `external=True`."""
        return self._send(Map, "POST", f"/maps/{waiting.id}/counts", {"counts": counts, "trip": waiting.trips})

    def map_from_stack(
        self,
        design: Ref,
        stack: str | os.PathLike[str] | NDArray[Any],
        *,
        dwell_s: ArrayLike = (),
        wait: bool = True,
        **options: Any,
    ) -> Map:
        """From a TIFF or .npy file, or an array, of counts through the design's masks: (masks, rows, columns)."""
        import numpy as np

        if isinstance(stack, np.ndarray):
            np.save(saved := io.BytesIO(), stack, allow_pickle=False)
            file = ("The array", saved.getvalue())
        else:
            file = (Path(stack).name, Path(stack).read_bytes())
        form: dict[str, Any] = {name: str(value) for name, value in options.items() if value is not None}
        form |= {"design_id": id_of(design), "dwell_s": list(map(str, np.ravel(dwell_s)))}
        reply = self.request("POST", "/maps/from-stack", data=form, files={"file": file}, headers=new_key())
        made = self._read(Map, reply)
        return self.wait(made) if wait else made

    def reinfer_map(self, source: Ref, model: Ref, **options: Any) -> Map:
        return self._start(Map, f"/maps/{in_path(source)}/reinfer", {"model_id": id_of(model), **options}, wait=True)

    def get_map(self, record: Ref) -> Map:
        return self._get(Map, f"/maps/{in_path(record)}")

    def maps(self, limit: int = 50, **filters: Any) -> list[MapSummary]:
        return self._list(MapSummary, "/maps", limit, **filters)

    def pixels(self, record: Ref) -> Images:
        import numpy as np

        reply = self.request("GET", f"/exports/maps/{in_path(record)}", params={"format": "npz"})
        with np.load(io.BytesIO(reply.content)) as arrays:
            return Images(**{field.name: arrays[field.name] for field in fields(Images) if field.name in arrays})

    def particles(self, record: Ref, min_pixels: int = 1) -> list[Particle]:
        """The largest first."""
        found: list[Particle] = []
        while True:
            query = {"min_pixels": min_pixels, "offset": len(found), "limit": _PARTICLES_AT_A_TIME}
            page = self._get(Particles, f"/maps/{in_path(record)}/particles", **query)
            found += page.particles
            if len(found) >= page.n_particles:
                return found

    def export_map(self, record: Ref, to: Target = ".", *, format: MapFormat | None = None) -> Path:
        return self.download(f"/exports/maps/{in_path(record)}", to, format=format or format_of(to, _SUFFIXES, "tiff"))
