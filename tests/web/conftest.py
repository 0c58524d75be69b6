from contextlib import ExitStack

import pytest

from fewphoton.api.server import running
from fewphoton.settings import Settings
from tests.conftest import missing
from tests.service import toy
from tests.web import browser


class Service(ExitStack):
    """A real service on the toy simulator, which can stop and come back at the same address."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = folder, 0
        self.start()
        self.api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)

    def start(self):
        self.url = self.enter_context(running(Settings(data_dir=self.folder, port=self.port, workers=1)))
        self.api = self.enter_context(toy.Api(self.url))
        self.port = int(self.url.rpartition(":")[2])


# Not for the session: Playwright keeps an event loop in this thread, which other tests must not find.
@pytest.fixture(scope="module")
def operator():
    if not browser.chromium():
        missing("Chromium is not on PATH. Install it, or set FEWPHOTON_CHROMIUM.")
    with browser.launched(timezone_id="Pacific/Kiritimati", reduced_motion="reduce") as operator:
        yield operator


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("page")) as service:
        service.ids = service.api.prepare()
        yield service


@pytest.fixture
def service(prepared):
    """With the toy library and its designs, looking at alpha. A module may put another in its place."""
    for kind in ("monitors", "runs", "alignments", "maps"):  # what a failed test left would hold the instrument
        for work in prepared.api.ok("GET", f"/{kind}", status="running")["items"]:
            prepared.api.ok("POST", f"/{kind}/{work['id']}/cancel")
    prepared.api.ok("PUT", "/instrument/faults", {})
    prepared.api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
    prepared.api.show(toy.RATES["alpha"])
    prepared.api.clear_check()
    return prepared


@pytest.fixture
def empty(tmp_path):
    with Service(tmp_path / "data") as service:
        yield service


@pytest.fixture
def user(operator, service, request):
    """The tab stays open between tests of one service, as loading Plotly takes longer than most of them."""
    operator.begin(service.url)
    yield operator
    operator.open("nowhere")
    operator.page.evaluate("sessionStorage.clear(), localStorage.clear()")
    if "empty" in request.fixturenames:
        operator.page.goto("about:blank")
    assert operator.complaints == []
