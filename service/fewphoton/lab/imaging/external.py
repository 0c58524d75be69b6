"""Maps that a client's own scanner measures, one list of exposures at a time."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from fewphoton import limits
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.imaging.maps import TOO_SHORT, with_piece
from fewphoton.lab.imaging.pictures import Pictures, record_piece
from fewphoton.lab.imaging.setup import MapSetup
from fewphoton.lab.jobs.lifecycle import Jobs
from fewphoton.schemas import maps as schema
from fewphoton.schemas.runs import CountsRequest
from fewphoton.store import MapRecord, MapStore, StoredPiece
from fewphoton_designer.poisson import imaging

_WAITING_IN_MEMORY = 3


@dataclass
class _Waiting:
    survey: imaging.Survey
    rest: imaging.Pass | None = None  # of the pass, beyond what has been handed out


class ExternalMaps:
    """One that is no longer in memory, as after a restart, goes on from its stored counts."""

    def __init__(self, jobs: Jobs, store: MapStore, setup: MapSetup, pictures: Pictures) -> None:
        self._jobs, self._store, self._setup, self._pictures = jobs, store, setup, pictures
        self._waiting: dict[str, _Waiting] = {}
        self._turn = threading.Lock()

    def start(self, request: schema.MapRequest) -> str:
        record = self._setup.new(request)
        with self._turn:
            waiting = _Waiting(self._setup.survey(record, self._setup.mapper(record)))
            if (handed := _handed_out(record, waiting)) is None:
                raise RefusedError(TOO_SHORT)
            self._jobs.add_waiting(handed)
            self._keep(record.id, waiting)
        return record.id

    def take_counts(self, map_id: str, request: CountsRequest) -> None:
        with self._turn:
            record = self._jobs.get(MapRecord, map_id)
            if self._is_repeat(record, request):
                return
            if len(request.counts) != len(record.next_pixel):
                raise RefusedError(
                    f"counts has {len(request.counts)} values, and `next` has {len(record.next_pixel)} entries."
                )
            piece = StoredPiece(record.next_pixel, record.next_mask, record.next_dwell_s, np.array(request.counts))
            self._store.add_piece(map_id, record.trips, piece)
            record = with_piece(record, piece)
            if waiting := self._waiting.pop(map_id, None):
                record_piece(waiting.survey.mapper, piece)
            else:
                waiting = _Waiting(self._setup.survey(record, self._pictures.restored(record)))
            handed = _handed_out(record, waiting)
            with self._jobs.handover:
                _require_waiting(self._jobs.get(MapRecord, map_id))  # it may have been cancelled meanwhile
                self._jobs.hand_over(
                    handed or self._pictures.concluded(_with_next(record), waiting.survey.mapper).ended("done")
                )
            if handed:
                self._keep(map_id, waiting)

    def _is_repeat(self, record: MapRecord, request: CountsRequest) -> bool:
        """Raises unless these are the counts that the map waits for, or the last that it took."""
        if record.external and not record.counts_of and request.trip not in (None, record.trips):
            if (
                request.trip == record.trips - 1
                and self._store.piece(record.id, request.trip).counts.tolist() == request.counts
            ):
                return True
            raise ConflictError(f"The map has had {record.trips} trips. Fetch it, and measure `next`.")
        _require_waiting(record)
        return False

    def _keep(self, map_id: str, waiting: _Waiting) -> None:
        self._waiting[map_id] = waiting
        if len(self._waiting) > _WAITING_IN_MEMORY:
            del self._waiting[next(iter(self._waiting))]


def _require_waiting(record: MapRecord) -> None:
    if record.status != "waiting":
        raise ConflictError(f"The map has the status {record.status}, and is not waiting for counts.")


def _with_next(record: MapRecord, planned: imaging.Pass | None = None) -> MapRecord:
    planned = planned or imaging.Pass(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    return record.model_copy(update={f"next_{name}": value for name, value in vars(planned).items()})


def _handed_out(record: MapRecord, waiting: _Waiting) -> MapRecord | None:
    """The record with its next list, or None if the map is over."""
    survey = waiting.survey
    if not (planned := waiting.rest or survey.next_pass()):
        return None
    length = limits.LIST_ITEMS - (0 if planned.order == "pixel" else limits.LIST_ITEMS % record.columns)
    record, waiting.rest = _with_next(record, planned[:length]), planned[length:]
    record.clock_s += survey.mapper.problem.clock.clock_s(planned[:length])
    record.status, record.passes, record.pictures = "waiting", survey.spent.passes, record.trips
    record.waiting_since = datetime.now(UTC)
    record.progress = max(record.progress, survey.mapper.progress())
    return record
