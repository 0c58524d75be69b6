"""Maps that the instrument makes, and maps from counts that exist already."""

import time
from concurrent.futures import Executor
from contextlib import closing, suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fewphoton.errors import ConflictError, RefusedError, UnavailableError
from fewphoton.lab.imaging import area, in_worker
from fewphoton.lab.imaging.pictures import Pictures, record_piece, summary_of
from fewphoton.lab.imaging.setup import MapSetup
from fewphoton.lab.instrument.channels import require_same_channels
from fewphoton.lab.instrument.thread import InstrumentThread
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.library.uploads import read_uploads
from fewphoton.schemas import maps as schema
from fewphoton.store import UNFINISHED, MapRecord, MapStore, StoredPiece
from fewphoton.store.record import LIFECYCLE
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson import imaging
from fewphoton_drivers.scanning import Path

STORE_EVERY_S = 0.5  # of waiting for the instrument, which is the most that a kill can lose
STORE_EVERY_EXPOSURES = 2**18
PICTURE_EVERY_S = 0.3
PICTURE_PATIENCE = 10  # times what a picture took to make, before the next
TOO_SHORT = "The time limit is too short for even one exposure. Raise it."


class Maps:
    def __init__(
        self,
        jobs: Jobs,
        pool: ProcessPool,
        lane: Executor,
        thread: InstrumentThread,
        store: MapStore,
        setup: MapSetup,
        pictures: Pictures,
    ) -> None:
        self._jobs, self._pool, self._lane, self._thread, self._store = jobs, pool, lane, thread, store
        self._setup, self._pictures, self.estimate = setup, pictures, setup.estimate

    def start(self, request: schema.MapRequest) -> Job[MapRecord]:
        record = self._setup.to_measure(request)

        def measure(job: Job[MapRecord]) -> None:
            # The instrument may have changed while this was queued.
            now = self._setup.to_measure(request.model_copy(update={"design_id": record.design_id}))
            job.record = now.model_copy(update={name: getattr(job.record, name) for name in LIFECYCLE})
            _Making(job, self._thread, self._store, self._setup, self._pictures).run()

        return self._jobs.start(record, self._thread.lane, measure)

    def read_stack(self, name: str, file: BinaryIO) -> NDArray[Any]:
        return read_uploads(self._pool, in_worker.read_counts, [(name, file)])

    def from_stack(self, request: schema.MapRequest, counts: NDArray[Any], dwell_s: Floats | None) -> Job[MapRecord]:
        """From (masks, rows, columns) of counts through the design's fixed plan, and a pixel's dwell for each mask."""
        design = self._setup.designs.load(self._setup.designs.id_of(request.design_id)).design
        if len(counts) != len(design.masks):
            raise RefusedError(f"The stack has {len(counts)} images, and needs {len(design.masks)}: one for each mask.")
        if dwell_s is not None and len(dwell_s) not in (1, len(counts)):
            raise RefusedError(
                f"dwell_s has {len(dwell_s)} values, and needs one, or one for each of the {len(counts)} images."
            )
        each_s = design.dwell_s if dwell_s is None else np.resize(dwell_s, len(counts))

        def infer(job: Job[MapRecord]) -> None:
            pixel = np.arange(counts[0].size)
            for mask, image in enumerate(counts):
                played = pixel, np.full(len(pixel), mask), np.full(len(pixel), each_s[mask])
                piece = StoredPiece(*played, image.ravel().astype(np.int64))
                self._store.add_piece(job.record.id, mask, piece)
                job.record = with_piece(job.record, piece)
            self._infer(job)

        return self._jobs.start(self._setup.new(request, design.masks), self._lane, infer)

    def reinfer(self, map_id: str, request: schema.ReinferMapRequest) -> Job[MapRecord]:
        source = self._jobs.get(MapRecord, map_id)
        if source.status in UNFINISHED or not source.trips:
            raise ConflictError(f"The map has the status {source.status}. Only ended maps with counts can be inferred.")
        measured, other = (self._setup.models.load(each) for each in (source.model_id, request.model_id))
        require_same_channels(measured.channels, other.channels, "map")
        closed_set = source.closed_set if request.closed_set is None else request.closed_set
        changes = self._setup.under_model(request.model_id, source.rows * source.columns, closed_set)
        changes |= {"closed_set": closed_set, "target_confidence": request.confidence or source.target_confidence}
        changes |= {"source_map_id": map_id, "counts_of": source.counts_of or map_id, "shares": [], "pictures": 0}
        changes |= {"mean_value": None, "value_spread": None}
        kept = {name: value for name, value in source if name not in LIFECYCLE}
        return self._jobs.start(MapRecord(**kept | changes, parent_id=source.design_id), self._lane, self._infer)

    def _infer(self, job: Job[MapRecord]) -> None:
        mapper = self._pictures.restored(job.record)
        job.check()
        job.record = self._pictures.concluded(job.record, mapper)

    def view(self, record: MapRecord) -> schema.Map:
        shown = dict(record) | {"masks": record.masks[:0]}
        if record.status == "waiting":
            planned = {name: getattr(record, f"next_{name}") for name in schema.NextExposures.model_fields}
            shown |= {"masks": record.masks, "next": planned}
        return schema.Map.model_validate(shown)


def with_piece(record: MapRecord, piece: StoredPiece) -> MapRecord:
    """A copy whose totals include it."""
    photons, exposure_s = record.photons + int(piece.counts.sum()), record.exposure_s + float(piece.dwell_s.sum())
    return record.model_copy(update={"trips": record.trips + 1, "photons": photons, "exposure_s": exposure_s})


class _Making:
    """One map, on the instrument's lane."""

    def __init__(
        self, job: Job[MapRecord], thread: InstrumentThread, store: MapStore, setup: MapSetup, pictures: Pictures
    ) -> None:
        self._job, self._thread, self._store, self._pictures = job, thread, store, pictures
        self._mapper = setup.mapper(job.record)
        self._survey, self._started_s = setup.survey(job.record, self._mapper), thread.device.clock_s
        self._next_picture_at = 0.0

    def run(self) -> None:
        job = self._job
        try:
            while (planned := self._survey.next_pass()) is not None:
                self._show()
                self._play(planned)
            if not job.record.trips:
                raise RefusedError(TOO_SHORT)
            job.record = self._pictures.concluded(job.record, self._mapper)
        except Exception:
            if job.record.trips:
                with suppress(UnavailableError):  # the picture can be worked out later, and the fault must be told
                    job.record = self._pictures.concluded(job.record, self._mapper)
            raise
        finally:
            self._pictures.live.pop(job.record.id, None)

    def _play(self, planned: imaging.Pass) -> None:
        record, longest_s = self._job.record, self._thread.device.scan_limits.max_dwell_s
        x_um, y_um = area.positions_um(record, *np.divmod(planned.pixel, record.columns))
        path = Path(
            x_um,
            y_um,
            planned.mask,
            np.minimum(planned.dwell_s, longest_s),
            record.columns * (planned.order != "pixel"),
        )
        order = self._thread.device.quickest_order(path)
        planned, path = planned[order], path[order]
        waiting: list[StoredPiece] = []
        stored_at = time.monotonic()
        try:
            with closing(self._thread.scan(record.masks, path, self._job.check)) as pieces:
                for piece in pieces:
                    played = planned[piece.first : piece.first + len(piece.counts)]
                    if len(played):
                        waiting.append(StoredPiece(played.pixel, played.mask, piece.dwell_s, piece.counts))
                    self._job.check()
                    is_slow = time.monotonic() - stored_at > STORE_EVERY_S
                    if is_slow or sum(len(each.counts) for each in waiting) >= STORE_EVERY_EXPOSURES:
                        self._keep(waiting)
                        if is_slow and time.monotonic() >= self._next_picture_at:
                            self._show(update=True)
                        stored_at = time.monotonic()
        finally:
            self._keep(waiting)

    def _keep(self, waiting: list[StoredPiece]) -> None:
        """Stores them as one piece, and empties the list."""
        if not waiting:
            return
        job, piece = self._job, StoredPiece(*map(np.concatenate, zip(*waiting, strict=True)))
        waiting.clear()
        self._store.add_piece(job.record.id, job.record.trips, piece)
        record_piece(self._mapper, piece)
        record = with_piece(job.record, piece)
        record.passes, record.clock_s = self._survey.spent.passes, self._thread.device.clock_s - self._started_s
        job.record = record
        limited = [
            spent / most
            for spent, most in [(record.exposure_s, record.max_exposure_s), (record.clock_s, record.max_clock_s)]
            if most
        ]
        job.progress(max([self._mapper.progress(), *limited]))

    def _show(self, update: bool = False) -> None:
        started = time.monotonic()
        if started < self._next_picture_at or not self._job.record.trips:
            return
        if update:
            self._mapper.update()
        pixels = self._pictures.live[self._job.record.id] = self._mapper.pixels(final=False)
        self._job.record = self._job.record.model_copy(update=summary_of(self._job.record, pixels))
        self._next_picture_at = started + max(PICTURE_EVERY_S, PICTURE_PATIENCE * (time.monotonic() - started))
