import pytest

from tests.service import toy


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One real service for most tests, as starting workers and designing are slow."""
    from fewphoton.api.server import running
    from fewphoton.settings import Settings

    folder = tmp_path_factory.mktemp("service")
    with running(Settings(data_dir=folder, port=0)) as url, toy.Api(url) as api:
        api.folder = folder
        yield api, api.prepare()


@pytest.fixture
def api(service):
    """The toy instrument, idle and looking at alpha."""
    api, _ = service
    api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
    api.show(toy.RATES["alpha"])
    api.clear_check()
    yield api
    for kind in ("monitors", "runs", "scans", "sweeps", "maps"):
        for status in ("queued", "running"):
            for record in api.ok("GET", f"/{kind}", status=status)["items"]:
                api.ok("POST", f"/{kind}/{record['id']}/cancel")


@pytest.fixture
def ids(service):
    return service[1]
