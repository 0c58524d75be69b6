"""One client must not hold up the rest."""

import gzip
import json
import logging
import threading
import time
import tracemalloc
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from fewphoton import limits
from fewphoton.api import turns
from fewphoton.lab.design.studies import Studies
from fewphoton.lab.jobs.lifecycle import Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.schemas.designs import Curve
from tests.service import toy
from tests.service.store.test_backups import fewphoton
from tests.service.toy import problem


def ask(api, path):
    connection = HTTPConnection(api.url.removeprefix("http://"))
    connection.request("GET", f"/api/v1{path}")
    return closing(connection)


def test_abandoned_requests_are_not_worked_on_and_keep_nobody_waiting(api, ids, monkeypatch):
    begun, go_on = [], threading.Event()
    monkeypatch.setattr(Studies, "curve", lambda *_: (begun.append(1), go_on.wait(60), Curve(points=[]))[-1])
    with ExitStack() as connections:
        for _ in range(60):
            connections.enter_context(ask(api, f"/designs/{ids.design}/curve"))
        assert api.make("/runs", design_id=ids.design)["chemical"] == "alpha"
    api.ok("GET", "/runs")  # by now the service has seen them close
    go_on.set()
    api.ok("GET", f"/designs/{ids.design}/curve")
    assert len(begun) == turns.AT_ONCE + 1


def test_inferring_again_waits_for_no_design(api, ids, monkeypatch):
    run, go_on = api.make("/runs", design_id=ids.design), threading.Event()
    monkeypatch.setattr(ProcessPool, "compute", lambda *_: go_on.wait(60) and 1 / 0)
    designs = [api.ok("POST", "/designs", {"model_id": ids.model}) for _ in range(5)]
    try:
        assert api.ok("POST", f"/runs/{run['id']}/reinfer", {"model_id": ids.model}, wait=20)["chemical"] == "alpha"
    finally:
        go_on.set()
        for design in designs:
            api.ok("GET", f"/designs/{design['id']}", wait=60)


def test_followers_of_an_idle_run_do_nothing_and_leave_quietly(api, ids, monkeypatch, caplog):
    run, reads, get = api.ok("POST", "/runs", {"design_id": ids.design, "external": True}), [], Jobs.get
    monitor = api.ok("POST", "/monitors", {"design_id": ids.design, "interval_s": 1000})
    api.until(f"/monitors/{monitor['id']}", lambda monitor: monitor["n_runs"])
    with toy.Api(api.url) as other, other.sse(f"/runs/{run['id']}/events") as source:
        assert next(events := iter(source)).json()["status"] == "waiting"
        for path in (f"/runs/{run['id']}", f"/monitors/{monitor['id']}", f"/monitors/{monitor['id']}/runs"):
            with ask(api, f"{path}/events"):
                pass
            with api.sse(f"{path}/events") as dropped:
                next(iter(dropped))
        time.sleep(0.1)
        monkeypatch.setattr(Jobs, "get", lambda *given: reads.append(given) or get(*given))
        time.sleep(0.4)
        assert [given for given in reads if given[2] == run["id"]] == []
        api.ok("POST", f"/runs/{run['id']}/cancel")
        assert [event.json()["status"] for event in events] == ["cancelled"]
    assert [record.message for record in caplog.records if record.levelno >= logging.ERROR] == []


@pytest.mark.parametrize("path", ["/batches/read", "/libraries/{}/values"])
def test_a_small_table_that_swells_is_refused(api, ids, path):
    swelling = gzip.compress(b"vial,alpha\n" * 2**21)
    reply = api.post(path.format(api.library()["id"]), files={"file": ("list.csv.gz", swelling)})
    assert "once unpacked" in problem(reply, 422)


def test_an_upload_that_never_ends_is_refused_without_being_held_in_memory(api, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 2**26)
    part = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.csv"\r\n\r\n' + b"1" * 2**19 + b"\r\n"
    tracemalloc.start()
    try:
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        problem(api.post("/libraries", content=(part for _ in range(130)), headers=headers), 413)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_notes_stay_text_on_a_terminal(api, ids):
    words = "a\x1b[2J\x9b\u202eb\nrun-0 identified"
    run = api.make("/runs", design_id=ids.design, sample=words, notes=words)
    for command in (["runs", "list"], ["runs", "show", run["id"]], ["runs", "show", run["id"], "--json"]):
        printed = fewphoton(*command, "--url", api.url)
        assert not {"\x1b", "\x9b", "\u202e"} & set(printed)
        assert "\\u202e" in printed
        assert "\nrun-0 " not in printed
    assert json.loads(printed)["notes"] == words
