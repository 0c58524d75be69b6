"""The lifecycle that all long work shares, and the worker processes."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psutil
import pytest

from fewphoton import limits
from fewphoton.errors import BusyError, UnavailableError
from fewphoton.lab.jobs.lifecycle import CancelledError, Work
from fewphoton.lab.jobs.processes import Workers
from fewphoton.store import Database, Filter, Record, Records


@pytest.fixture
def work(tmp_path):
    with closing(Database(tmp_path)) as database, closing(Work(Records(database))) as work:
        yield work


@pytest.fixture
def lane(work):
    with ThreadPoolExecutor(1) as lane:
        yield lane
        work.close()


def until_stopped(job):
    job.update({"started": True})
    job.stopping.wait()
    job.check()


def start(work, lane, task):
    return work.start(Record.new("thing", {}), lane, task)


def outcome(work, job):
    assert job.ended.wait(10)
    record = work.records.get("thing", job.record.id)
    return record.status, record.error


def test_queued_work_is_cancelled_without_waiting_for_its_turn(work, lane):
    first, second = start(work, lane, until_stopped), start(work, lane, until_stopped)
    work.cancel("thing", second.record.id)
    assert outcome(work, second) == ("cancelled", "")
    assert "started" not in second.record.summary
    assert not first.ended.is_set()


def test_a_fault_fails_only_its_own_work(work, lane):
    faulty, sound = start(work, lane, lambda job: 1 / 0), start(work, lane, lambda job: None)
    status, error = outcome(work, faulty)
    assert status == "failed"
    assert "ZeroDivisionError" in error
    assert outcome(work, sound) == ("done", "")


def test_work_that_cannot_be_stored_is_never_reported_done(work, lane, monkeypatch):
    def full_disk(record):
        raise OSError("database or disk is full")

    monkeypatch.setattr(work.records, "save", full_disk)
    job = start(work, lane, lambda job: None)
    assert job.ended.wait(10)
    for record in (work.get("thing", job.record.id), *work.page("thing", Filter(), 5)):
        assert record.status == "failed"
        assert "disk is full" in record.error


def test_stopping_the_service_interrupts_unfinished_work(work, lane):
    jobs = [start(work, lane, until_stopped) for _ in range(2)]
    work.close()
    assert [(status, error[:11]) for status, error in (outcome(work, job) for job in jobs)] == [
        ("failed", "Interrupted")
    ] * 2
    with pytest.raises(UnavailableError):
        start(work, lane, until_stopped)


def test_a_full_queue_refuses_and_stores_nothing(work, lane, monkeypatch):
    monkeypatch.setattr(limits, "UNFINISHED_WORK", 1)
    start(work, lane, until_stopped)
    with pytest.raises(BusyError):
        start(work, lane, until_stopped)
    assert len(work.page("thing", Filter(), 5)) == 1


def test_waiting_holds_no_thread(work, lane):
    job = start(work, lane, until_stopped)

    async def wait_in_crowds():
        threads = threading.active_count()
        waiting = [asyncio.create_task(work.wait(job.record.id, 60)) for _ in range(200)]
        await asyncio.sleep(0.01)
        assert threading.active_count() <= threads
        assert not any(task.done() for task in waiting)
        work.cancel("thing", job.record.id)
        await asyncio.wait_for(asyncio.gather(*waiting), 10)

    asyncio.run(wait_in_crowds())


def test_workers_are_reused_killed_on_cancel_and_replaced_when_dead():
    def cancel():
        raise CancelledError

    with closing(Workers(1)) as workers:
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
