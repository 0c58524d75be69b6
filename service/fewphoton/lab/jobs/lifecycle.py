"""The one lifecycle of long work: queued, running, then done, failed or cancelled."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from fewphoton import limits
from fewphoton.errors import STOPPING, BusyError, ConflictError, RefusedError, UnavailableError
from fewphoton.formats import FormatError
from fewphoton.lab.jobs.interrupted import INTERRUPTED, interrupted
from fewphoton.lab.jobs.watching import Watchers, until
from fewphoton.schemas.base import Status, Stored
from fewphoton.store import EXTERNAL, UNFINISHED, Database, Filter, Record, Records, Ticket, caller
from fewphoton.store.room import use_spare
from fewphoton_designer.errors import InputError
from fewphoton_drivers.errors import InstrumentError

R = TypeVar("R", bound=Record)
UNSTORED = "The outcome could not be stored."
EXPLAINED = (RefusedError, InputError, FormatError, InstrumentError)
"""The errors whose messages are written for users."""
log = logging.getLogger("fewphoton")
_tickets: ContextVar[Mapping[str, Ticket]] = ContextVar("tickets")  # by the kind of record, during `Jobs.once`


class CancelledError(Exception):
    """Unwinds work that was told to stop."""


class Job(Generic[R]):
    """Unfinished work. Its own thread alone updates `record`, and any thread may read it."""

    def __init__(self, record: R, watchers: Watchers, once_stored: Callable[[R], None] | None = None) -> None:
        self._record = self.accepted = record
        self._watchers, self.once_stored = watchers, once_stored
        self.stopping = threading.Event()
        self.ended = threading.Event()
        self.future: Future[None] | None = None

    @property
    def record(self) -> R:
        return self._record

    @record.setter
    def record(self, record: R) -> None:
        self._record = record
        self._watchers.tell(record.id)

    def check(self) -> None:
        if self.stopping.is_set():
            raise CancelledError

    def progress(self, share: float) -> None:
        with self.editing() as record:
            record.progress = min(max(share, record.progress), 1.0)

    @contextmanager
    def editing(self) -> Iterator[R]:
        """A copy of the record, which others see once the block ends. It is stored however the work ends."""
        record = self.record.model_copy()
        yield record
        self.record = record


class Jobs:
    """A record is stored when it is accepted and when it ends. In between, its job has the latest."""

    def __init__(self, database: Database) -> None:
        self.records, self.watchers, self._folder = Records(database), Watchers(), database.folder
        self.closed = False
        self.handover = threading.RLock()  # held to change a `waiting` record, which has no job
        self._unfinished: dict[str, Job[Any]] = {}
        self._unstored = {record.id: record for record in interrupted(database)}
        self._admission, self._storing = threading.Lock(), threading.Lock()
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        for record_id in self._unstored:
            log.warning("%s was interrupted when the service last stopped", record_id)
        self.store_again()

    def require_open(self) -> None:
        if self.closed:
            raise UnavailableError(STOPPING)

    def start(
        self, record: R, lane: Executor, task: Callable[[Job[R]], None], once_stored: Callable[[R], None] | None = None
    ) -> Job[R]:
        """`once_stored` gets the record as it ended, before anyone is told of it."""
        with self._admission:
            self.require_open()
            _require_room(len(self._unfinished))
            job = self._unfinished[record.id] = Job(record, self.watchers, once_stored)
            try:
                self.add(record)
            except Exception:
                del self._unfinished[record.id]
                raise
            job.future = lane.submit(self._carry_out, job, task)
        return job

    def add(self, record: Record) -> None:
        self.records.add(record, _tickets.get({}).get(record.KIND))
        log.info("%s started by %s", record.id, record.started_by)
        self.store_again()

    def add_waiting(self, record: Record) -> None:
        """Those that wait are counted only here, so abandoned ones never keep the instrument from its work."""
        with self._admission:
            self.require_open()
            _require_room(len(self._unfinished) + sum(self.count(kind, Filter(status="waiting")) for kind in EXTERNAL))
            self.add(record)

    def hand_over(self, record: Record) -> None:
        """Replace a waiting record, with `handover` held."""
        self.records.save(record)
        self.watchers.tell(record.id)

    def store_again(self) -> None:
        """Save the work that failed for want of a disk, with what it had measured."""
        with self._storing:
            for record in list(self._unstored.values()):
                try:
                    self.records.save(record)
                except UnavailableError:
                    return
                except Exception:  # it must not fail other work for ever
                    log.exception("%s cannot be stored", record.id)
                del self._unstored[record.id]

    def once(self, kind: type[Record], ticket: Ticket | None, start: Callable[[], str]) -> str:
        """The id of the record that `start` adds, or that it added when this ticket came before."""
        if ticket is None:
            return start()
        with self._admission:
            turn = self._turns.setdefault(ticket.key, threading.Lock())
        held = _tickets.set({kind.KIND: ticket})
        try:
            with turn:
                return self.records.record_of(ticket) or start()
        finally:
            _tickets.reset(held)

    def get(self, kind: type[R], record_id: str) -> R:
        record = self._in_memory(record_id)
        return record if isinstance(record, kind) else self.records.get(kind, record_id)

    def done(self, kind: type[R], record_id: str) -> R:
        """A record that other work can build on."""
        record = self.get(kind, record_id)
        if record.status != "done":
            remedy = "Wait until it is done." if record.status in UNFINISHED else f"Make another. {record.error}"
            raise ConflictError(f"The {kind.KIND} {record_id} has the status {record.status}. {remedy}".strip())
        return record

    def unfinished(self, kind: type[R]) -> list[R]:
        return [job.record for job in list(self._unfinished.values()) if isinstance(job.record, kind)]

    def summaries(self, kind: type[Record], where: Filter, limit: int) -> list[Stored]:
        stored = self.records.summaries(kind, self.as_stored(kind, where), limit)
        return [self._in_memory(summary.id) or summary for summary in stored]

    def count(self, kind: type[Record], where: Filter) -> int:
        return self.records.count(kind, self.as_stored(kind, where))

    def page(
        self, kind: type[R], where: Filter, limit: int, *, oldest_first: bool = False, arrays: bool = False
    ) -> list[R]:
        stored = self.records.page(kind, self.as_stored(kind, where), limit, oldest_first=oldest_first, arrays=arrays)
        return [newer if isinstance(newer := self._in_memory(record.id), kind) else record for record in stored]

    def as_stored(self, kind: type[Record], where: Filter) -> Filter:
        """Running work is stored as queued, so a filter for either has to name the records."""
        if where.status not in ("queued", "running"):
            return where
        ids = {record.id for record in self.unfinished(kind) if record.status == where.status}
        return replace(where, status="", ids=ids if where.ids is None else ids.intersection(where.ids))

    def cancel(self, kind: type[Record], record_id: str) -> None:
        """Work that has ended stays as it is."""
        with self.handover:
            record = self.get(kind, record_id)
            if record.status in UNFINISHED:
                log.info("%s told to stop by %s", record_id, caller.get())
            if record.status == "waiting":
                self.hand_over(record.ended("cancelled"))
            elif job := self._unfinished.get(record_id):
                self._stop(job)

    async def wait(self, record_id: str, timeout_s: float) -> None:
        """Return when the work has ended or the time is up, holding no thread meanwhile."""
        deadline = time.monotonic() + timeout_s
        with self.watchers.of(record_id) as changed:
            while record_id in self._unfinished and (left_s := deadline - time.monotonic()) > 0:
                await until(changed, left_s)

    def close(self) -> None:
        """Take no more work, and interrupt what is unfinished."""
        with self._admission:
            self.closed = True
        jobs = list(self._unfinished.values())
        for job in reversed(jobs):
            self._stop(job)
        for job in jobs:
            job.ended.wait()
        self.store_again()
        if self._unstored:  # or their counts would go with this process
            use_spare(self._folder)
            self.store_again()
        self.watchers.tell_all()

    def _in_memory(self, record_id: str) -> Record | None:
        job = self._unfinished.get(record_id)
        return job.record if job else self._unstored.get(record_id)

    def _stop(self, job: Job[Any]) -> None:
        with self.handover:
            first = not job.stopping.is_set()
            job.stopping.set()
        with self._admission:  # under which it is stored, and so can be seen, before it has its future
            future = job.future
        if first and future and future.cancel():
            self._end(job, *self._stopped())

    def _stopped(self) -> tuple[Status, str]:
        return ("failed", INTERRUPTED) if self.closed else ("cancelled", "")

    def _carry_out(self, job: Job[R], task: Callable[[Job[R]], None]) -> None:
        status: Status = "done"
        message = ""
        caller.set(job.record.started_by)  # for the work that this work starts
        try:
            job.check()
            with job.editing() as record:
                record.status = "running"
            task(job)
        except CancelledError:
            status, message = self._stopped()
        except EXPLAINED as error:
            status, message = "failed", str(error)
        except Exception as error:
            log.exception("%s met a fault", job.record.id)
            status, message = "failed", f"A fault in fewphoton: {error!r}. The service's log has the details."
        self._end(job, status, message)

    def _end(self, job: Job[R], status: Status, message: str) -> None:
        record = job.record.ended(status, message)
        try:
            self.records.save(record)
        except Exception as error:
            message, is_at_fault = f"{UNSTORED} {error}", not isinstance(error, UnavailableError)
            if is_at_fault:
                log.exception("%s met a fault", record.id)
            record = job.accepted if is_at_fault or record.ONLY_COMPUTED else record
            record = self._unstored[record.id] = record.ended("failed", message)
        if job.once_stored:
            job.once_stored(record)
        job.record = record
        if message:
            log.warning("%s failed: %s", record.id, message)
        else:
            log.info("%s %s", record.id, status)
        del self._unfinished[record.id]
        job.ended.set()
        self.watchers.tell(record.id)


def _require_room(unfinished: int) -> None:
    if unfinished >= limits.UNFINISHED_WORK:
        raise BusyError(
            f"{unfinished:,} pieces of work are unfinished. Wait, or cancel some: `fewphoton work` lists them."
        )
