"""What must be done now and then in a service that nobody attends."""

import threading
from datetime import UTC, datetime, timedelta

from fewphoton import limits
from fewphoton.errors import UnavailableError
from fewphoton.lab.jobs.lifecycle import Jobs, log
from fewphoton.scratch import sweep
from fewphoton.store import EXTERNAL, NO_LIMIT, Database, Filter
from fewphoton.store.folder import BACKUPS

EVERY_S = 600.0  # so after a long stop, a client has this long to go on with its run


class Housekeeping:
    def __init__(self, database: Database, jobs: Jobs) -> None:
        self._database, self._jobs, self._stopping = database, jobs, threading.Event()
        self._tidy()
        self._thread = threading.Thread(target=self._keep_house, name="housekeeping", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _keep_house(self) -> None:
        while not self._stopping.wait(EVERY_S):
            try:
                self._tidy()
                self._jobs.store_again()
                self._expire()
            except (UnavailableError, OSError) as error:
                log.warning("Housekeeping is put off: %s", error)

    def _tidy(self) -> None:
        folder = self._database.folder
        for parent in (None, folder, folder / BACKUPS):
            sweep(parent)
        self._database.keep_spare()
        if self._database.is_low_on_room():
            left_mb = self._database.free_bytes() // 10**6
            log.warning(
                "The data folder's disk is full, or nearly: %d MB are left. `fewphoton archive` makes room", left_mb
            )

    def _expire(self) -> None:
        oldest = datetime.now(UTC) - timedelta(days=limits.WAITING_DAYS)
        error = f"Abandoned: no counts came for {limits.WAITING_DAYS} days. Start it again."
        for kind in EXTERNAL:
            for listed in self._jobs.summaries(kind, Filter(status="waiting", until=oldest), NO_LIMIT):
                with self._jobs.handover:
                    record = self._jobs.get(kind, listed.id)
                    if record.status == "waiting" and (record.waiting_since or record.created_at) < oldest:
                        self._jobs.hand_over(record.ended("failed", error))
                        log.warning("%s failed: %s", record.id, error)
