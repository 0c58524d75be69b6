"""The counts of one run, trip by trip, and what its record says of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton.lab.measure.results import answer_of, tables_of
from fewphoton.store import RunRecord
from fewphoton.store.kinds import EXPOSURE
from fewphoton_designer import poisson
from fewphoton_designer.poisson import Exposures, Measurement


def exposures_of(table: NDArray[Any]) -> Exposures:
    return Exposures(table["mask"].astype(np.int64), table["dwell_s"].copy())


class TripLog:
    """The loop of every run: `plan`, `add` the counts as they come, `close_trip`, and again."""

    def __init__(self, measurement: Measurement, earlier: NDArray[Any]) -> None:
        """`earlier` exposures are replayed, which brings a waiting run back after a restart."""
        self.measurement = measurement
        self._trips: list[NDArray[Any]] = []
        self._open: list[NDArray[Any]] = []
        if len(earlier):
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

    def counted(self, record: RunRecord) -> RunRecord:
        """A copy of the record with the counts so far."""
        record = record.model_copy()
        record.exposures = table = np.concatenate([np.empty(0, EXPOSURE), *self._trips, *self._open])
        record.exposure_s, record.photons = float(table["dwell_s"].sum()), sum(table["counts"].tolist())
        record.trips, record.next, record.belief = len(self._trips), table[:0], np.empty(0)
        return record

    def concluded(self, record: RunRecord) -> RunRecord:
        return answered(self.counted(record), self.measurement.result())


def answered(record: RunRecord, result: poisson.Result) -> RunRecord:
    """A copy of the record with this result in place of any other."""
    record = record.model_copy(update=dict(answer_of(result, record.closed_set)))
    record.channels, record.chemicals = tables_of(result)
    return record


def exposure_fields(record: RunRecord, bank: NDArray[np.bool_]) -> dict[str, Any]:
    """The reply's `masks`, `exposures` and `next`."""
    done, planned = record.exposures, record.next if record.status == "waiting" else record.next[:0]
    used, index = np.unique(done["mask"], return_inverse=True)
    columns = zip(index.tolist(), done["dwell_s"].tolist(), done["counts"].tolist(), strict=True)
    return {
        "masks": bank[used],
        "exposures": [{"mask": mask, "dwell_s": dwell_s, "counts": counts} for mask, dwell_s, counts in columns],
        "next": [{"mask": bank[mask], "dwell_s": dwell_s} for mask, dwell_s in planned[["mask", "dwell_s"]].tolist()],
    }
