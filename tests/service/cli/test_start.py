"""What a command loads, which is most of its time."""

import subprocess
import sys

import pytest

HEAVY = {"numpy", "rich", "fastapi", "sqlalchemy"}


def loaded_by(*arguments):
    code = "import atexit, sys, fewphoton.cli; atexit.register(lambda: print(*sys.modules)); fewphoton.cli.main()"
    printed = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
    modules = set(printed.splitlines()[-1].split())
    assert "fewphoton.cli" in modules
    return modules


def test_help_loads_neither_the_client_nor_the_service():
    assert not loaded_by("--help") & {*HEAVY - {"rich"}, "httpx2", "fewphoton.schemas.base"}


def test_measuring_loads_only_the_schemas_of_runs(api, ids):
    others = {f"fewphoton.schemas.{name}" for name in ("audits", "batches", "calibration", "libraries", "maps")}
    assert not loaded_by("measure", "--design", ids.design, "--json", "--url", api.url) & (HEAVY | others)


@pytest.mark.parametrize("command", ["list libraries", "scan --precision 0.1"])
def test_the_whole_client_needs_no_numpy_either(api, ids, command):
    assert not loaded_by(*command.split(), "--url", api.url) & HEAVY
