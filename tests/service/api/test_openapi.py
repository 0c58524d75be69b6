"""The description of the API. `python -m tests.service.api.test_openapi` writes docs/openapi.json anew."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from fewphoton.testing import simulated_service
from tests.service import kept

COMMITTED = Path(__file__).parents[3] / "docs" / "openapi.json"
# For a long search: FEWPHOTON_FUZZ=40 pytest tests/service/api/test_openapi.py --timeout 0
EXAMPLES = os.environ.get("FEWPHOTON_FUZZ", "2")
PHASES = "coverage,fuzzing" if "FEWPHOTON_FUZZ" in os.environ else "fuzzing"


def test_the_committed_description_is_the_services(api):
    committed = json.loads(COMMITTED.read_text(encoding="utf-8"))
    assert api.ok("GET", "/openapi.json") == committed, "Run: python -m tests.service.api.test_openapi"


def stop_long_work(api, fuzzing):
    """A change to the simulator waits for its turn, which an hour's exposure would hold up."""
    earlier = set()
    while not wait([fuzzing], 0.5).done:
        kinds = ["monitors", "runs", "scans", "calibrations", "alignments", "plays", "designs", "sweeps"]
        now = {f"/{kind}/{one['id']}" for kind in kinds for one in api.ok("GET", f"/{kind}", status="running")["items"]}
        for path in earlier & now:
            api.ok("POST", f"{path}/cancel")
        earlier = now
    return fuzzing.result()


def test_schemathesis_finds_no_fault(tmp_path, caplog):
    """On records of every kind, so that requests get past the look-up of an id."""
    with kept.opened(tmp_path / "data") as (api, replies):
        ids = {path.split("/")[1]: reply["id"] for path, reply in reversed(replies.items()) if "id" in reply}
        config = ["[parameters]", '"query.wait" = 0']
        for kind, plural in [("library", "libraries"), ("model", "models"), ("design", "designs")]:
            config.append(f'"body.{kind}_id" = "{ids[plural]}"')
        # A lasting reservation would turn the other requests away.
        config += ["[[operations]]", 'include-path-regex = "reservation"', 'parameters."body.duration_s" = 1e-6']
        for plural, record_id in ids.items():
            config += [
                "[[operations]]",
                f'include-path-regex = "/{plural}/[{{]id[}}]"',
                f'parameters.id = "{record_id}"',
            ]
        (tmp_path / "schemathesis.toml").write_text("\n".join(config))
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/api/v1/openapi.json", "--seed=1"]
        command += ["--checks=not_a_server_error", "--exclude-path-regex=/events$", f"--phases={PHASES}"]
        command += [f"--max-examples={EXAMPLES}", "--suppress-health-check=all", "--no-shrink", "--request-timeout=100"]
        variables = os.environ | {"no_proxy": "127.0.0.1", "PYTHONUTF8": "1"}
        with ThreadPoolExecutor(1) as pool:
            options = {"cwd": tmp_path, "env": variables, "capture_output": True, "encoding": "utf-8"}
            done = stop_long_work(api, pool.submit(subprocess.run, command, **options))
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert not [line for line in caplog.records if line.levelname == "ERROR"], "Accepted work met a fault"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, simulated_service(Path(folder)) as client:
        description = client.request("GET", "/openapi.json").json()
    COMMITTED.write_text(json.dumps(description, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
