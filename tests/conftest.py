import os

import pytest
from threadpoolctl import threadpool_limits

from tests import measured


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
