import os

import pytest
from threadpoolctl import threadpool_limits

from tests import measured, remembering


def missing(reason):
    """CI must have everything; a developer's machine need not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data_dir():
    try:
        return measured.data_dir()
    except FileNotFoundError as error:
        missing(str(error))


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """The matrices are small, and test processes run side by side."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def _computed_once(tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        compute = remembering.remembering(own if worker_id == "master" else own.parent)
        patch.setattr(remembering.ProcessPool, "compute", compute)
        yield


@pytest.fixture
def computed_afresh(monkeypatch):
    """For a test of the workers, or of whether a result repeats."""
    monkeypatch.setattr(remembering.ProcessPool, "compute", remembering.COMPUTE)
