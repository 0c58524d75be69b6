"""The lifecycle that all long work shares, and the worker processes."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import copy
from functools import partial

import numpy as np
import psutil
import pytest

from fewphoton import limits
from fewphoton.errors import BusyError, UnavailableError
from fewphoton.lab.jobs.lifecycle import CancelledError, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.schemas.base import Work
from fewphoton.store import Database, Filter, Record


@pytest.fixture
def jobs(tmp_path):
    with closing(Database(tmp_path)) as database, closing(Jobs(database)) as jobs:
        yield jobs


@pytest.fixture
def lane(jobs):
    with ThreadPoolExecutor(1) as lane:
        yield lane
        jobs.close()


class Thing(Record):
    KIND, SUMMARY = "thing", Work
    started: bool = False


def until_stopped(job):
    with job.editing() as record:
        record.started = True
    job.stopping.wait()
    job.check()


def start(jobs, lane, task):
    return jobs.start(Thing(), lane, task)


def outcome(jobs, job):
    assert job.ended.wait(10)
    record = jobs.records.get(Thing, job.record.id)
    return record.status, record.error


def test_queued_work_is_cancelled_without_waiting_for_its_turn(jobs, lane):
    first, second = start(jobs, lane, until_stopped), start(jobs, lane, until_stopped)
    jobs.cancel(Thing, second.record.id)
    assert outcome(jobs, second) == ("cancelled", "")
    assert not second.record.started
    assert not first.ended.is_set()


def test_work_that_is_cancelled_as_it_starts_ends_once(jobs, lane):
    thing, cancelling = Thing(), []

    class Slow:
        def submit(self, *task):
            cancelling.append(threading.Thread(target=jobs.cancel, args=(Thing, thing.id)))
            cancelling[0].start()
            cancelling[0].join(0.2)
            return lane.submit(*task)

    job = jobs.start(thing, Slow(), until_stopped)
    cancelling[0].join()
    lane.submit(int).result()
    assert (*outcome(jobs, job), jobs.get(Thing, thing.id).status) == ("cancelled", "", "cancelled")


def test_a_fault_fails_only_its_own_work(jobs, lane):
    faulty, sound = start(jobs, lane, lambda job: 1 / 0), start(jobs, lane, lambda job: None)
    status, error = outcome(jobs, faulty)
    assert status == "failed"
    assert "ZeroDivisionError" in error
    assert outcome(jobs, sound) == ("done", "")


def test_work_that_cannot_be_stored_is_never_reported_done(jobs, lane, monkeypatch):
    def full_disk(record):
        raise OSError("database or disk is full")

    monkeypatch.setattr(jobs.records, "save", full_disk)
    job = start(jobs, lane, lambda job: None)
    assert job.ended.wait(10)
    for record in (jobs.get(Thing, job.record.id), *jobs.page(Thing, Filter(), 5)):
        assert record.status == "failed"
        assert "disk is full" in record.error


def test_stopping_the_service_interrupts_unfinished_work(jobs, lane):
    both = [start(jobs, lane, until_stopped) for _ in range(2)]
    jobs.close()
    assert [(status, error[:11]) for status, error in (outcome(jobs, job) for job in both)] == [
        ("failed", "Interrupted")
    ] * 2
    with pytest.raises(UnavailableError):
        start(jobs, lane, until_stopped)


def test_a_full_queue_refuses_and_stores_nothing(jobs, lane, monkeypatch):
    monkeypatch.setattr(limits, "UNFINISHED_WORK", 1)
    start(jobs, lane, until_stopped)
    with pytest.raises(BusyError):
        start(jobs, lane, until_stopped)
    assert len(jobs.page(Thing, Filter(), 5)) == 1


def test_waiting_holds_no_thread(jobs, lane):
    job = start(jobs, lane, until_stopped)

    async def wait_in_crowds():
        threads = threading.active_count()
        waiting = [asyncio.create_task(jobs.wait(job.record.id, 60)) for _ in range(200)]
        await asyncio.sleep(0.01)
        assert threading.active_count() <= threads
        assert not any(task.done() for task in waiting)
        jobs.cancel(Thing, job.record.id)
        await asyncio.wait_for(asyncio.gather(*waiting), 10)

    asyncio.run(wait_in_crowds())


def test_workers_are_reused_killed_on_cancel_and_replaced_when_dead():
    def cancel():
        raise CancelledError

    with closing(ProcessPool(1)) as workers:
        first = workers.compute(os.getpid, lambda: None)
        with pytest.raises(ValueError, match="invalid literal"):
            workers.compute(partial(int, "x"), lambda: None)
        assert workers.answer(os.getpid) == first != os.getpid()

        checks = iter([lambda: None] * 3)
        with pytest.raises(CancelledError):
            workers.compute(partial(time.sleep, 100), lambda: next(checks, cancel)())
        assert not psutil.pid_exists(first)

        with pytest.raises(UnavailableError, match="died"):
            workers.compute(partial(os._exit, 1), lambda: None)
        assert workers.compute(partial(pow, 2, 5), lambda: None) == 32


def test_arrays_of_every_layout_reach_a_worker_and_come_back():
    table = np.arange(12.0).reshape(3, 4)
    sent = [np.ones(3, bool), table, table.T, table[:, ::2], table[:0], np.array(7), np.ones(2, "i4,f8"), table]
    with closing(ProcessPool(1)) as pool:
        back = pool.answer(partial(copy, sent))
    assert [(one.dtype, one.shape, one.tolist()) for one in back] == [
        (one.dtype, one.shape, one.tolist()) for one in sent
    ]
    assert all(one.flags.aligned and one.flags.writeable for one in back)
    assert back[1] is back[-1]
