"""Who gets in. Every service here listens on loopback: `require_tokens` stands in for the network."""

import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from typer.testing import CliRunner

from fewphoton import Client, ServiceError
from fewphoton.api import guard
from fewphoton.api.server import running
from fewphoton.cli import app
from fewphoton.errors import RefusedError
from fewphoton.settings import Settings
from fewphoton.store import Database, Tokens
from tests.conftest import missing
from tests.service import toy
from tests.service.toy import problem

PLAY = {"masks": [[1] * 256], "dwell_s": 1e-3}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def token(folder, *words, status=0):
    result = CliRunner().invoke(app, ["token", *words, "--data-dir", str(folder)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout.strip()


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    secrets = {name: token(folder, "create", name, "--role", "operator") for name in ("robot", "bench")}
    secrets["viewer"] = token(folder, "create", "viewer")
    with running(Settings(data_dir=folder, port=0, require_tokens=True)) as url, toy.Api(url) as api:
        api.folder, api.secrets = folder, secrets
        yield api


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example:8750", "Origin": "http://localhost.site.example:8750"},
        {"Host": "127.0.0.1.site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_a_foreign_page_or_a_proxy_is_refused_on_loopback(api, headers):
    for method, path in [("GET", "/runs"), ("POST", "/instrument/doctor"), ("OPTIONS", "/runs")]:
        problem(reply := api.request(method, path, headers=headers), 403)
        assert "access-control-allow-origin" not in reply.headers


def test_loopback_needs_no_set_up(api, ids):
    for host in ("localhost:8750", "LOCALHOST", "[::1]:8750", "127.0.0.1:9000"):
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert api.get("/instrument", headers=own).status_code == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert api.get(api.url, headers=link).status_code == 200
    problem(api.post("/instrument/doctor", headers=link), 403)
    assert api.make("/runs", design_id=ids.design)["started_by"] == "local"


def test_any_other_address_takes_tokens_and_does_not_start_without_one(tmp_path):
    hosts = ["127.0.0.1", "::1", "localhost", "0.0.0.0", "::", "192.0.2.1", "bench.example"]
    assert [Settings(host=host).tokens_required for host in hosts] == [False] * 3 + [True] * 4
    settings = Settings(data_dir=tmp_path, port=0, require_tokens=True)
    with pytest.raises(RefusedError, match="fewphoton token create"), running(settings):
        pass


def test_every_route_needs_a_token_and_every_change_an_operators(guarded):
    paths = guarded.ok("GET", "/openapi.json")["paths"]
    calls = [(method, guarded.url + path.replace("{id}", "x")) for path in paths for method in paths[path]]
    closed = [(method, url) for method, url in calls if not url.endswith(("/health", "/session"))]
    assert len(closed) == len(calls) - 4
    for method, url in closed:
        problem(guarded.request(method, url), 401)
        if method != "get":
            assert "read-only" in problem(guarded.request(method, url, headers=bearer(guarded.secrets["viewer"])), 403)
    problem(guarded.get("/runs", headers=bearer("wrong")), 401)
    assert guarded.get("/runs", headers=bearer(guarded.secrets["viewer"]) | {"Host": "bench.example"}).is_success
    problem(guarded.get("/runs", headers=bearer(guarded.secrets["robot"]) | {"Origin": "http://site.example"}), 403)


def test_work_names_its_caller_and_keys_are_each_callers_own(guarded):
    def play(name):
        headers = bearer(guarded.secrets[name]) | {"Idempotency-Key": "1"}
        return guarded.post("/plays?wait=10", json=PLAY, headers=headers).json()

    first, other, again = map(play, ["robot", "bench", "robot"])
    assert (first["started_by"], other["started_by"], again) == ("robot", "bench", first)
    assert first["id"] != other["id"]


def test_a_cookie_stands_for_a_token_until_sign_out_or_revocation(guarded, monkeypatch):
    secret = token(guarded.folder, "create", "night shift", "--role", "operator")
    token(guarded.folder, "create", "night shift", status=1)
    with toy.Api(guarded.url) as browser:
        problem(browser.post("/session", json={"token": secret[:-1]}), 401)
        cookie = browser.post("/session", json={"token": f" {secret}\n"}).headers["set-cookie"]
        assert ("HttpOnly" in cookie, "SameSite=strict" in cookie, secret in cookie) == (True, True, False)
        assert browser.make("/plays", **PLAY)["started_by"] == "night shift"
        browser.delete("/session")
        problem(browser.get("/runs", headers={"Cookie": cookie.partition(";")[0]}), 401)

        browser.ok("POST", "/session", {"token": secret})
        monkeypatch.setenv("FEWPHOTON_TOKEN", secret)
        with Client(guarded.url) as client:
            assert client.runs() == []
            assert "night shift" in token(guarded.folder, "list")
            assert not any(secret.encode() in path.read_bytes() for path in guarded.folder.glob("*.sqlite*"))
            token(guarded.folder, "revoke", "night shift")
            with pytest.raises(ServiceError, match="FEWPHOTON_TOKEN"):
                client.runs()
        problem(browser.get("/runs"), 401)


def test_a_revocation_ends_what_its_token_has_open(guarded, monkeypatch):
    monkeypatch.setattr(guard, "_RECHECK_S", 0)
    leaver, operator = bearer(token(guarded.folder, "create", "leaver")), bearer(guarded.secrets["robot"])
    alignment = guarded.post("/alignments", json={"duration_s": 100}, headers=operator).json()
    path = f"/alignments/{alignment['id']}"
    with (
        toy.Api(guarded.url, headers=leaver) as api,
        ThreadPoolExecutor(1) as pool,
        api.sse(f"{path}/events") as source,
    ):
        held, events = pool.submit(api.get, path, params={"wait": 100}), iter(source)
        next(events), next(events)
        token(guarded.folder, "revoke", "leaver")
        assert {event.json()["status"] for event in events} <= {"running"}
        assert guarded.post(f"{path}/cancel", headers=operator).json()["status"] == "cancelled"
        problem(held.result(), 401)


def test_many_sign_ins_end_only_that_tokens_own(guarded, monkeypatch):
    monkeypatch.setattr(guard, "_SESSIONS", 3)
    with toy.Api(guarded.url) as operator, toy.Api(guarded.url) as first, toy.Api(guarded.url) as careless:
        operator.ok("POST", "/session", {"token": guarded.secrets["bench"]})
        for browser in (first, *[careless] * 5):
            browser.ok("POST", "/session", {"token": guarded.secrets["viewer"]})
        assert [each.ok("GET", "/session")["name"] for each in (operator, first, careless)] == ["bench", "", "viewer"]


def test_the_network_is_not_served_in_plain_text(tmp_path):
    with pytest.raises(RefusedError, match="--external-tls"), running(Settings(data_dir=tmp_path, host="192.0.2.1")):
        pass
    allowed = [{"host": "127.0.0.1"}, {"host": "::", "tls": tmp_path}, {"host": "::", "external_tls": True}]
    assert not any(Settings(**given).is_plain_text for given in allowed)


def test_tls_is_one_setting(tmp_path):
    if not shutil.which("openssl"):
        missing("openssl is not installed")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=bench -keyout key -out cert"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    certificate, both = tmp_path / "cert", tmp_path / "tls.pem"
    both.write_bytes((tmp_path / "key").read_bytes() + certificate.read_bytes())
    with closing(Database(tmp_path)) as database:
        secret = Tokens(database).create("robot", "operator")
    with (
        pytest.raises(RefusedError, match="private key"),
        running(Settings(data_dir=tmp_path, port=0, tls=certificate)),
    ):
        pass
    with running(Settings(data_dir=tmp_path, port=0, tls=both, require_tokens=True)) as url:
        with Client(url, token=secret, certificate=certificate) as client:
            assert (url[:8], client.runs()) == ("https://", [])
        with toy.Api(url, verify=ssl.create_default_context(cafile=certificate)) as browser:
            assert "Secure" in browser.post("/session", json={"token": secret}).headers["set-cookie"]
        with Client(url, token=secret) as client, pytest.raises(ServiceError, match="not trusted"):
            client.runs()
