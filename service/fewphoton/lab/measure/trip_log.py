"""The counts of one run, trip by trip, and what its record says of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton.lab.jobs.lifecycle import amended
from fewphoton.lab.measure.results import answer, result_arrays
from fewphoton.store import Record
from fewphoton_designer.poisson import Exposures, Measurement

EXPOSURE = np.dtype([("trip", "<i4"), ("mask", "<i4"), ("dwell_s", "<f8"), ("counts", "<i8")])
"""`mask` indexes the design's bank."""


def exposures_of(table: NDArray[Any]) -> Exposures:
    return Exposures(table["mask"].astype(np.int64), table["dwell_s"].copy())


class TripLog:
    """The loop of every run: `plan`, `add` the counts as they come, `close_trip`, and again."""

    def __init__(self, measurement: Measurement, earlier: NDArray[Any] | None = None) -> None:
        """`earlier` exposures are replayed, which brings a waiting run back after a restart."""
        self.measurement = measurement
        self._trips: list[NDArray[Any]] = []
        self._open: list[NDArray[Any]] = []
        if earlier is not None and len(earlier):
            for trip in np.split(earlier, np.flatnonzero(np.diff(earlier["trip"])) + 1):
                self.plan()
                self._open = [trip]
                self.close_trip()

    def plan(self) -> Exposures | None:
        return self.measurement.next_exposures()

    def rows(self, mask: NDArray[Any], dwell_s: ArrayLike, counts: ArrayLike) -> NDArray[Any]:
        rows = np.empty(len(mask), EXPOSURE)
        rows["trip"], rows["mask"], rows["dwell_s"], rows["counts"] = len(self._trips), mask, dwell_s, counts
        return rows

    def add(self, mask: NDArray[Any], dwell_s: ArrayLike, counts: ArrayLike) -> None:
        self._open.append(self.rows(mask, dwell_s, counts))

    def close_trip(self) -> None:
        trip = self._open[0] if len(self._open) == 1 else np.concatenate(self._open)
        self.measurement.record(exposures_of(trip), trip["counts"].copy())
        self._trips.append(trip)
        self._open = []

    def counted(self, record: Record, **arrays: NDArray[Any]) -> Record:
        """The record with the counts so far."""
        table = np.concatenate([np.empty(0, EXPOSURE), *self._trips, *self._open])
        summary = {
            "exposure_s": float(table["dwell_s"].sum()),
            "photons": sum(table["counts"].tolist()),
            "trips": len(self._trips),
        }
        return amended(record, summary, arrays={"exposures": table, **arrays})

    def concluded(self, record: Record) -> Record:
        result = self.measurement.result()
        return amended(self.counted(record, **result_arrays(result)), answer(result))


def exposure_fields(arrays: Mapping[str, NDArray[Any]], bank: NDArray[np.bool_]) -> dict[str, Any]:
    """The reply's `masks`, `exposures` and `next`."""
    done, planned = (arrays.get(name, np.empty(0, EXPOSURE)) for name in ("exposures", "next"))
    used, index = np.unique(done["mask"], return_inverse=True)
    columns = zip(index.tolist(), done["dwell_s"].tolist(), done["counts"].tolist(), strict=True)
    return {
        "masks": bank[used],
        "exposures": [{"mask": mask, "dwell_s": dwell_s, "counts": counts} for mask, dwell_s, counts in columns],
        "next": [{"mask": bank[mask], "dwell_s": dwell_s} for mask, dwell_s in planned[["mask", "dwell_s"]].tolist()],
    }
