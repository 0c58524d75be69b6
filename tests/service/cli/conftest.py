import shlex

import pytest
from typer.testing import CliRunner

from fewphoton.cli import app


@pytest.fixture
def fewphoton(api):
    def run(line, status=0, typed=None):
        env = {"FEWPHOTON_URL": api.url}
        result = CliRunner().invoke(app, shlex.split(line), typed, env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status in (1, 2) else result.stdout

    return run
