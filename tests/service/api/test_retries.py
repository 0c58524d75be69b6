"""A request that is sent again with its Idempotency-Key starts nothing new."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from fewphoton import Client, ServiceError
from fewphoton.client import connection
from fewphoton.testing import simulated_service
from tests.service import toy
from tests.service.toy import problem


def post(api, path, key, **body):
    return api.post(path, json=body, headers={"Idempotency-Key": key})


def test_tries_at_the_same_time_share_one_run(api, ids):
    body = {"design_id": ids.design, "sample": "simultaneous"}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: post(api, "/runs?wait=60", "a", **body), range(8)))
    (run,) = api.ok("GET", "/runs", search="simultaneous")["items"]
    assert {(one.status_code, one.json()["id"], one.json()["status"]) for one in replies} == {(201, run["id"], "done")}
    respelled = json.dumps(dict(reversed(body.items())), indent=2)
    again = api.post("/runs", content=respelled, headers={"idempotency-key": "a", "Content-Type": "application/json"})
    assert again.json() == replies[0].json()
    assert run["id"] in problem(post(api, "/runs", "a", **body, mode="fixed"), 422)
    assert run["id"] in problem(post(api, "/monitors", "a", **body), 422)
    assert api.make("/runs", **body)["id"] != run["id"]


def test_a_refused_request_does_not_use_up_its_key(api, ids):
    problem(post(api, "/runs", "b", design_id="design-0"), 404)
    assert post(api, "/runs", "b", design_id=ids.design, external=True).status_code == 201


def test_every_start_of_long_work_takes_a_key(api, ids):
    for path, methods in api.ok("GET", "/openapi.json")["paths"].items():
        parameters = {parameter["name"] for parameter in methods.get("post", {}).get("parameters", ())}
        is_start = "wait" in parameters and not path.endswith("/counts")  # whose `trip` makes a retry safe
        assert (is_start or path.endswith("/batches")) == ("idempotency-key" in parameters), path
    starts = {
        "/runs": {"design_id": ids.design, "external": True},
        "/monitors": {"design_id": ids.design, "max_runs": 2, "interval_s": 0},
        "/scans": {},
        f"/designs/{ids.slow}/rebuild": {},  # this adds a model first
    }
    for path, body in starts.items():
        first, second = (post(api, f"{path}?wait=60", path, **body).json() for _ in range(2))
        assert first == second
        assert first["status"] in ("done", "waiting")


def test_a_key_outlasts_the_service(tmp_path):
    replies = []
    for channels in (8, 16):
        with simulated_service(tmp_path) as client, toy.Api(client.url) as api:
            client.simulator(channels=channels)
            replies.append(post(api, "/scans?wait=60", "c", max_exposure_s=0.1).json())
            assert len(api.ok("GET", "/scans")["items"]) == 1
    assert replies[0] == replies[1]


def test_the_client_asks_again_for_a_reply_that_was_lost(api, ids, monkeypatch):
    handle, losses = httpx2.HTTPTransport.handle_request, []

    def lossy(transport, request):
        response = handle(transport, request)
        if losses and losses.pop():
            response.close()
            raise httpx2.ReadError("lost")
        return response

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", lossy)
    monkeypatch.setattr(connection, "_RETRY_PAUSES_S", (0, 0, 0))
    with Client(api.url) as client:
        losses += [True, False, True, True]
        run = client.measure(ids.design, sample="retried")
        assert [one.id for one in client.runs(search="retried")] == [run.id]
        losses[:] = [True]
        with pytest.raises(ServiceError, match="was lost"):  # it has no key, so a second try would make two
            client.revise_library(ids.library, name="renamed once")
        assert len(client.libraries(search="renamed once")) == 1
